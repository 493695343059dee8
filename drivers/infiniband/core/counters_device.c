// SPDX-License-Identifier: GPL-2.0
/*
 * Which devices and ports have statistics, and who provides them.
 */
#include <linux/slab.h>

#include "counters_jobs.h"

#define MIN_FIELD_BITS 24

/* By address: a provider is set before the device has an index. */
static DEFINE_XARRAY(devices);

static unsigned long device_slot(const struct ib_device *dev)
{
	return (unsigned long)dev / rounddown_pow_of_two(sizeof(*dev));
}

struct rdma_counter_device *rdma_counter_find_device(struct ib_device *dev)
{
	return xa_load(&devices, device_slot(dev));
}

static struct rdma_counter_device *find_or_add_device(struct ib_device *dev)
{
	struct rdma_counter_device *device = rdma_counter_find_device(dev);
	int ret;

	if (device)
		return device;

	device = kzalloc(sizeof(*device), GFP_KERNEL);
	if (!device)
		return ERR_PTR(-ENOMEM);

	device->ibdev = dev;
	xa_init(&device->ports);
	mutex_init(&device->bind_lock);

	ret = rdma_counter_tables_init(device);
	if (ret)
		goto err_free;

	ret = xa_insert(&devices, device_slot(dev), device, GFP_KERNEL);
	if (ret)
		goto err_tables;

	return device;

err_tables:
	rdma_counter_tables_destroy(device);
err_free:
	kfree(device);
	return ERR_PTR(ret);
}

/**
 * rdma_counter_set_provider() - have the core keep a device's statistics
 * @dev: allocated, not yet registered
 * @ops: must outlive the device's registration and its last QP
 *
 * There is nothing to undo: the core lets go when the device is freed. A port
 * that @ops does not describe uses the callbacks in &struct ib_device_ops.
 *
 * Return: 0, -EINVAL if @ops is incomplete, -EBUSY if it is too late, -ENOMEM
 */
int rdma_counter_set_provider(struct ib_device *dev,
			      const struct rdma_counter_ops *ops)
{
	struct rdma_counter_device *device;

	if (!ops->describe || !ops->read_port)
		return -EINVAL;
	if (rdma_counter_find_device(dev))
		return -EBUSY;

	device = find_or_add_device(dev);
	if (IS_ERR(device))
		return PTR_ERR(device);

	device->provider = ops;
	return 0;
}
EXPORT_SYMBOL_GPL(rdma_counter_set_provider);

/* Return: NULL if the port, or for 0 the device, has no statistics. */
struct rdma_counter_port *rdma_counter_find_port(struct ib_device *dev,
						 u32 port_num)
{
	struct rdma_counter_device *device = rdma_counter_find_device(dev);

	return device ? xa_load(&device->ports, port_num) : NULL;
}
EXPORT_SYMBOL_IF_KUNIT(rdma_counter_find_port);

/* Return: the least index of a device that is @from or more, or U64_MAX. */
u64 rdma_counter_next_device_index(u64 from)
{
	struct rdma_counter_device *device;
	u64 index, least = U64_MAX;
	unsigned long slot;

	xa_lock(&devices);
	xa_for_each(&devices, slot, device) {
		index = READ_ONCE(device->ibdev->index);
		if (index >= from)
			least = min(least, index);
	}
	xa_unlock(&devices);
	return least;
}

static const char *layout_fault(const struct rdma_counter_port *port)
{
	const struct rdma_counter_layout *layout = &port->layout;
	const struct rdma_counter_ops *ops = port->ops;
	bool seen_optional = false;
	unsigned int i;

	if (!layout->fields || !layout->num_fields)
		return "there are no fields";
	if (layout->bindable && !port->num)
		return "QPs cannot be bound to device statistics";
	if (layout->bindable &&
	    !(ops->alloc && ops->read && ops->bind && ops->unbind))
		return "an operation for binding is missing";

	for (i = 0; i < layout->num_fields; i++) {
		const struct rdma_counter_field *field = &layout->fields[i];

		if (!field->name)
			return "a field has no name";
		if (field->bits < MIN_FIELD_BITS || field->bits > 64)
			return "a field's width is out of range";
		if (field->flags & RDMA_COUNTER_FIELD_OPTIONAL)
			seen_optional = true;
		else if (seen_optional)
			return "optional fields must come last";
	}
	return NULL;
}

