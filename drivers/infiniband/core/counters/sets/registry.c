// SPDX-License-Identifier: GPL-2.0
/*
 * Which devices and ports have statistics, and who provides them. The kernel's
 * struct ib_device is frozen, so this is a table beside it.
 */
#include <linux/slab.h>

#include "registry.h"
#include "sweep.h"
#include "totals.h"

struct registry_entry {
	struct ib_device *ibdev;
	const struct rdma_counter_ops *provider;
	void (*free_adapted)(void *port_priv);
	struct xarray ports;
	struct rdma_counter_hw_device device;
};

/* By address: a provider is set before the device has an index. */
static DEFINE_XARRAY(registry);

static unsigned long registry_slot(const struct ib_device *dev)
{
	return (unsigned long)dev / rounddown_pow_of_two(sizeof(*dev));
}

static struct registry_entry *registry_find(struct ib_device *dev)
{
	return xa_load(&registry, registry_slot(dev));
}

static struct registry_entry *registry_add_entry(struct ib_device *dev)
{
	struct registry_entry *entry __free(kfree) = kzalloc(sizeof(*entry), GFP_KERNEL);

	if (!entry)
		return NULL;

	entry->ibdev = dev;
	xa_init(&entry->ports);
	mutex_init(&entry->device.serial_lock);
	if (xa_insert(&registry, registry_slot(dev), entry, GFP_KERNEL))
		return NULL;
	return_ptr(entry);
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
int rdma_counter_set_provider(struct ib_device *dev, const struct rdma_counter_ops *ops)
{
	struct registry_entry *entry;

	if (!ops->describe || !ops->read_port)
		return -EINVAL;
	if (registry_find(dev))
		return -EBUSY;

	entry = registry_add_entry(dev);
	if (!entry)
		return -ENOMEM;

	entry->provider = ops;
	return 0;
}
EXPORT_SYMBOL_GPL(rdma_counter_set_provider);

/* Before rdma_counter_registry_add(). */
bool rdma_counter_has_provider(struct ib_device *dev)
{
	return registry_find(dev);
}

/* After rdma_counter_registry_add(). */
struct workqueue_struct *rdma_counter_device_wq(struct ib_device *dev)
{
	return registry_find(dev)->device.wq;
}

/* Return: NULL if the port, or for 0 the device, has no statistics and no accounts. */
struct rdma_counter_hw_port *rdma_counter_find_hw_port(struct ib_device *dev, u32 port_num)
{
	struct registry_entry *entry = registry_find(dev);

	return entry ? xa_load(&entry->ports, port_num) : NULL;
}
EXPORT_SYMBOL_IF_KUNIT(rdma_counter_find_hw_port);

/* Return: the least index of a device that is @from or more, or U64_MAX. */
u64 rdma_counter_next_device_index(u64 from)
{
	struct registry_entry *entry;
	u64 index, least = U64_MAX;
	unsigned long slot;

	xa_lock(&registry);
	xa_for_each(&registry, slot, entry) {
		index = READ_ONCE(entry->ibdev->index);
		if (index >= from)
			least = min(least, index);
	}
	xa_unlock(&registry);
	return least;
}

/* Return: a registered device of any network namespace, for ib_device_put(); or NULL. */
struct ib_device *rdma_counter_get_device(u32 index)
{
	struct ib_device *dev = NULL;
	struct registry_entry *entry;
	unsigned long slot;

