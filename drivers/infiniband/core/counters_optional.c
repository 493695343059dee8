// SPDX-License-Identifier: GPL-2.0
/*
 * Switching a port's optional fields, all or nothing.
 */
#include <linux/bitmap.h>
#include <linux/netlink.h>
#include <linux/slab.h>

#include "counters.h"

static int switch_field(struct rdma_counter_port *port, unsigned int index,
			bool enable, struct netlink_ext_ack *extack)
{
	int ret;

	ret = port->ops->set_optional(port->device->ibdev, port->num, index,
				      enable, extack);
	if (ret) {
		if (extack && !extack->_msg)
			NL_SET_ERR_MSG_FMT(extack,
					   "The driver cannot switch %s %s",
					   port->layout.fields[index].name,
					   str_on_off(enable));
		return ret;
	}

	assign_bit(index, port->enabled, enable);
	if (!enable)
		rdma_counter_restart_field(port, index);
	return 0;
}

/* Switch the fields that differ from @wanted in one direction. */
static int switch_fields(struct rdma_counter_port *port,
			 const unsigned long *wanted, bool enable,
			 struct netlink_ext_ack *extack)
{
	bool swept = false;
	unsigned int i;
	int ret;

	for (i = 0; i < port->layout.num_fields; i++) {
		if (!rdma_counter_field_is(port, i, RDMA_COUNTER_FIELD_OPTIONAL) ||
		    test_bit(i, wanted) != enable ||
		    test_bit(i, port->enabled) == enable)
			continue;

		if (!port->ops->set_optional) {
			NL_SET_ERR_MSG(extack,
				       "This port cannot switch optional counters");
			return -EOPNOTSUPP;
		}

		/* The hardware forgets a field that goes off. */
		if (!enable && !swept) {
			rdma_counter_sweep(port);
			swept = true;
		}

		ret = switch_field(port, i, enable, extack);
		if (ret)
			return ret;
	}
	return 0;
}

/**
 * rdma_counter_set_optional() - choose the optional fields that count
 * @port: with its switch lock held
 * @wanted: a bit for each field; the other optional fields go off
 * @extack: for the reason of a refusal
 *
 * Return: 0, or the driver's error after the old choice has been put back
 */
int rdma_counter_set_optional(struct rdma_counter_port *port,
			      const unsigned long *wanted,
			      struct netlink_ext_ack *extack)
{
	unsigned long *old __free(bitmap) = NULL;
	unsigned int num_fields = port->layout.num_fields;
	int ret;

	lockdep_assert_held(&port->switch_lock);

	old = bitmap_alloc(num_fields, GFP_KERNEL);
	if (!old)
		return -ENOMEM;
	bitmap_copy(old, port->enabled, num_fields);

	/* On first: that is what fails, and then nothing has missed events. */
	ret = switch_fields(port, wanted, true, extack) ?:
	      switch_fields(port, wanted, false, extack);
	if (ret) {
		switch_fields(port, old, false, NULL);
		switch_fields(port, old, true, NULL);
	}
	return ret;
}
EXPORT_SYMBOL_IF_KUNIT(rdma_counter_set_optional);
