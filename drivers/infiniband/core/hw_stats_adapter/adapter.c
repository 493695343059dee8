// SPDX-License-Identifier: GPL-2.0
/*
 * The adapter for stock drivers: a provider made of the statistics callbacks in
 * struct ib_device_ops. It is linked into ib_core because those drivers are not
 * rebuilt, but sees the counters only as any provider does.
 *
 * The callbacks do not say how wide a field is, nor whether it counts at all: bnxt_re
 * reports its live QPs this way. So nothing is widened, and where no counter can
 * add to a field it is passed through as a gauge.
 */
#include <linux/slab.h>

#include "accounts_only.h"
#include "adapter.h"
#include "callbacks.h"
#include "ionic.h"
#include "mlx5.h"

/**
 * struct adapter_port - our part of a port
 * @stats: the buffer that the driver fills
 * @has_sums: counters have fields of their own, which follow the port's: see ionic.c
 * @fields: of the layout
 */
struct adapter_port {
	struct rdma_hw_stats *stats;
	bool has_sums;
	struct rdma_counter_field *fields;
};

static struct adapter_port *adapter_port_of(struct rdma_counter *counter)
{
	return rdma_counter_port_priv(counter->device, counter->port);
}

static int adapter_read_port(struct ib_device *dev, u32 port_num, u64 *values)
{
	struct adapter_port *port = rdma_counter_port_priv(dev, port_num);
	struct rdma_hw_stats *stats = port->stats;
	int ret;

	guard(mutex)(&stats->lock);

	ret = dev->ops.get_hw_stats(dev, stats, port_num, stats->num_counters);
	if (ret < 0)
		return ret;

	memcpy(values, stats->value, stats->num_counters * sizeof(*values));
	return 0;
}

static int adapter_read(struct rdma_counter *counter, u64 *values)
{
	const struct adapter_port *port = adapter_port_of(counter);
	const struct rdma_hw_stats *stats = counter->stats;
	int ret;

	guard(mutex)(&counter->lock);

	if (port->has_sums)
		return rdma_hw_stats_sums_read(counter, values + port->stats->num_counters);

	ret = counter->device->ops.counter_update_stats(counter);
	if (ret < 0)
		return ret;

	memcpy(values, stats->value,
	       min(stats->num_counters, port->stats->num_counters) * sizeof(*values));
	return 0;
}

static int adapter_correct(struct rdma_counter *counter, struct ib_qp *qp, int sign)
{
	return adapter_port_of(counter)->has_sums ? rdma_hw_stats_sums_correct(counter, qp, sign) :
						    0;
}

static int adapter_bind(struct rdma_counter *counter, struct ib_qp *qp, u32 port_num,
			struct netlink_ext_ack *extack)
{
	int ret;

	/* A driver may agree although its QP 1 is software, and would count nothing. */
	if (qp->qp_type == IB_QPT_GSI) {
		NL_SET_ERR_MSG(extack, "The driver cannot count for QP 1");
		return -EOPNOTSUPP;
	}
	if (rdma_hw_stats_mlx5_is_dct(qp)) {
		NL_SET_ERR_MSG(extack, "The driver cannot count for a DC target");
		return -EOPNOTSUPP;
	}

	guard(mutex)(&counter->lock);

	ret = adapter_correct(counter, qp, -1);
	if (ret)
		return ret;

	ret = rdma_compat_bind_qp(counter, qp, port_num);
	if (ret)
		adapter_correct(counter, qp, 1);
	if (!rdma_hw_stats_mlx5_has_no_set(counter, ret))
		return ret;

	NL_SET_ERR_MSG(extack, "The device has no counter set left");
	return -ENOSPC;
}

static int adapter_unbind(struct rdma_counter *counter, struct ib_qp *qp, u32 port_num,
			  struct netlink_ext_ack *extack)
{
	int ret;

	guard(mutex)(&counter->lock);

	/* If the correction fails the sum falls, which only sets a new baseline. */
	ret = rdma_compat_unbind_qp(qp, port_num);
	if (!ret)
		adapter_correct(counter, qp, 1);
	return ret;
}

static int adapter_set_optional(struct ib_device *dev, u32 port_num, unsigned int index,
				bool enable, struct netlink_ext_ack *extack)
{
	struct adapter_port *port = rdma_counter_port_priv(dev, port_num);
	int ret;

	if (!dev->ops.modify_hw_stat)
		return -EOPNOTSUPP;

	guard(mutex)(&port->stats->lock);

	ret = dev->ops.modify_hw_stat(dev, port_num, index, enable);
	if (!ret)
		assign_bit(index, port->stats->is_disabled, !enable);
	return ret;
}

static bool adapter_can_bind(const struct ib_device_ops *ops)
{
	return ops->counter_alloc_stats && ops->counter_dealloc &&
	       ops->counter_update_stats && ops->counter_bind_qp &&
	       ops->counter_unbind_qp;
}

