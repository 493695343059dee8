// SPDX-License-Identifier: GPL-2.0
/*
 * Counters and totals, written as nldev attributes.
 *
 * A row is one counter's identity, values and QPs. A counter too large for one
 * message goes on in further rows that repeat the identity, which the rdma tool
 * filters by, and have no values, so that summing rows stays right.
 */
#include <linux/pid.h>
#include <linux/slab.h>
#include <net/netlink.h>
#include <rdma/restrack.h>

#include "../manual.h"
#include "../sets/sweep.h"
#include "nldev_format.h"

#define QP_ENTRY_SIZE (nla_total_size(0) + nla_total_size(sizeof(u32)))

/* The row's nest; port, id, mode, type and pid; the nests of both tables. */
#define ROW_FRAME_SIZE (3 * nla_total_size(0) + 5 * nla_total_size(sizeof(u32)))

/* The rdma tool cannot read more, whatever size the buffer happens to have. */
static int nldev_format_room(const struct sk_buff *msg)
{
	return min_t(int, skb_tailroom(msg), NLMSG_GOODSIZE - msg->len);
}

static int nldev_format_process(struct sk_buff *msg, struct rdma_qp_counter *counter)
{
	struct pid *process = rdma_qp_counter_get_process(counter);
	pid_t nr = pid_vnr(process);
	int ret = 0;

	/* Once the process is gone, its number may be another's. */
	if (nr && pid_has_task(process, PIDTYPE_TGID))
		ret = nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_PID, nr);
	put_pid(process);
	return ret;
}

static int nldev_format_identity(struct sk_buff *msg, struct rdma_qp_counter *counter)
{
	if (nla_put_u32(msg, RDMA_NLDEV_ATTR_STAT_COUNTER_ID, counter->id) ||
	    nla_put_u32(msg, RDMA_NLDEV_ATTR_STAT_MODE,
			counter->config.mask ? RDMA_COUNTER_MODE_AUTO : RDMA_COUNTER_MODE_MANUAL))
		return -EMSGSIZE;
	if ((counter->config.mask & RDMA_COUNTER_MASK_QP_TYPE) &&
	    nla_put_u8(msg, RDMA_NLDEV_ATTR_RES_TYPE, counter->key.qp_type))
		return -EMSGSIZE;
	return counter->config.mask & RDMA_COUNTER_MASK_PID ?
	       nldev_format_process(msg, counter) : 0;
}

/* @set is NULL for the port's own table. */
static bool nldev_format_shows(const struct rdma_counter_hw_port *hw,
			       const struct rdma_counter_set *set, unsigned int index)
{
	if (!set)
		return index < rdma_counter_num_port_fields(hw) && test_bit(index, hw->enabled);
	return rdma_counter_set_counts(set, index) ||
	       !(hw->layout.hide_port_wide ||
		 rdma_counter_field_is(hw, index, RDMA_COUNTER_FIELD_OPTIONAL));
}

/* Those of @set, or with NULL the port's snapshot. */
int rdma_counter_format_totals(struct sk_buff *msg, struct rdma_counter_hw_port *hw,
			       struct rdma_counter_set *set)
{
	u64 *values __free(kfree) = kmalloc_array(hw->layout.num_fields, sizeof(u64), GFP_KERNEL);
	struct nlattr *table;
	unsigned int i;

	if (!values)
		return -ENOMEM;
	if (set)
		rdma_counter_set_copy_totals(set, values);
	else
		rdma_counter_copy_snapshot(hw, 0, hw->layout.num_fields, values);

	table = nla_nest_start(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	if (!table)
		return -EMSGSIZE;

	for (i = 0; i < hw->layout.num_fields; i++)
		if (nldev_format_shows(hw, set, i) &&
		    rdma_nl_stat_hwcounter_entry(msg, hw->layout.fields[i].name, values[i]))
			return -EMSGSIZE;

	nla_nest_end(msg, table);
	return 0;
}

static int nldev_format_no_values(struct sk_buff *msg)
{
	return nla_put(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS | NLA_F_NESTED, 0, NULL);
}

static size_t nldev_format_row_size(struct rdma_qp_counter *counter)
{
	const struct rdma_counter_layout *layout = &counter->port->hw->layout;
	size_t size = ROW_FRAME_SIZE;
	unsigned int i;

	for (i = 0; i < layout->num_fields; i++)
		if (nldev_format_shows(counter->port->hw, counter->set, i))
			size += nla_total_size(0) +
				nla_total_size(strlen(layout->fields[i].name) + 1) +
				nla_total_size_64bit(sizeof(u64));

	return size + (size_t)rdma_qp_counter_num_qps(counter) * QP_ENTRY_SIZE;
}

static int nldev_format_qp(struct sk_buff *msg, u32 qpn)
{
	struct nlattr *entry = nla_nest_start(msg, RDMA_NLDEV_ATTR_RES_QP_ENTRY);

	if (!entry || nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_LQPN, qpn))
		return -EMSGSIZE;

	nla_nest_end(msg, entry);
	return 0;
}

/*
 * List the QPs from @cursor on, as many as fit, and leave @cursor at the first
 * of the rest. With @mark_cut, a last entry stands for that rest.
 */
