// SPDX-License-Identifier: GPL-2.0
/*
 * What a provider says of a port, checked once so that the rest can trust it.
 */
#include <linux/slab.h>
#include <trace/events/rdma_counters.h>

#include "hw_port.h"

#define MIN_FIELD_BITS 24

static const char *hw_port_layout_fault(const struct rdma_counter_hw_port *hw)
{
	const struct rdma_counter_layout *layout = &hw->layout;
	const struct rdma_counter_ops *ops = hw->ops;
	bool seen_optional = false;
	unsigned int i;

	if (layout->accounts_only && (layout->bindable || !hw->num))
		return "accounts with no set are for a port that cannot bind";
	if (layout->accounts_only && !layout->num_fields)
		return NULL;
	if (!layout->fields || layout->num_fields <= layout->num_counter_only_fields)
		return "there are no fields";
	if (layout->bindable && !hw->num)
		return "QPs cannot be bound to device statistics";
	if (layout->bindable && !(ops->alloc && ops->read && ops->bind && ops->unbind))
		return "an operation for binding is missing";

	for (i = 0; i < layout->num_fields; i++) {
		const struct rdma_counter_field *field = &layout->fields[i];

		if (!field->name)
			return "a field has no name";
		if (field->bits < MIN_FIELD_BITS || field->bits > 64)
			return "a field's width is out of range";
		if (layout->accounts_only && !(field->flags & RDMA_COUNTER_FIELD_PORT_WIDE))
			return "with no sets, a field must be the whole port's";
		if (field->kind > RDMA_COUNTERS_KIND_OTHER)
			return "a field's kind is unknown";
		if (field->flags & RDMA_COUNTER_FIELD_OPTIONAL)
			seen_optional = true;
		else if (seen_optional)
			return "optional fields must come last";
	}
	return NULL;
}

static int hw_port_list_fields(struct rdma_counter_hw_port *hw)
{
	unsigned int i;

	hw->enabled = bitmap_zalloc(hw->layout.num_fields, GFP_KERNEL);
	hw->descs = kcalloc(hw->layout.num_fields, sizeof(*hw->descs), GFP_KERNEL);
	if (!hw->enabled || !hw->descs)
		return -ENOMEM;

	for (i = 0; i < hw->layout.num_fields; i++) {
		hw->descs[i].name = hw->layout.fields[i].name;
		if (rdma_counter_field_is(hw, i, RDMA_COUNTER_FIELD_OPTIONAL))
			hw->descs[i].flags = IB_STAT_FLAG_OPTIONAL;
		else
			set_bit(i, hw->enabled);
	}
	return 0;
}

/**
 * rdma_counter_hw_port_describe() - ask a provider for a port's fields
 * @hw: with its device and number
 * @ops: the provider
 *
 * Return: 0; -EOPNOTSUPP if this provider has none there, so that another can be
 * asked; -EINVAL if they make no sense; or another errno
 */
int rdma_counter_hw_port_describe(struct rdma_counter_hw_port *hw,
				  const struct rdma_counter_ops *ops)
{
	const char *fault;
	int ret;

	hw->ops = ops;
	hw->layout = (struct rdma_counter_layout) {
		.lifespan_ms = RDMA_HW_STATS_DEFAULT_LIFESPAN,
		.priv_size = ops->priv_size,
	};
	ret = ops->describe(hw->ibdev, hw->num, &hw->layout);
	if (ret)
		return ret;

	fault = hw_port_layout_fault(hw);
	if (fault) {
		ibdev_err(hw->ibdev, "bad statistics on port %u: %s\n", hw->num, fault);
		return -EINVAL;
	}
	return hw_port_list_fields(hw);
}

void rdma_counter_hw_port_destroy(struct rdma_counter_hw_port *hw)
{
	WARN_ON(!list_empty(&hw->sets));
	kfree(hw->total);
	kfree(hw->descs);
	bitmap_free(hw->enabled);
}

/* @hw is NULL for a port with no statistics at all. */
int rdma_counter_check_bindable(const struct rdma_counter_hw_port *hw,
				struct netlink_ext_ack *extack)
{
	if (hw && hw->layout.bindable)
		return 0;

	NL_SET_ERR_MSG(extack, "The driver has no per-QP counters on this port");
	return -EOPNOTSUPP;
}

/* @qp may be NULL. */
void rdma_counter_count_miss(struct rdma_counter_hw_port *hw, struct ib_qp *qp, int error)
{
	enum rdma_counter_gap gap = rdma_counter_gap_of(error);

	atomic64_inc(&hw->misses.all);
	atomic64_inc(&hw->misses.by_gap[gap]);
	if (gap == RDMA_COUNTER_GAP_NO_SET && !hw->adapted && hw->ops->budget &&
	    atomic_read(&hw->device->sets_held) >= rdma_counter_budget(hw))
		atomic64_inc(&hw->misses.budget);
	if (qp)
		trace_rdma_counter_auto_bind_failed(qp, hw->num, error);
}

/**
 * rdma_counter_take_from_budget() - count a set as in use, ahead of allocating it
 * @in_use: the provider's count; it takes the set off again with atomic_dec()
 * @budget: the most that may be in use
 * @extack: for the reason of a refusal
 *
 * Return: 0 or -ENOSPC
 */
int rdma_counter_take_from_budget(atomic_t *in_use, unsigned int budget,
				  struct netlink_ext_ack *extack)
{
	int count = atomic_read(in_use);

	while (count < budget)
		if (atomic_try_cmpxchg(in_use, &count, count + 1))
			return 0;

	NL_SET_ERR_MSG_FMT(extack, "The budget of %u counter sets is used up", budget);
	return -ENOSPC;
}
EXPORT_SYMBOL_GPL(rdma_counter_take_from_budget);
