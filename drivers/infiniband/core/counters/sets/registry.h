/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_REGISTRY_H_
#define _RDMA_COUNTERS_REGISTRY_H_

#include "hw_port.h"

int rdma_counter_registry_add(struct ib_device *dev, const struct rdma_counter_ops *adapter,
			      void (*free_adapted)(void *port_priv));
void rdma_counter_registry_remove(struct ib_device *dev);

bool rdma_counter_has_provider(struct ib_device *dev);
struct workqueue_struct *rdma_counter_device_wq(struct ib_device *dev);
struct rdma_counter_hw_port *rdma_counter_find_hw_port(struct ib_device *dev, u32 port_num);
u64 rdma_counter_next_device_index(u64 from);
struct ib_device *rdma_counter_get_device(u32 index);

#endif /* _RDMA_COUNTERS_REGISTRY_H_ */
