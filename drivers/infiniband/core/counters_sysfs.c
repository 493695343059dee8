// SPDX-License-Identifier: GPL-2.0
/*
 * The values behind hw_counters/, whose files sysfs.c makes, and the count of
 * failed auto-binds beside that folder.
 */
#include <linux/slab.h>
#include <rdma/ib_sysfs.h>

#include "core_priv.h"
#include "counters.h"

/**
 * rdma_counter_sysfs_alloc() - describe one hw_counters/ folder
 * @dev: the device
 * @port_num: 0 for the device's own folder
 *
 * Return: names and a lifespan, for the caller to free; -EOPNOTSUPP if there
 * are no statistics; or -ENOMEM
 */
struct rdma_hw_stats *rdma_counter_sysfs_alloc(struct ib_device *dev,
					       u32 port_num)
{
	struct rdma_counter_port *port = rdma_counter_find_port(dev, port_num);
	const struct rdma_counter_layout *layout;
	unsigned int i;

	if (!port)
		return ERR_PTR(-EOPNOTSUPP);
	layout = &port->layout;

	port->descs = kcalloc(port->num_port_fields, sizeof(*port->descs),
			      GFP_KERNEL);
	if (!port->descs)
		return ERR_PTR(-ENOMEM);

	for (i = 0; i < port->num_port_fields; i++) {
		port->descs[i].name = layout->fields[i].name;
		if (rdma_counter_field_is(port, i, RDMA_COUNTER_FIELD_OPTIONAL))
			port->descs[i].flags = IB_STAT_FLAG_OPTIONAL;
	}

	return rdma_alloc_hw_stats_struct(port->descs, port->num_port_fields,
					  layout->lifespan_ms) ?:
	       ERR_PTR(-ENOMEM);
}

/* Never fails: one unreadable file makes node_exporter drop every device. */
ssize_t rdma_counter_sysfs_show(struct ib_device *dev,
				struct rdma_hw_stats *stats, unsigned int index,
				unsigned int port_num, char *buf)
{
	struct rdma_counter_port *port = rdma_counter_find_port(dev, port_num);
	unsigned long lifespan;

	scoped_guard(mutex, &stats->lock)
		lifespan = stats->lifespan;

	guard(mutex)(&port->snapshot_lock);
	return sysfs_emit(buf, "%llu\n",
			  rdma_counter_snapshot(port, lifespan)[index]);
}

static ssize_t auto_bind_misses_show(struct ib_device *dev, u32 port_num,
				     struct ib_port_attribute *attr, char *buf)
{
	struct rdma_counter_port *port = rdma_counter_find_port(dev, port_num);

	return sysfs_emit(buf, "%lld\n", atomic64_read(&port->misses));
}

static IB_PORT_ATTR_RO(auto_bind_misses);

static struct attribute *port_attrs[] = {
	&ib_port_attr_auto_bind_misses.attr,
	NULL
};
ATTRIBUTE_GROUPS(port);

int rdma_counter_sysfs_add(struct rdma_counter_port *port)
{
	if (!port->layout.bindable)
		return 0;

	return ib_port_register_client_groups(port->device->ibdev, port->num,
					      port_groups);
}

void rdma_counter_sysfs_remove(struct rdma_counter_port *port)
{
	if (port->layout.bindable)
		ib_port_unregister_client_groups(port->device->ibdev, port->num,
						 port_groups);
}
