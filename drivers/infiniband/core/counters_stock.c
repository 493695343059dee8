// SPDX-License-Identifier: GPL-2.0
/*
 * The adapter: a provider made of a driver's statistics callbacks in
 * struct ib_device_ops.
 *
 * Those do not say how wide a field is, nor whether it counts at all: bnxt_re
 * reports its live QPs this way. So nothing is widened, and where no counter can
 * add to a field it is passed through as a gauge. So are the vport_ fields of an
 * mlx5 representor, which are another function's.
 *
 * ionic's counters have other fields than its ports. They follow the port's in the
 * layout, and are the sum over the QPs that are bound at the moment.
 */
#include <linux/netlink.h>
#include <linux/slab.h>
#include <rdma/rdma_counter_compat.h>

#include "counters.h"

static bool has_own_fields(const struct rdma_counter_port *port)
{
	return port->num_port_fields < port->layout.num_fields;
}

static int stock_read_port(struct ib_device *dev, u32 port_num, u64 *values)
{
	struct rdma_hw_stats *stats =
		rdma_counter_find_port(dev, port_num)->stock_stats;
	int ret;

	guard(mutex)(&stats->lock);

	ret = dev->ops.get_hw_stats(dev, stats, port_num, stats->num_counters);
	if (ret < 0)
		return ret;

	memcpy(values, stats->value, stats->num_counters * sizeof(*values));
	return 0;
}

static int stock_alloc(struct rdma_counter *counter,
		       struct netlink_ext_ack *extack)
{
	/* The driver takes 0 as its cue to allocate, and keeps its own id here. */
	counter->id = 0;

	rdma_compat_counter_init(counter);
	counter->stats = counter->device->ops.counter_alloc_stats(counter);
	return counter->stats ? 0 : -ENOMEM;
}

static void stock_free(struct rdma_counter *counter)
{
	counter->device->ops.counter_dealloc(counter);
	rdma_free_hw_stats_struct(counter->stats);
}

static int stock_read(struct rdma_counter *counter, u64 *values)
{
	const struct rdma_counter_port *port = to_core_counter(counter)->port;
	unsigned int first = has_own_fields(port) ? port->num_port_fields : 0;
	const struct rdma_hw_stats *stats = counter->stats;
	int ret;

	guard(mutex)(&counter->lock);

	ret = counter->device->ops.counter_update_stats(counter);
	if (ret < 0)
		return ret;

	memcpy(values + first, stats->value,
	       umin(stats->num_counters, port->layout.num_fields - first) *
	       sizeof(*values));
	return 0;
}

static int stock_bind(struct rdma_counter *counter, struct ib_qp *qp,
		      u32 port_num, struct netlink_ext_ack *extack)
{
	/* mlx5 would agree, but its QP 1 is software and would count nothing. */
	if (qp->qp_type == IB_QPT_GSI) {
		NL_SET_ERR_MSG(extack, "The driver cannot count for QP 1");
		return -EOPNOTSUPP;
	}

	guard(mutex)(&counter->lock);

	return rdma_compat_bind_qp(counter, qp, port_num);
}

static int stock_unbind(struct rdma_counter *counter, struct ib_qp *qp,
			u32 port_num, struct netlink_ext_ack *extack)
{
	struct rdma_core_counter *core = to_core_counter(counter);
	int ret;

	/* A sum falls as the QP leaves: take its last events, and then the new baseline. */
	guard(mutex)(&core->set.lock);
	if (has_own_fields(core->port))
		rdma_counter_refresh(core);

	scoped_guard(mutex, &counter->lock)
		ret = rdma_compat_unbind_qp(qp, port_num);

	if (has_own_fields(core->port))
		rdma_counter_refresh(core);
	return ret;
}

static int stock_set_optional(struct ib_device *dev, u32 port_num,
			      unsigned int index, bool enable,
			      struct netlink_ext_ack *extack)
{
	struct rdma_hw_stats *stats =
		rdma_counter_find_port(dev, port_num)->stock_stats;
	int ret;

	if (!dev->ops.modify_hw_stat)
		return -EOPNOTSUPP;

	guard(mutex)(&stats->lock);

	ret = dev->ops.modify_hw_stat(dev, port_num, index, enable);
	if (!ret)
		assign_bit(index, stats->is_disabled, !enable);
	return ret;
}

