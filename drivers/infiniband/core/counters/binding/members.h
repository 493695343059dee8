/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_MEMBERS_H_
#define _RDMA_COUNTERS_MEMBERS_H_

#include <linux/rbtree.h>

struct ib_qp;
struct rdma_counter_member;

/**
 * struct rdma_counter_members - the QPs of one counter; the caller serialises
 * @by_id: private
 * @count: how many
 */
struct rdma_counter_members {
	struct rb_root by_id;
	unsigned int count;
};

struct rdma_counter_member *rdma_counter_member_alloc(struct ib_qp *qp);
void rdma_counter_members_add(struct rdma_counter_members *members,
			      struct rdma_counter_member *member);
void rdma_counter_members_remove(struct rdma_counter_members *members, struct ib_qp *qp);
struct ib_qp *rdma_counter_members_from(struct rdma_counter_members *members, u32 qp_id);
unsigned int rdma_counter_members_list(struct rdma_counter_members *members, u32 *qp_id,
				       u32 *qpns, unsigned int max);
struct pid *rdma_counter_members_get_process(struct rdma_counter_members *members);

#endif /* _RDMA_COUNTERS_MEMBERS_H_ */