static int describe_port(struct rdma_counter_port *port)
{
	struct ib_device *dev = port->device->ibdev;
	int ret = -EOPNOTSUPP;
	const char *fault;

	port->layout.lifespan_ms = RDMA_HW_STATS_DEFAULT_LIFESPAN;
	port->ops = port->device->provider;
	if (port->ops) {
		ret = port->ops->describe(dev, port->num, &port->layout);
		port->num_port_fields = port->layout.num_fields;
		port->priv_size = port->ops->priv_size;
	}
	if (ret == -EOPNOTSUPP)
		ret = rdma_counter_stock_init(port);
	if (ret)
		return ret;

	fault = layout_fault(port);
	if (fault) {
		ibdev_err(dev, "bad statistics on port %u: %s\n", port->num,
			  fault);
		return -EINVAL;
	}
	return 0;
}

/* The driver may be unloaded by now: its ops and fields are out of bounds. */
static void free_port(struct rdma_counter_port *port)
{
	rdma_counter_jobs_destroy(port->jobs);
	rdma_counter_totals_destroy(port);
	rdma_counter_stock_destroy(port);
	kfree(port->descs);
	kfree(port);
}

static int add_port(struct rdma_counter_device *device, u32 port_num)
{
	struct rdma_counter_port *port;
	int ret;

	port = kzalloc(sizeof(*port), GFP_KERNEL);
	if (!port)
		return -ENOMEM;

	port->device = device;
	port->num = port_num;

	ret = describe_port(port);
	if (!ret)
		ret = rdma_counter_totals_init(port);
	if (!ret)
		ret = xa_insert(&device->ports, port_num, port, GFP_KERNEL);
	if (ret)
		free_port(port);

	return ret == -EOPNOTSUPP ? 0 : ret;
}

/* Before sysfs exists. rdma_counter_release() cleans up, also after failure. */
int rdma_counter_init(struct ib_device *dev)
{
	struct rdma_counter_device *device = find_or_add_device(dev);
	u32 port_num;
	int ret;

	if (IS_ERR(device))
		return PTR_ERR(device);

	for (port_num = 0; port_num <= rdma_end_port(dev); port_num++) {
		ret = add_port(device, port_num);
		if (ret)
			return ret;
	}
	return 0;
}

/* After sysfs exists. On failure, removing the ports' folders is enough. */
int rdma_counter_start(struct ib_device *dev)
{
	struct rdma_counter_device *device = rdma_counter_find_device(dev);
	struct rdma_counter_port *port;
	unsigned long port_num;
	int ret;

	xa_for_each(&device->ports, port_num, port) {
		ret = rdma_counter_sysfs_add(port);
		if (ret)
			return ret;
	}

	xa_for_each(&device->ports, port_num, port)
		rdma_counter_schedule_poll(port);
	return 0;
}

/* The driver's own QPs may still be bound, and are destroyed after this. */
void rdma_counter_stop(struct ib_device *dev)
{
	struct rdma_counter_device *device = rdma_counter_find_device(dev);
	struct rdma_counter_port *port;
	unsigned long port_num;

	xa_for_each(&device->ports, port_num, port) {
		rdma_counter_jobs_close(port);
		cancel_delayed_work_sync(&port->poll);
		rdma_counter_sysfs_remove(port);
	}
}

void rdma_counter_release(struct ib_device *dev)
{
	struct rdma_counter_device *device;
	struct rdma_counter_port *port;
	unsigned long port_num;

	device = xa_erase(&devices, device_slot(dev));
	if (!device)
		return;

	xa_for_each(&device->ports, port_num, port)
		free_port(port);
	xa_destroy(&device->ports);
	rdma_counter_tables_destroy(device);
	mutex_destroy(&device->bind_lock);
	kfree(device);
}
