/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_LOOKUP_H_
#define _RDMA_COUNTERS_LOOKUP_H_

#include "counter.h"

struct rdma_qp_counter *rdma_qp_counter_get(struct rdma_counter_port *port, u32 id,
					    struct netlink_ext_ack *extack);
struct rdma_qp_counter *rdma_qp_counter_get_next(struct ib_device *dev, unsigned long *id);
void rdma_qp_counter_unref(struct rdma_qp_counter *counter);
DEFINE_FREE(rdma_qp_counter, struct rdma_qp_counter *, rdma_qp_counter_unref(_T))
int rdma_qp_counter_not_found(u32 id, struct netlink_ext_ack *extack);

unsigned int rdma_qp_counter_num_qps(struct rdma_qp_counter *counter);
struct pid *rdma_qp_counter_get_process(struct rdma_qp_counter *counter);
unsigned int rdma_qp_counter_list_qpns(struct rdma_qp_counter *counter, u32 *qp_id, u32 *qpns,
				       unsigned int max);
struct ib_qp *rdma_qp_counter_get_next_qp(struct rdma_qp_counter *counter, u32 *qp_id,
					  u32 *qpn);

#endif /* _RDMA_COUNTERS_LOOKUP_H_ */
