// SPDX-License-Identifier: GPL-2.0
/*
 * Counters and totals, written as nldev attributes.
 *
 * A row is one counter's identity, values and QPs. A counter too large for one
 * message goes on in further rows that repeat the identity, which the rdma tool
 * filters by, and have no values, so that summing rows stays right.
 */
#include <linux/pid.h>
#include <net/netlink.h>
#include <rdma/restrack.h>

#include "counters.h"

#define QP_ENTRY_SIZE (nla_total_size(0) + nla_total_size(sizeof(u32)))

/* The row's nest; port, id, mode, type and pid; the nests of both tables. */
#define ROW_FRAME_SIZE (3 * nla_total_size(0) + 5 * nla_total_size(sizeof(u32)))

/* The rdma tool cannot read more, whatever size the buffer happens to have. */
static int room(const struct sk_buff *msg)
{
	return min_t(int, skb_tailroom(msg), NLMSG_GOODSIZE - msg->len);
}

static int put_process(struct sk_buff *msg, struct pid *process)
{
	pid_t nr = pid_vnr(process);

	/* Once the process is gone, its number may be another's. */
	if (!nr || !pid_has_task(process, PIDTYPE_TGID))
		return 0;
	return nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_PID, nr);
}

/* Exporters such as CEEMS go from a pid to its cgroup, so any member's will do. */
static int put_live_member(struct sk_buff *msg, struct rdma_core_counter *counter)
{
	struct pid *process = NULL;
	struct rb_node *node;
	struct ib_qp *qp;
	int ret;

	guard(mutex)(&counter->port->device->bind_lock);

	for (node = rb_first(&counter->members); node && !process; node = rb_next(node)) {
		qp = rb_entry(node, struct rdma_counter_member, node)->qp;
		if (!rdma_restrack_get(&qp->res))
			continue;
		process = get_task_pid(qp->res.task, PIDTYPE_TGID);
		rdma_restrack_put(&qp->res);
	}

	ret = put_process(msg, process);
	put_pid(process);
	return ret;
}

static int put_identity(struct sk_buff *msg, struct rdma_core_counter *counter)
{
	const struct rdma_counter_mode *mode = &counter->base.mode;

	if (nla_put_u32(msg, RDMA_NLDEV_ATTR_PORT_INDEX, counter->port->num) ||
	    nla_put_u32(msg, RDMA_NLDEV_ATTR_STAT_COUNTER_ID, counter->id) ||
	    nla_put_u32(msg, RDMA_NLDEV_ATTR_STAT_MODE, mode->mode))
		return -EMSGSIZE;
	if ((mode->mask & RDMA_COUNTER_MASK_QP_TYPE) &&
	    nla_put_u8(msg, RDMA_NLDEV_ATTR_RES_TYPE, counter->key.qp_type))
		return -EMSGSIZE;
	if (counter->key.account)
		return put_live_member(msg, counter);
	if (mode->mask & RDMA_COUNTER_MASK_PID)
		return put_process(msg, counter->key.process);
	return 0;
}

/* @counter is NULL for the port's own table. */
static bool shows_field(const struct rdma_counter_port *port,
			const struct rdma_core_counter *counter,
			unsigned int index)
{
	if (!counter)
		return index < port->num_port_fields && test_bit(index, port->enabled);
	return rdma_counter_counts(counter, index) ||
	       !(port->layout.hide_port_wide ||
		 rdma_counter_field_is(port, index, RDMA_COUNTER_FIELD_OPTIONAL));
}

