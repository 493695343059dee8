// SPDX-License-Identifier: GPL-2.0
/*
 * A sleeping lock for each QP, which guards qp->counter across the firmware
 * commands of a bind. struct ib_qp is frozen and has no room for one, so the
 * claims that are held just now are listed here. Taking one allocates nothing.
 */
#include <linux/hash.h>
#include <linux/kcsan-checks.h>
#include <linux/lockdep.h>
#include <linux/sched.h>
#include <linux/wait_bit.h>

#include "claim.h"

#define CLAIM_HASH_BITS 8

static struct hlist_bl_head claim_buckets[1 << CLAIM_HASH_BITS];

#ifdef CONFIG_LOCKDEP
static struct lockdep_map claim_map = STATIC_LOCKDEP_MAP_INIT("rdma_qp_claim", &claim_map);
#endif

static struct hlist_bl_head *claim_bucket(const struct rdma_qp_claim *claim)
{
	return &claim_buckets[hash_ptr(claim->qp, CLAIM_HASH_BITS)];
}

/*
 * The list's helpers store plainly to the word that holds the lock, which a waiter tests and
 * sets meanwhile. That is safe, as the waiter changes nothing while the bit is set.
 */
static __always_inline void claim_lock(struct hlist_bl_head *bucket)
{
	hlist_bl_lock(bucket);
	kcsan_nestable_atomic_begin();
}

static __always_inline void claim_unlock(struct hlist_bl_head *bucket)
{
	hlist_bl_unlock(bucket);
	kcsan_nestable_atomic_end();
}

static bool claim_try(struct rdma_qp_claim *claim)
{
	struct hlist_bl_head *bucket = claim_bucket(claim);
	struct rdma_qp_claim *other;
	struct hlist_bl_node *node;

	claim_lock(bucket);
	hlist_bl_for_each_entry(other, node, bucket, node) {
		if (other->qp == claim->qp) {
			other->is_contended = true;
			break;
		}
	}
	if (!node)
		hlist_bl_add_head(&claim->node, bucket);
	claim_unlock(bucket);
	return !node;
}

static void claim_init(struct rdma_qp_claim *claim, struct ib_qp *qp)
{
	claim->qp = qp;
	claim->is_contended = false;
	lock_map_acquire(&claim_map);
}

/* A task holds one claim at a time. */
void rdma_qp_claim(struct rdma_qp_claim *claim, struct ib_qp *qp)
{
	claim_init(claim, qp);
	wait_var_event(qp, claim_try(claim));
}

/* Return: false if another holds it, and the caller has been killed. */
bool rdma_qp_claim_killable(struct rdma_qp_claim *claim, struct ib_qp *qp)
{
	claim_init(claim, qp);
	if (!wait_var_event_killable(qp, claim_try(claim)))
		return true;

	lock_map_release(&claim_map);
	return false;
}

void rdma_qp_unclaim(struct rdma_qp_claim *claim)
{
	struct hlist_bl_head *bucket = claim_bucket(claim);

	lock_map_release(&claim_map);
	claim_lock(bucket);
	hlist_bl_del(&claim->node);
	claim_unlock(bucket);

	/* A waiter tries again once it is queued, so the bucket's lock orders this. */
	if (claim->is_contended)
		wake_up_var(claim->qp);
}

void rdma_qp_assert_claimed(void)
{
#ifdef CONFIG_LOCKDEP
	lockdep_assert(lock_is_held(&claim_map));
#endif
}
