// SPDX-License-Identifier: GPL-2.0
/*
 * What the life of a device, and of its links, means for its jobs.
 */
#include <linux/slab.h>
#include <rdma/ib_cache.h>

#include "../sets/registry.h"
#include "accounting.h"
#include "allocator.h"
#include "errands.h"
#include "worker.h"

/* Events can overtake one another, so the cache says how the link stands afterwards. */
static void device_note_link_event(struct ib_event_handler *handler, struct ib_event *event)
{
	enum ib_port_state state = IB_PORT_ACTIVE;
	struct rdma_counter_port *port;
	struct rdma_account *account;

	if (event->event != IB_EVENT_PORT_ERR && event->event != IB_EVENT_PORT_ACTIVE)
		return;
	port = rdma_counter_find_port(event->device, event->element.port_num);
	if (!port)
		return;
	ib_get_cached_port_state(event->device, port->hw->num, &state);

	guard(spinlock)(&port->device->lock);

	if (event->event == IB_EVENT_PORT_ERR && !port->link_was_reported && port->accounts)
		list_for_each_entry(account, &port->accounts->live, live.node)
			rdma_account_note_link_down(account);
	WRITE_ONCE(port->link_is_down, state != IB_PORT_ACTIVE);
	port->link_was_reported = port->link_is_down && event->event == IB_EVENT_PORT_ERR;
}

/* rdma_jobs_device_remove() cleans up, also after failure. */
int rdma_jobs_device_add(struct rdma_counter_device *device)
{
	struct rdma_jobs_device *jobs __free(kfree) = kzalloc(sizeof(*jobs), GFP_KERNEL);

	if (!jobs)
		return -ENOMEM;

	jobs->device = device;
	jobs->wq = rdma_counter_device_wq(device->ibdev);
	init_waitqueue_head(&jobs->news);
	INIT_LIST_HEAD(&jobs->shares);
	INIT_LIST_HEAD(&jobs->releases);
	INIT_IB_EVENT_HANDLER(&jobs->link_events, device->ibdev, device_note_link_event);
	if (rdma_connections_create(jobs))
		return -ENOMEM;

	device->jobs = no_free_ptr(jobs);
	return 0;
}

static void device_visit_hw_ports(struct rdma_counter_device *device,
				  void (*visit)(struct rdma_counter_hw_port *hw))
{
	struct rdma_counter_hw_port *hw;
	u32 port_num;

	for (port_num = 0; port_num < device->num_ports; port_num++) {
		hw = rdma_counter_find_hw_port(device->ibdev, port_num);
		if (hw)
			visit(hw);
	}
}

/* From here until the stop, workers call the provider too. */
void rdma_jobs_device_start(struct rdma_counter_device *device)
{
	device_visit_hw_ports(device, rdma_worker_start);
	ib_register_event_handler(&device->jobs->link_events);
}

/* No user QP is left. Every set goes back, and every account ends. */
void rdma_jobs_device_stop(struct rdma_counter_device *device)
{
	struct rdma_counter_port *port;
	u32 port_num = 0;

	ib_unregister_event_handler(&device->jobs->link_events);
	while ((port = rdma_counter_next_port(device, &port_num)))
		if (port->accounts)
			rdma_accounting_hand_back(port->accounts);

	device_visit_hw_ports(device, rdma_worker_stop);
	rdma_errands_drain(device->jobs);

	for (port_num = 0; (port = rdma_counter_next_port(device, &port_num));) {
		if (!port->accounts)
			continue;
		rdma_allocator_release_all(port->accounts);
		rdma_worker_end_all(port->accounts);
	}
}

void rdma_jobs_device_remove(struct rdma_counter_device *device)
{
	struct rdma_counter_port *port;
	u32 port_num = 0;

	while ((port = rdma_counter_next_port(device, &port_num)))
		rdma_accounts_destroy(port->accounts);
	if (device->jobs)
		rdma_connections_destroy(device->jobs);
	kfree(device->jobs);
}
