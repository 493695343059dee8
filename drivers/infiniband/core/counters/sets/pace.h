/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_PACE_H_
#define _RDMA_COUNTERS_PACE_H_

#include "hw_port.h"

/* The fastest that any field is taken to count, unless its port's pace says more. */
#define RDMA_COUNTER_MAX_EVENTS_PER_MSEC 200000

/* No adapter counts faster. */
#define RDMA_COUNTER_PEAK_EVENTS_PER_MSEC 1000000

/* Firmware may publish its counts in batches. */
#define RDMA_COUNTER_LAG_MSECS 1000

/* So often the pace is read. Even a billion events a second need 4.3 to wrap 32 bits. */
#define RDMA_COUNTER_PACE_PERIOD (2 * HZ)

void rdma_counter_pace_init(struct rdma_counter_hw_port *hw);
void rdma_counter_pace_read(struct rdma_counter_hw_port *hw);
bool rdma_counter_pace_is_fast(struct rdma_counter_hw_port *hw);
bool rdma_counter_pace_is_explained(struct rdma_counter_hw_port *hw);
struct rdma_counter_round rdma_counter_pace_begin_round(struct rdma_counter_hw_port *hw);
void rdma_counter_pace_end_round(struct rdma_counter_hw_port *hw, struct rdma_counter_round round);

bool rdma_counter_pace_wants(struct rdma_counter_hw_port *hw,
			     const struct rdma_counter_reading *reading);
void rdma_counter_pace_explain(struct rdma_counter_hw_port *hw,
			       struct rdma_counter_reading *reading, u64 events)
	__must_hold(&hw->lock);
u64 rdma_counter_pace_most_unread(const struct rdma_counter_hw_port *hw,
				  const struct rdma_counter_reading *reading)
	__must_hold(&hw->lock);
void rdma_counter_pace_note_new(const struct rdma_counter_hw_port *hw,
				struct rdma_counter_reading *reading);
void rdma_counter_pace_note_good(struct rdma_counter_reading *reading, u64 began, u64 events);
void rdma_counter_pace_note_stale(struct rdma_counter_hw_port *hw,
				  struct rdma_counter_reading *reading);

#endif /* _RDMA_COUNTERS_PACE_H_ */
