/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_NLDEV_FORMAT_H_
#define _RDMA_COUNTERS_NLDEV_FORMAT_H_

#include "../binding/lookup.h"
#include "../jobs/account_view.h"

/**
 * struct rdma_counter_cursor - where a listing of counters goes on
 * @id: the next counter
 * @qp_id: its next QP if its values have been sent, or else 0
 */
struct rdma_counter_cursor {
	unsigned long id;
	u32 qp_id;
};

/* These write what the last sweep has found, and query nothing. */
int rdma_counter_format_one(struct sk_buff *msg, struct rdma_qp_counter *counter);
int rdma_counter_format_many(struct sk_buff *msg, struct ib_device *dev, u32 port_num,
			     const struct rdma_counter_reader *reader,
			     struct rdma_counter_cursor *cursor);
int rdma_counter_format_totals(struct sk_buff *msg, struct rdma_counter_hw_port *hw,
			       struct rdma_counter_set *set);
int rdma_counter_format_status(struct sk_buff *msg, struct rdma_counter_hw_port *hw);

#endif /* _RDMA_COUNTERS_NLDEV_FORMAT_H_ */
