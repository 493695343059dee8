/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_SHARES_H_
#define _RDMA_COUNTERS_SHARES_H_

#include "accounts.h"

/* A user's share of the budget, in thousandths. */
#define RDMA_SHARE_DEFAULT 125
#define RDMA_SHARE_UNLIMITED 1000

/**
 * struct rdma_limited_user - a user or a pod that is at a limit
 * @payer: with no cgroup and an invalid uid for all of them together
 * @sets: 0, unless they are the whole share
 * @ended: 0, unless these ended accounts are the first to make room
 */
struct rdma_limited_user {
	struct rdma_job_payer payer;
	unsigned int sets;
	unsigned int ended;
};

/* For a job's set and for a side set. The subject is an account, or NULL for the kernel. */
extern const struct rdma_counter_holder_ops rdma_job_holder_ops;

/* With the lock held. */
bool rdma_share_write_off(struct rdma_side_set *side);
bool rdma_share_is_used_up(const struct rdma_account *account);
bool rdma_share_would_help(const struct rdma_account *account, int error);
unsigned int rdma_shares_list_used_up(struct rdma_accounts *accounts, kuid_t only,
				      struct rdma_limited_user *users, unsigned int most);

#endif /* _RDMA_COUNTERS_SHARES_H_ */
