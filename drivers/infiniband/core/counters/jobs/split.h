/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_SPLIT_H_
#define _RDMA_COUNTERS_SPLIT_H_

#include <linux/slab.h>

#include "connection.h"

/**
 * struct rdma_part_name - whose part of a total it is
 * @peer: none for a kernel's QP that is not connected
 * @module: empty for a user's QP; padded with zeroes
 */
struct rdma_part_name {
	struct rdma_counter_peer peer;
	char module[32];
};

/**
 * struct rdma_part_view - a part, at one instant
 * @name: lasts as long as its split
 * @num_qps: that count there now
 * @is_stale: the last query of its set has failed
 */
struct rdma_part_view {
	const struct rdma_part_name *name;
	unsigned int num_qps;
	bool is_stale;
};

/* What changes in this and the next two is guarded by the device's lock. */
struct rdma_part {
	struct rdma_part_name name;
	struct rdma_side_set *side;
	bool was_used;
	u64 total[];
};

struct rdma_split {
	struct mutex lock; /* adding a part, or giving one a set; see the lock order */
	unsigned int count;
	struct rdma_part *parts[RDMA_COUNTERS_MAX_PARTS];
};

/* It lives in its set's memory. */
struct rdma_side_set {
	struct rdma_accounts *accounts;
	struct rdma_account *account;	/* NULL for the kernel's QPs */
	struct rdma_counter_set *set;
	struct rdma_part *part;
	struct list_head node;
	struct list_head qps;
	unsigned int num_qps;
	unsigned int recalls;		/* how often it has been asked back */
	u64 recall_at;			/* in jiffies, if it is written off; or 0 */
};

/* It may be NULL. */
static inline void rdma_split_free(struct rdma_split *split)
{
	while (split && split->count)
		kfree(split->parts[--split->count]);
	kfree(split);
}

/* These need a claim on the QP, unless it is being destroyed. */
int rdma_qp_split(struct ib_qp *qp, struct rdma_counter_connection *connection,
		  struct rdma_accounts *accounts, const struct rdma_part_name *name);
int rdma_qp_unsplit(struct rdma_counter_connection *connection);
void rdma_qp_forget_split(struct rdma_counter_connection *connection);

/* With the lock held. */
struct rdma_side_set *rdma_splits_find_spare(struct rdma_accounts *accounts, int error);
bool rdma_splits_write_off_stuck(struct rdma_accounts *accounts, int error);
void rdma_side_recall(struct rdma_side_set *side);

/* With no claim. */
void rdma_side_empty(void *recalled);
void rdma_splits_recall_again(struct rdma_accounts *accounts);

#endif /* _RDMA_COUNTERS_SPLIT_H_ */
