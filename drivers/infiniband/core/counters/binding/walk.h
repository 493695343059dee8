/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_WALK_H_
#define _RDMA_COUNTERS_WALK_H_

#include "port.h"

struct rdma_restrack_entry *rdma_counter_next_resource(struct ib_device *dev,
						       enum rdma_restrack_type type,
						       unsigned long *id);
struct ib_qp *rdma_counter_get_qp(struct ib_device *dev, u32 port_num, u32 qpn);
struct ib_qp *rdma_counter_get_next_qp(struct rdma_counter_device *device, u64 *place);
void rdma_counter_keep_set(struct xarray *kept, struct rdma_counter *handle);
void rdma_counter_release_kept(struct xarray *kept);
void rdma_counter_walk_qps(struct rdma_counter_port *port,
			   bool (*is_wanted)(struct rdma_counter_port *port, struct ib_qp *qp),
			   void (*visit)(void *data, struct ib_qp *qp), void *data);

#endif /* _RDMA_COUNTERS_WALK_H_ */
