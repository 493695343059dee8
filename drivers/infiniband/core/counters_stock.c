// SPDX-License-Identifier: GPL-2.0
/*
 * The adapter: a provider made of a driver's statistics callbacks in
 * struct ib_device_ops.
 *
 * Those do not say how wide a field is, nor whether it counts at all: bnxt_re
 * reports its live QPs this way. So nothing is widened, and where no counter can
 * add to a field it is passed through as a gauge. So are the vport_ fields of an
 * mlx5 representor, which are another function's.
 */
#include <linux/netlink.h>
#include <linux/slab.h>

#include "counters.h"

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

	counter->stats = counter->device->ops.counter_alloc_stats(counter);
	return counter->stats ? 0 : -ENOMEM;
}

static void stock_free(struct rdma_counter *counter)
{
	bool *was_bound = rdma_counter_priv(counter);

	/* A first bind that fails has cleaned up after itself. */
	if (*was_bound)
		counter->device->ops.counter_dealloc(counter);
	rdma_free_hw_stats_struct(counter->stats);
}

static int stock_read(struct rdma_counter *counter, u64 *values)
{
	const struct rdma_counter_port *port = to_core_counter(counter)->port;
	const struct rdma_hw_stats *stats = counter->stats;
	int ret;

	guard(mutex)(&counter->lock);

	ret = counter->device->ops.counter_update_stats(counter);
	if (ret < 0)
		return ret;

	memcpy(values, stats->value,
	       umin(stats->num_counters, port->layout.num_fields) *
	       sizeof(*values));
	return 0;
}

static int stock_bind(struct rdma_counter *counter, struct ib_qp *qp,
		      u32 port_num, struct netlink_ext_ack *extack)
{
	bool *was_bound = rdma_counter_priv(counter);
	int ret;

	/* mlx5 would agree, but its QP 1 is software and would count nothing. */
	if (qp->qp_type == IB_QPT_GSI) {
		NL_SET_ERR_MSG(extack, "The driver cannot count for QP 1");
		return -EOPNOTSUPP;
	}

	guard(mutex)(&counter->lock);

	ret = counter->device->ops.counter_bind_qp(counter, qp);
	if (!ret)
		*was_bound = true;
	return ret;
}

static int stock_unbind(struct rdma_counter *counter, struct ib_qp *qp,
			u32 port_num, struct netlink_ext_ack *extack)
{
	guard(mutex)(&counter->lock);

	return counter->device->ops.counter_unbind_qp(qp);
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
	.priv_size = sizeof(bool),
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

/* Stands in for the describe operation, and owns what it describes. */
int rdma_counter_stock_init(struct rdma_counter_port *port)
{
	struct rdma_counter_layout *layout = &port->layout;
	struct ib_device *dev = port->device->ibdev;
	struct rdma_counter_field *fields;
	struct rdma_hw_stats *stats;
	int i;

	stats = alloc_stats(dev, port->num);
	if (IS_ERR(stats))
		return PTR_ERR(stats);

	port->ops = &rdma_counter_stock_ops;
	port->stock_stats = stats;
	*layout = (struct rdma_counter_layout) {
		.lifespan_ms = jiffies_to_msecs(stats->lifespan),
		.bindable = port->num && can_bind(&dev->ops),
	};
	if (!stats->descs || stats->num_counters <= 0)
		return -EINVAL;

	fields = kcalloc(stats->num_counters, sizeof(*fields), GFP_KERNEL);
	if (!fields)
		return -ENOMEM;

	for (i = 0; i < stats->num_counters; i++) {
		fields[i].name = stats->descs[i].name;
		fields[i].bits = 64;
		if (stats->descs[i].flags & IB_STAT_FLAG_OPTIONAL)
			fields[i].flags = RDMA_COUNTER_FIELD_OPTIONAL |
					  RDMA_COUNTER_FIELD_PORT_WIDE;
		else if (!layout->bindable || strstarts(fields[i].name, "vport_"))
			fields[i].flags = RDMA_COUNTER_FIELD_GAUGE;
	}

	layout->fields = fields;
	layout->num_fields = stats->num_counters;
	return 0;
}

void rdma_counter_stock_destroy(struct rdma_counter_port *port)
{
	if (!port->stock_stats)
		return;

	kfree(port->layout.fields);
	rdma_free_hw_stats_struct(port->stock_stats);
}