const struct rdma_counter_ops rdma_counter_stock_ops = {
	.read_port = stock_read_port,
	.alloc = stock_alloc,
	.free = stock_free,
	.read = stock_read,
	.bind = stock_bind,
	.unbind = stock_unbind,
	.set_optional = stock_set_optional,
};

static bool can_bind(const struct ib_device_ops *ops)
{
	return ops->counter_alloc_stats && ops->counter_dealloc &&
	       ops->counter_update_stats && ops->counter_bind_qp &&
	       ops->counter_unbind_qp;
}

static struct rdma_hw_stats *alloc_stats(struct ib_device *dev, u32 port_num)
{
	const struct ib_device_ops *ops = &dev->ops;

	if (ops->get_hw_stats && port_num && ops->alloc_hw_port_stats)
		return ops->alloc_hw_port_stats(dev, port_num) ?: ERR_PTR(-ENOMEM);
	if (ops->get_hw_stats && !port_num && ops->alloc_hw_device_stats)
		return ops->alloc_hw_device_stats(dev) ?: ERR_PTR(-ENOMEM);
	return ERR_PTR(-EOPNOTSUPP);
}

static int append_fields(struct rdma_counter_port *port,
			 const struct rdma_hw_stats *stats)
{
	struct rdma_counter_layout *layout = &port->layout;
	struct rdma_counter_field *fields;
	int i;

	if (!stats->descs || stats->num_counters <= 0)
		return -EINVAL;

	fields = krealloc_array((void *)layout->fields, layout->num_fields + stats->num_counters,
				sizeof(*fields), GFP_KERNEL);
	if (!fields)
		return -ENOMEM;
	layout->fields = fields;

	for (i = 0; i < stats->num_counters; i++) {
		const struct rdma_stat_desc *desc = &stats->descs[i];
		u8 flags = 0;

		if (desc->flags & IB_STAT_FLAG_OPTIONAL)
			flags = RDMA_COUNTER_FIELD_OPTIONAL | RDMA_COUNTER_FIELD_PORT_WIDE;
		else if (stats == port->stock_stats && layout->hide_port_wide)
			flags = RDMA_COUNTER_FIELD_GAUGE | RDMA_COUNTER_FIELD_PORT_WIDE;
		else if (!layout->bindable || strstarts(desc->name, "vport_"))
			flags = RDMA_COUNTER_FIELD_GAUGE;
		fields[layout->num_fields++] = (struct rdma_counter_field){ desc->name, 64, flags };
	}
	return 0;
}

/* Only a counter tells which fields counters have, so one is made for the moment. */
static int append_fields_of_both(struct rdma_counter_port *port)
{
	struct rdma_counter *counter __free(kfree) =
		kzalloc(sizeof(*counter) + port->priv_size, GFP_KERNEL);
	int ret;

	if (!counter)
		return -ENOMEM;

	counter->device = port->device->ibdev;
	counter->port = port->num;
	ret = stock_alloc(counter, NULL);
	if (ret)
		return ret;

	port->layout.hide_port_wide = counter->stats->descs != port->stock_stats->descs;
	ret = append_fields(port, port->stock_stats);
	if (!ret && port->layout.hide_port_wide)
		ret = append_fields(port, counter->stats);
	stock_free(counter);
	return ret;
}

/* Stands in for the describe operation, and owns what it describes. */
int rdma_counter_stock_init(struct rdma_counter_port *port)
{
	struct ib_device *dev = port->device->ibdev;
	struct rdma_hw_stats *stats;

	stats = alloc_stats(dev, port->num);
	if (IS_ERR(stats))
		return PTR_ERR(stats);

	port->ops = &rdma_counter_stock_ops;
	port->stock_stats = stats;
	port->num_port_fields = stats->num_counters;
	port->priv_size = rdma_compat_counter_size(dev) - sizeof(struct rdma_counter);
	port->layout = (struct rdma_counter_layout) {
		.lifespan_ms = jiffies_to_msecs(stats->lifespan),
		.bindable = port->num && can_bind(&dev->ops),
	};
	return port->layout.bindable ? append_fields_of_both(port) : append_fields(port, stats);
}

void rdma_counter_stock_destroy(struct rdma_counter_port *port)
{
	if (!port->stock_stats)
		return;

	kfree(port->layout.fields);
	rdma_free_hw_stats_struct(port->stock_stats);
}