	xa_lock(&registry);
	xa_for_each(&registry, slot, entry) {
		if (!dev && READ_ONCE(entry->ibdev->index) == index &&
		    ib_device_try_get(entry->ibdev))
			dev = entry->ibdev;
	}
	xa_unlock(&registry);
	return dev;
}

/**
 * rdma_counter_port_priv() - the provider's part of a port
 * @dev: the device
 * @port_num: a port that the provider has described
 *
 * Return: what it has left in &rdma_counter_layout.port_priv
 */
void *rdma_counter_port_priv(struct ib_device *dev, u32 port_num)
{
	return rdma_counter_find_hw_port(dev, port_num)->layout.port_priv;
}
EXPORT_SYMBOL_GPL(rdma_counter_port_priv);

static int registry_read(struct ib_device *dev, u32 port_num, unsigned int first,
			 unsigned int count, u64 *values, bool recent_will_do)
{
	struct rdma_counter_hw_port *hw = rdma_counter_find_hw_port(dev, port_num);
	int ret;

	if (!hw || size_add(first, count) > hw->layout.num_fields)
		return -EOPNOTSUPP;

	ret = recent_will_do ? rdma_counter_await_recent_sweep(hw) :
			       rdma_counter_await_sweep(hw, RDMA_COUNTER_SWEEP_PORT);
	rdma_counter_copy_snapshot(hw, first, count, values);
	return ret;
}

/**
 * rdma_counter_read_totals() - query a port's totals, for a driver's own use
 * @dev: a registered device
 * @port_num: the port
 * @first: the first field wanted
 * @count: how many
 * @values: gets them
 *
 * Context: Waits for the provider's read operations.
 * Return: 0; -EOPNOTSUPP if the port has no such fields; or -EINTR, with older
 * values, if the caller has been killed
 */
int rdma_counter_read_totals(struct ib_device *dev, u32 port_num,
			     unsigned int first, unsigned int count, u64 *values)
{
	return registry_read(dev, port_num, first, count, values, false);
}
EXPORT_SYMBOL_GPL(rdma_counter_read_totals);

/**
 * rdma_counter_read_recent_totals() - read a port's totals as hw_counters/ has them
 * @dev: a registered device
 * @port_num: the port
 * @first: the first field wanted
 * @count: how many
 * @values: gets them, at most the port's ``lifespan`` old
 *
 * Context: May wait for the provider's read operations.
 * Return: as rdma_counter_read_totals()
 */
int rdma_counter_read_recent_totals(struct ib_device *dev, u32 port_num,
				    unsigned int first, unsigned int count, u64 *values)
{
	return registry_read(dev, port_num, first, count, values, true);
}
EXPORT_SYMBOL_GPL(rdma_counter_read_recent_totals);

/* The driver may be unloaded by now: its ops and fields are out of bounds. */
static void registry_free_port(struct registry_entry *entry, struct rdma_counter_hw_port *hw)
{
	rdma_counter_hw_port_destroy(hw);
	if (hw->adapted)
		entry->free_adapted(hw->layout.port_priv);
	kfree(hw);
}

static int registry_add_port(struct registry_entry *entry, u32 port_num,
			     const struct rdma_counter_ops *adapter)
{
	struct rdma_counter_hw_port *hw = kzalloc(sizeof(*hw), GFP_KERNEL);
	int ret = -EOPNOTSUPP;

	if (!hw)
		return -ENOMEM;

	hw->ibdev = entry->ibdev;
	hw->device = &entry->device;
	hw->num = port_num;
	mutex_init(&hw->switch_lock);
	spin_lock_init(&hw->lock);
	INIT_LIST_HEAD(&hw->sets);

	if (entry->provider)
		ret = rdma_counter_hw_port_describe(hw, entry->provider);
	hw->adapted = ret == -EOPNOTSUPP;
	if (hw->adapted)
		ret = rdma_counter_hw_port_describe(hw, adapter);

	rdma_counter_sweeps_init(hw);
	ret = ret ?: rdma_counter_totals_create(hw) ?:
	      xa_insert(&entry->ports, port_num, hw, GFP_KERNEL);
	if (ret)
		registry_free_port(entry, hw);
	return ret == -EOPNOTSUPP ? 0 : ret;
}

/**
 * rdma_counter_registry_add() - have each port of a device described
 * @dev: on its way to being registered
 * @adapter: is asked about the ports that the device's own provider leaves out
 * @free_adapted: frees what @adapter has left for a port, or NULL, also if it failed
 *
 * Return: 0 or an errno. Either way rdma_counter_registry_remove() cleans up.
 */
int rdma_counter_registry_add(struct ib_device *dev, const struct rdma_counter_ops *adapter,
			      void (*free_adapted)(void *port_priv))
{
	struct registry_entry *entry = registry_find(dev) ?: registry_add_entry(dev);
	u32 port_num;
	int ret = 0;

	if (!entry)
		return -ENOMEM;

	entry->device.wq = entry->device.wq ?:
			   alloc_workqueue("rdma_counters/%u", WQ_UNBOUND, 0, dev->index);
	if (!entry->device.wq)
		return -ENOMEM;

	entry->free_adapted = free_adapted;
	for (port_num = 0; !ret && port_num <= rdma_end_port(dev); port_num++)
		ret = registry_add_port(entry, port_num, adapter);
	return ret;
}

void rdma_counter_registry_remove(struct ib_device *dev)
{
	struct registry_entry *entry = xa_erase(&registry, registry_slot(dev));
	struct rdma_counter_hw_port *hw;
	unsigned long port_num;

	if (!entry)
		return;

	if (entry->device.wq)
		destroy_workqueue(entry->device.wq);
	xa_for_each(&entry->ports, port_num, hw)
		registry_free_port(entry, hw);
	xa_destroy(&entry->ports);
	mutex_destroy(&entry->device.serial_lock);
	kfree(entry);
}
