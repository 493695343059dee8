/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_SWEEP_H_
#define _RDMA_COUNTERS_SWEEP_H_

#include "set.h"

/* Which sets a sweep queries, and whether it ends in a snapshot. */
enum rdma_counter_sweep_scope {
	RDMA_COUNTER_SWEEP_DEFAULT = BIT(0),
	RDMA_COUNTER_SWEEP_COUNTERS = BIT(1),
	RDMA_COUNTER_SWEEP_SNAPSHOT = BIT(2),
	RDMA_COUNTER_SWEEP_PACE = BIT(3),	/* the pace, and the sets that it calls for */
	RDMA_COUNTER_SWEEP_ALL = RDMA_COUNTER_SWEEP_DEFAULT | RDMA_COUNTER_SWEEP_COUNTERS,
	RDMA_COUNTER_SWEEP_PORT = RDMA_COUNTER_SWEEP_ALL | RDMA_COUNTER_SWEEP_SNAPSHOT,
};

void rdma_counter_sweeps_init(struct rdma_counter_hw_port *hw);
void rdma_counter_set_lifespan(struct rdma_counter_hw_port *hw, unsigned long lifespan);
unsigned long rdma_counter_poll(struct rdma_counter_hw_port *hw, bool has_jobs);

void rdma_counter_sweep_now(struct rdma_counter_hw_port *hw, unsigned int scope);
int rdma_counter_await_sweep(struct rdma_counter_hw_port *hw, unsigned int scope);
int rdma_counter_await_sweep_unless_stuck(struct rdma_counter_hw_port *hw, unsigned int scope);
int rdma_counter_await_query(struct rdma_counter_hw_port *hw, struct rdma_counter_set *set);
int rdma_counter_await_recent_sweep(struct rdma_counter_hw_port *hw);
void rdma_counter_copy_snapshot(struct rdma_counter_hw_port *hw, unsigned int first,
				unsigned int count, u64 *values);

#endif /* _RDMA_COUNTERS_SWEEP_H_ */