/* With no @values the table is empty. */
static int put_values(struct sk_buff *msg, const struct rdma_counter_port *port,
		      const struct rdma_core_counter *counter, const u64 *values)
{
	struct nlattr *table;
	unsigned int i;

	table = nla_nest_start(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	if (!table)
		return -EMSGSIZE;

	for (i = 0; values && i < port->layout.num_fields; i++)
		if (shows_field(port, counter, i) &&
		    rdma_nl_stat_hwcounter_entry(msg, port->layout.fields[i].name,
						 values[i]))
			return -EMSGSIZE;

	nla_nest_end(msg, table);
	return 0;
}

static int put_fresh_values(struct sk_buff *msg,
			    struct rdma_core_counter *counter)
{
	guard(mutex)(&counter->set.lock);

	rdma_counter_refresh(counter);
	return put_values(msg, counter->port, counter, counter->set.total);
}

/* Known beforehand, so that no query is wasted on a row that does not fit. */
static size_t row_size(const struct rdma_core_counter *counter)
{
	const struct rdma_counter_port *port = counter->port;
	size_t size = ROW_FRAME_SIZE;
	unsigned int i;

	for (i = 0; i < port->layout.num_fields; i++)
		if (shows_field(port, counter, i))
			size += nla_total_size(0) +
				nla_total_size(strlen(port->layout.fields[i].name) + 1) +
				nla_total_size_64bit(sizeof(u64));

	return size + (size_t)READ_ONCE(counter->num_members) * QP_ENTRY_SIZE;
}

static int put_qp(struct sk_buff *msg, u32 qpn)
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
static int put_qps(struct sk_buff *msg, struct rdma_core_counter *counter,
		   struct rdma_counter_cursor *cursor, bool mark_cut)
{
	struct rdma_counter_member *member;
	struct nlattr *table;
	struct rb_node *next;

	table = nla_nest_start(msg, RDMA_NLDEV_ATTR_RES_QP);
	if (!table || room(msg) < 2 * QP_ENTRY_SIZE)
		return -EMSGSIZE;

	guard(mutex)(&counter->port->device->bind_lock);

	member = rdma_counter_member_from(counter, cursor->qp_id);
	if (!member)
		return -ENOENT;

	do {
		next = rb_next(&member->node);
		if (room(msg) < (mark_cut && next ? 2 : 1) * QP_ENTRY_SIZE)
			break;
		put_qp(msg, member->qp->qp_num);
		member = rb_entry_safe(next, struct rdma_counter_member, node);
	} while (member);

	if (member && mark_cut)
		put_qp(msg, RDMA_COUNTER_ALL_QPS);
	nla_nest_end(msg, table);

	cursor->continued = member;
	cursor->qp_id = member ? member->qp->res.id : 0;
	return 0;
}

/* Return: 0, -EMSGSIZE, or -ENOENT if the QPs have left meanwhile. */
static int put_row(struct sk_buff *msg, struct rdma_core_counter *counter,
		   struct rdma_counter_cursor *cursor, bool mark_cut)
{
	return put_identity(msg, counter) ?:
	       (cursor->continued ? put_values(msg, counter->port, counter, NULL) :
				    put_fresh_values(msg, counter)) ?:
	       put_qps(msg, counter, cursor, mark_cut);
}

/*
 * The answer to a request for one counter. The rdma tool reads one message and
 * unbinds each QP listed, so a list that is cut ends in RDMA_COUNTER_ALL_QPS.
 */
int rdma_counter_fill_one(struct sk_buff *msg,
			  struct rdma_core_counter *counter)
{
	struct rdma_counter_cursor cursor = {};

	return put_row(msg, counter, &cursor, true);
}

static int put_nested_row(struct sk_buff *msg, struct rdma_core_counter *counter,
			  struct rdma_counter_cursor *cursor)
{
	struct nlattr *row;
	int ret;

	row = nla_nest_start_noflag(msg, RDMA_NLDEV_ATTR_STAT_COUNTER_ENTRY);
	if (!row)
		return -EMSGSIZE;

	ret = put_row(msg, counter, cursor, false);
	if (ret)
		nla_nest_cancel(msg, row);
	else
		nla_nest_end(msg, row);
	return ret;
}

/**
 * rdma_counter_fill_rows() - write the next message of a dump
 * @msg: a message with no rows yet
 * @dev: the device
 * @port_num: 0 for every port
 * @cursor: zeroed at first; ids keep its place while counters come and go
 *
 * Return: how many rows, 0 at the end, or -EMSGSIZE
 */
int rdma_counter_fill_rows(struct sk_buff *msg, struct ib_device *dev,
			   u32 port_num, struct rdma_counter_cursor *cursor)
{
	struct nlattr *table;
	int ret, rows = 0;

	table = nla_nest_start_noflag(msg, RDMA_NLDEV_ATTR_STAT_COUNTER);
	if (!table)
		return -EMSGSIZE;

	for (;; *cursor = (struct rdma_counter_cursor){ .id = cursor->id + 1 }) {
		unsigned long id = cursor->id;
		struct rdma_core_counter *counter __free(rdma_counter_put) =
			rdma_counter_get_next(dev, &id);

		if (!counter)
			break;
		if (id != cursor->id)
			*cursor = (struct rdma_counter_cursor){ .id = id };
		if ((port_num && port_num != counter->port->num) ||
		    !READ_ONCE(counter->num_members))
			continue;

		/* Split only a counter that fills a message of its own. */
		if (rows && (long)row_size(counter) + QP_ENTRY_SIZE > room(msg))
			break;

		ret = put_nested_row(msg, counter, cursor);
		if (ret == -ENOENT)
			continue;
		if (ret && !rows)
			return ret;
		if (ret)
			break;

		rows++;
		if (cursor->continued)
			break;
	}

	nla_nest_end(msg, table);
	return rows;
}

int rdma_counter_fill_totals(struct sk_buff *msg,
			     struct rdma_counter_port *port)
{
	guard(mutex)(&port->snapshot_lock);

	return put_values(msg, port, NULL, rdma_counter_snapshot(port, 0));
}

int rdma_counter_fill_status(struct sk_buff *msg,
			     struct rdma_counter_port *port)
{
	struct nlattr *table, *entry;
	unsigned int i;

	table = nla_nest_start(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	if (!table)
		return -EMSGSIZE;

	guard(mutex)(&port->switch_lock);

	for (i = 0; i < port->num_port_fields; i++) {
		entry = nla_nest_start(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY);
		if (!entry ||
		    nla_put_string(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME,
				   port->layout.fields[i].name) ||
		    nla_put_u32(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX, i))
			return -EMSGSIZE;

		if (rdma_counter_field_is(port, i, RDMA_COUNTER_FIELD_OPTIONAL) &&
		    nla_put_u8(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_DYNAMIC,
			       test_bit(i, port->enabled)))
			return -EMSGSIZE;
		nla_nest_end(msg, entry);
	}

	nla_nest_end(msg, table);
	return 0;
}
