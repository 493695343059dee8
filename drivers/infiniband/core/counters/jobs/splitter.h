/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_SPLITTER_H_
#define _RDMA_COUNTERS_SPLITTER_H_

#include "accounts.h"

bool rdma_qp_split_as_it_connects(struct ib_qp *qp, const struct ib_qp_attr *attr, int attr_mask);
void rdma_qp_end_split(struct ib_qp *qp, struct rdma_counter_connection *connection);

void rdma_counter_switch_splits(struct rdma_accounts *accounts, bool is_on);
void rdma_counter_split_waiting(struct rdma_accounts *accounts);
void rdma_counter_count_kernel_qps(struct rdma_accounts *accounts);

#endif /* _RDMA_COUNTERS_SPLITTER_H_ */