static int nldev_format_qps(struct sk_buff *msg, struct rdma_qp_counter *counter,
			    struct rdma_counter_cursor *cursor, bool mark_cut)
{
	u32 *qpns __free(kfree) = NULL;
	struct nlattr *table = nla_nest_start(msg, RDMA_NLDEV_ATTR_RES_QP);
	int room = nldev_format_room(msg) / QP_ENTRY_SIZE;
	unsigned int count, i;

	if (!table || room < 2)
		return -EMSGSIZE;

	qpns = kmalloc_array(room, sizeof(*qpns), GFP_KERNEL);
	if (!qpns)
		return -ENOMEM;

	count = rdma_qp_counter_list_qpns(counter, &cursor->qp_id, qpns, room);
	if (!count)
		return -ENOENT;
	if (cursor->qp_id && mark_cut)
		qpns[count - 1] = RDMA_COUNTER_ALL_QPS;

	for (i = 0; i < count; i++)
		nldev_format_qp(msg, qpns[i]);
	nla_nest_end(msg, table);
	return 0;
}

/* Return: 0, -ENOENT if the QPs have left meanwhile, or another errno. */
static int nldev_format_row(struct sk_buff *msg, struct rdma_qp_counter *counter,
			    struct rdma_counter_cursor *cursor, bool mark_cut)
{
	return nldev_format_identity(msg, counter) ?:
	       (cursor->qp_id ? nldev_format_no_values(msg) :
				rdma_counter_format_totals(msg, counter->port->hw, counter->set)) ?:
	       nldev_format_qps(msg, counter, cursor, mark_cut);
}

/*
 * The answer to a request for one counter. The rdma tool reads one message and
 * unbinds each QP listed, so a list that is cut ends in RDMA_COUNTER_ALL_QPS.
 */
int rdma_counter_format_one(struct sk_buff *msg, struct rdma_qp_counter *counter)
{
	struct rdma_counter_cursor cursor = {};

	return nldev_format_row(msg, counter, &cursor, true);
}

static int nldev_format_nested_row(struct sk_buff *msg, struct rdma_qp_counter *counter,
				   struct rdma_counter_cursor *cursor)
{
	struct nlattr *row;
	int ret;

	row = nla_nest_start_noflag(msg, RDMA_NLDEV_ATTR_STAT_COUNTER_ENTRY);
	if (!row)
		return -EMSGSIZE;

	ret = nla_put_u32(msg, RDMA_NLDEV_ATTR_PORT_INDEX, counter->port->hw->num) ?:
	      nldev_format_row(msg, counter, cursor, false);
	if (ret)
		nla_nest_cancel(msg, row);
	else
		nla_nest_end(msg, row);
	return ret;
}

/**
 * rdma_counter_format_many() - write the next message of a listing
 * @msg: a message with no rows yet
 * @dev: the device
 * @port_num: 0 for every port
 * @reader: gets the counters that it may see
 * @cursor: zeroed at first; ids keep its place while counters come and go
 *
 * Return: how many rows, 0 at the end, -EMSGSIZE or -ENOMEM
 */
int rdma_counter_format_many(struct sk_buff *msg, struct ib_device *dev, u32 port_num,
			     const struct rdma_counter_reader *reader,
			     struct rdma_counter_cursor *cursor)
{
	struct nlattr *table;
	int ret, rows = 0;

	table = nla_nest_start_noflag(msg, RDMA_NLDEV_ATTR_STAT_COUNTER);
	if (!table)
		return -EMSGSIZE;

	for (;; *cursor = (struct rdma_counter_cursor){ .id = cursor->id + 1 }) {
		unsigned long id = cursor->id;
		struct rdma_qp_counter *counter __free(rdma_qp_counter) =
			rdma_qp_counter_get_next(dev, &id);

		if (!counter)
			break;
		if (id != cursor->id)
			*cursor = (struct rdma_counter_cursor){ .id = id };

		if ((port_num && port_num != counter->port->hw->num) ||
		    !rdma_qp_counter_is_visible(counter, reader))
			continue;

		/* Split only a counter that fills a message of its own. */
		if (rows &&
		    (long)nldev_format_row_size(counter) + QP_ENTRY_SIZE > nldev_format_room(msg))
			break;

		ret = nldev_format_nested_row(msg, counter, cursor);
		if (ret == -ENOENT)
			continue;
		if (ret && !rows)
			return ret;
		if (ret)
			break;

		rows++;
		if (cursor->qp_id)
			break;
	}

	nla_nest_end(msg, table);
	return rows;
}

int rdma_counter_format_status(struct sk_buff *msg, struct rdma_counter_hw_port *hw)
{
	struct nlattr *table, *entry;
	unsigned int i;

	table = nla_nest_start(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	if (!table)
		return -EMSGSIZE;

	for (i = 0; i < rdma_counter_num_port_fields(hw); i++) {
		entry = nla_nest_start(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY);
		if (!entry ||
		    nla_put_string(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME,
				   hw->layout.fields[i].name) ||
		    nla_put_u32(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX, i))
			return -EMSGSIZE;

		if (rdma_counter_field_is(hw, i, RDMA_COUNTER_FIELD_OPTIONAL) &&
		    nla_put_u8(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_DYNAMIC,
			       test_bit(i, hw->enabled)))
			return -EMSGSIZE;
		nla_nest_end(msg, entry);
	}

	nla_nest_end(msg, table);
	return 0;
}
