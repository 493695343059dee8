/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_DEVICE_H_
#define _RDMA_COUNTERS_DEVICE_H_

#include <linux/rhashtable-types.h>

#include "../binding/port.h"

/**
 * struct rdma_jobs_device - what the jobs on all ports of a device share
 * @device: the layer below, whose lock guards the lists and what follows them
 * @wq: the device's, for errands
 * @connection_of: the provider's operation, or NULL
 * @connections: in its place; see connection.c
 * @link_events: hears of ports that go down
 * @news: is woken whenever an errand ends
 * @shares: see shares.c
 * @releases: the errands that give back a set and are not overdue, oldest first
 * @last_release: the serial of the newest
 * @num_released: how many of those have ended
 * @num_errands: of any kind, that have not
 */
struct rdma_jobs_device {
	struct rdma_counter_device *device;
	struct workqueue_struct *wq;
	struct rdma_counter_connection *(*connection_of)(struct ib_qp *qp);
	struct rhashtable connections;
	struct ib_event_handler link_events;
	wait_queue_head_t news;
	struct list_head shares;
	struct list_head releases;
	u64 last_release;
	atomic_t num_released;
	unsigned int num_errands;
};

int rdma_jobs_device_add(struct rdma_counter_device *device);
void rdma_jobs_device_start(struct rdma_counter_device *device);
void rdma_jobs_device_stop(struct rdma_counter_device *device);
void rdma_jobs_device_remove(struct rdma_counter_device *device);

#endif /* _RDMA_COUNTERS_DEVICE_H_ */
