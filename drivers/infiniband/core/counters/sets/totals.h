/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_TOTALS_H_
#define _RDMA_COUNTERS_TOTALS_H_

#include "hw_port.h"

/* Arrays of one value for each field that a reading needs as its storage. */
#define RDMA_COUNTER_READING_ARRAYS 3

/* What a query has brought, beside &enum rdma_counter_read_flags. */
#define RDMA_COUNTER_READ_TRAFFIC BIT(8)
#define RDMA_COUNTER_READ_ERRORS BIT(9)

int rdma_counter_totals_create(struct rdma_counter_hw_port *hw);
void rdma_counter_totals_copy(struct rdma_counter_hw_port *hw, u64 *to, const u64 * const *from,
			      unsigned int count);
bool rdma_counter_totals_have_errors(struct rdma_counter_hw_port *hw, const u64 *total);
void rdma_counter_totals_add(struct rdma_counter_hw_port *hw, u64 *to, const u64 *from);

void rdma_counter_reading_init(struct rdma_counter_hw_port *hw,
			       struct rdma_counter_reading *reading, u64 *storage,
			       u64 *subtotal);
bool rdma_counter_reading_counts(const struct rdma_counter_hw_port *hw,
				 const struct rdma_counter_reading *reading,
				 unsigned int index);
unsigned int rdma_counter_reading_refresh(struct rdma_counter_hw_port *hw,
					  struct rdma_counter_reading *reading,
					  int (*read)(struct rdma_counter *counter, u64 *values),
					  struct rdma_counter *counter)
	__must_hold(&reading->lock);

#endif /* _RDMA_COUNTERS_TOTALS_H_ */