static int adapter_append_fields(struct ib_device *dev, struct rdma_counter_layout *layout,
				 const struct rdma_hw_stats *stats, u8 usual_flags)
{
	struct adapter_port *port = layout->port_priv;
	struct rdma_counter_field *fields;
	int i;

	if (!stats->descs || stats->num_counters <= 0)
		return -EINVAL;

	fields = krealloc_array(port->fields, layout->num_fields + stats->num_counters,
				sizeof(*fields), GFP_KERNEL);
	if (!fields)
		return -ENOMEM;
	port->fields = fields;
	layout->fields = fields;

	for (i = 0; i < stats->num_counters; i++) {
		const struct rdma_stat_desc *desc = &stats->descs[i];
		u8 flags = usual_flags;

		if (desc->flags & IB_STAT_FLAG_OPTIONAL)
			flags = RDMA_COUNTER_FIELD_OPTIONAL | RDMA_COUNTER_FIELD_PORT_WIDE;
		else if (rdma_hw_stats_mlx5_is_gauge(dev, desc->name))
			flags |= RDMA_COUNTER_FIELD_GAUGE;
		else if (rdma_hw_stats_mlx5_is_sum(dev, desc->name))
			flags |= RDMA_COUNTER_FIELD_SUM;
		fields[layout->num_fields++] = (struct rdma_counter_field){ desc->name, 64, flags };
	}
	return 0;
}

/* Only a counter tells which fields counters have. */
static int adapter_describe_bindable(struct ib_device *dev, u32 port_num,
				     struct rdma_counter_layout *layout)
{
	struct rdma_counter *counter __free(rdma_hw_stats_scratch) =
		rdma_hw_stats_scratch_alloc(dev, port_num);
	struct adapter_port *port = layout->port_priv;

	if (!counter)
		return -ENOMEM;

	layout->bindable = true;
	layout->priv_size = rdma_compat_counter_size(dev) - sizeof(*counter);
	if (counter->stats->descs == port->stats->descs)
		return adapter_append_fields(dev, layout, port->stats, 0);

	port->has_sums = true;
	layout->hide_port_wide = true;
	layout->num_counter_only_fields = counter->stats->num_counters;
	layout->priv_size = rdma_hw_stats_sums_priv_size(dev, counter->stats->num_counters);
	return adapter_append_fields(dev, layout, port->stats,
				     RDMA_COUNTER_FIELD_GAUGE | RDMA_COUNTER_FIELD_PORT_WIDE) ?:
	       adapter_append_fields(dev, layout, counter->stats, RDMA_COUNTER_FIELD_SUM);
}

static int adapter_describe(struct ib_device *dev, u32 port_num,
			    struct rdma_counter_layout *layout)
{
	const struct ib_device_ops *ops = &dev->ops;
	struct adapter_port *port;

	if (!ops->get_hw_stats ||
	    (port_num ? !ops->alloc_hw_port_stats : !ops->alloc_hw_device_stats))
		return -EOPNOTSUPP;

	port = kzalloc(sizeof(*port), GFP_KERNEL);
	if (!port)
		return -ENOMEM;
	layout->port_priv = port;

	port->stats = port_num ? ops->alloc_hw_port_stats(dev, port_num) :
				 ops->alloc_hw_device_stats(dev);
	if (!port->stats)
		return -ENOMEM;

	layout->lifespan_ms = jiffies_to_msecs(port->stats->lifespan);
	if (port_num && adapter_can_bind(ops))
		return adapter_describe_bindable(dev, port_num, layout);
	return adapter_append_fields(dev, layout, port->stats,
				     RDMA_COUNTER_FIELD_GAUGE | RDMA_COUNTER_FIELD_PORT_WIDE);
}

/* A port has accounts even if it has no statistics. */
static int adapter_describe_accounts_only(struct ib_device *dev, u32 port_num,
					  struct rdma_counter_layout *layout)
{
	int ret = adapter_describe(dev, port_num, layout);

	if (!port_num || (ret && ret != -EOPNOTSUPP))
		return ret;

	layout->accounts_only = true;
	return 0;
}

/* For what a describe has left, even one that failed. The driver may be unloaded by now. */
void rdma_hw_stats_adapter_free_port(void *port_priv)
{
	struct adapter_port *port = port_priv;

	if (!port)
		return;

	kfree(port->fields);
	rdma_free_hw_stats_struct(port->stats);
	kfree(port);
}

const struct rdma_counter_ops rdma_hw_stats_adapter = {
	.describe = adapter_describe,
	.read_port = adapter_read_port,
	.alloc = rdma_hw_stats_counter_alloc,
	.free = rdma_hw_stats_counter_free,
	.read = adapter_read,
	.bind = adapter_bind,
	.unbind = adapter_unbind,
	.set_optional = adapter_set_optional,
	.concurrent = true,
	.unbind_before_destroy = true,
	.budget = rdma_hw_stats_mlx5_budget,
	.progress = rdma_hw_stats_progress,
};

static const struct rdma_counter_ops adapter_accounts_only = {
	.describe = adapter_describe_accounts_only,
	.read_port = adapter_read_port,
	.set_optional = adapter_set_optional,
	.progress = rdma_hw_stats_progress,
	.has_failed = rdma_hw_stats_has_failed,
};

static const struct rdma_counter_ops adapter_events_only = {
	.describe = adapter_describe_accounts_only,
	.read_port = adapter_read_port,
	.set_optional = adapter_set_optional,
	.progress = rdma_hw_stats_progress,
};

/* For a device whose driver is no provider. */
const struct rdma_counter_ops *rdma_hw_stats_adapter_for(struct ib_device *dev)
{
	if (!rdma_hw_stats_can_have_accounts(dev))
		return &rdma_hw_stats_adapter;
	return rdma_hw_stats_can_be_asked(dev) ? &adapter_accounts_only : &adapter_events_only;
}
