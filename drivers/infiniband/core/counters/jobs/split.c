// SPDX-License-Identifier: GPL-2.0
/*
 * Totals by peer. A total may be split into parts, and while a part has QPs, they count in
 * a side set of their own. They stay members of their counter, and the side set adds to
 * that counter and to its account as well. So nothing else changes when a QP moves there
 * or back, and what no part has is simply the rest.
 *
 * A side set is borrowed: whoever needs it has its QPs moved back. The part stays. A set that
 * does not come back at once is written off, and jobs may have another in its place.
 */
#include <linux/sched.h>

#include "../binding/claim.h"
#include "../sets/totals.h"
#include "shares.h"

/* So long after a QP has refused to leave, it is asked again; and then ever less often. */
#define SPLIT_RETRY (3 * HZ)

static struct rdma_split *split_get(struct rdma_accounts *accounts, struct rdma_split **place)
{
	struct rdma_split *new __free(kfree) = NULL;

	scoped_guard(spinlock, accounts->lock)
		if (*place)
			return *place;

	new = kzalloc(sizeof(*new), GFP_KERNEL_ACCOUNT);
	if (!new)
		return NULL;
	mutex_init(&new->lock);

	guard(spinlock)(accounts->lock);
	if (!*place)
		*place = no_free_ptr(new);
	return *place;
}

static struct rdma_part *split_find_part(struct rdma_split *split,
					 const struct rdma_part_name *name)
{
	unsigned int i;

	for (i = 0; i < split->count; i++)
		if (!memcmp(&split->parts[i]->name, name, sizeof(*name)))
			return split->parts[i];
	return NULL;
}

/* Return: one that is pinned, or an error pointer. */
static struct rdma_side_set *split_open_side(struct rdma_accounts *accounts, struct rdma_part *part,
					     const struct rdma_counter_connection *connection)
{
	struct rdma_counter_set_params params = {
		.subtotal = connection->account ? connection->account->total : NULL,
		.part = part->total,
		.parent = connection->qp->counter,
		.owner_size = sizeof(struct rdma_side_set),
		.ops = &rdma_job_holder_ops,
		.subject = connection->account,
	};
	struct rdma_counter_set *set = rdma_counter_set_create(accounts->port->hw, &params);
	struct rdma_side_set *side;
	int ret;

	if (!set)
		return ERR_PTR(-ENOMEM);

	side = rdma_counter_set_owner(rdma_counter_set_handle(set));
	*side = (struct rdma_side_set){ accounts, connection->account, set, part };
	INIT_LIST_HEAD(&side->qps);
	rdma_counter_set_holder(set)->side = side;
	ret = rdma_counter_set_alloc_hardware(set, NULL);
	rdma_counter_set_unref(set);
	return ret ? ERR_PTR(ret) : side;
}

static void split_attach(struct rdma_side_set *side, struct rdma_counter_connection *connection)
{
	lockdep_assert_held(side->accounts->lock);

	list_add_tail(&connection->node, &side->qps);
	side->num_qps++;
	WRITE_ONCE(connection->side, side);
}

/* For a QP that has moved back or has been destroyed. This may be the set's final read. */
void rdma_qp_forget_split(struct rdma_counter_connection *connection)
{
	struct rdma_side_set *side = connection->side;

	if (!side)
		return;

	scoped_guard(spinlock, side->accounts->lock) {
		list_del(&connection->node);
		WRITE_ONCE(connection->side, NULL);
		if (--side->num_qps)
			return;
		side->part->side = NULL;
		rdma_share_write_off(side);
	}
	rdma_counter_unpin_set(rdma_counter_set_handle(side->set));
}

/* A part is made only with its first set, so that one which never gets any takes no place. */
static int split_enter(struct rdma_accounts *accounts, struct rdma_split *split,
		       const struct rdma_part_name *name,
		       struct rdma_counter_connection *connection)
{
	struct rdma_part *new __free(kfree) = NULL;
	struct rdma_side_set *side;
	struct rdma_part *part;

	guard(mutex)(&split->lock);

	part = split_find_part(split, name);
	scoped_guard(spinlock, accounts->lock) {
		side = part ? part->side : NULL;
		if (side && !side->recalls)
			split_attach(side, connection);
		if (side)
			return side->recalls ? -EBUSY : 0;
	}

	if (!part) {
		if (split->count == RDMA_COUNTERS_MAX_PARTS)
			return -E2BIG;
		new = kzalloc(struct_size(new, total, accounts->port->hw->layout.num_fields),
			      GFP_KERNEL_ACCOUNT);
		if (!new)
			return -ENOMEM;
		new->name = *name;
		part = new;
	}

	side = split_open_side(accounts, part, connection);
	if (IS_ERR(side))
		return PTR_ERR(side);

	guard(spinlock)(accounts->lock);
	if (new)
		split->parts[split->count++] = no_free_ptr(new);
	part->side = side;
	split_attach(side, connection);
	return 0;
}

/**
 * rdma_qp_split() - have a QP count in a part of its total
 * @qp: a member of a job or one of the kernel's, that counts in none
 * @connection: the QP's
 * @accounts: of a port whose provider can move QPs
 * @name: of the part
 *
 * Return: 0; -ENOSPC, -EDQUOT or -EBUSY if a set may do later; or another errno
 */
int rdma_qp_split(struct ib_qp *qp, struct rdma_counter_connection *connection,
		  struct rdma_accounts *accounts, const struct rdma_part_name *name)
{
	struct rdma_split *split = split_get(accounts, connection->account ?
					     &connection->account->split : &accounts->of_kernel);
	int ret;

	rdma_qp_assert_claimed();

	connection->qp = qp;
	ret = split ? split_enter(accounts, split, name, connection) : -ENOMEM;
	if (ret)
		return ret;

	ret = rdma_counter_set_move(accounts->port->hw, qp, qp->counter,
				    rdma_counter_set_handle(connection->side->set));
	if (ret) {
		WRITE_ONCE(connection->is_immovable, true);
		rdma_qp_forget_split(connection);
		return ret;
	}

	guard(spinlock)(accounts->lock);
	connection->side->part->was_used = true;
	return 0;
}

/* Move a QP back, if it counts in a part. If that fails, it stays. @connection may be NULL. */
int rdma_qp_unsplit(struct rdma_counter_connection *connection)
{
	struct rdma_side_set *side = connection ? connection->side : NULL;
	int ret;

	if (!side)
		return 0;

	ret = rdma_counter_set_move(side->accounts->port->hw, connection->qp,
				    rdma_counter_set_handle(side->set), connection->qp->counter);
	if (!ret)
		rdma_qp_forget_split(connection);
	return ret;
}

/**
 * rdma_splits_find_spare() - the oldest side set whose total has no errors
 * @accounts: the port's
 * @error: why a job has got no set, or 0 if a total by peer wants one. In the last resort,
 *	a job gets the oldest of the others.
 *
 * Return: one that has QPs and has not been recalled, or NULL
 */
struct rdma_side_set *rdma_splits_find_spare(struct rdma_accounts *accounts, int error)
{
	struct rdma_side_set *side, *with_errors = NULL;

	list_for_each_entry(side, &accounts->sides, node) {
		if (!side->num_qps || side->recalls ||
		    (error && !rdma_share_would_help(side->account, error)))
			continue;
		if (!rdma_counter_totals_have_errors(accounts->port->hw, side->account ?
						     side->account->total : side->part->total))
			return side;
		with_errors = with_errors ?: side;
	}
	return error ? with_errors : NULL;
}

/* For a job that has waited in vain. Return: whether one was on its way in or out. */
bool rdma_splits_write_off_stuck(struct rdma_accounts *accounts, int error)
{
	struct rdma_side_set *side;

	list_for_each_entry(side, &accounts->sides, node) {
		if ((side->recalls || !side->num_qps) &&
		    rdma_share_would_help(side->account, error) && rdma_share_write_off(side)) {
			/* One that is being allocated is asked back once it has its QP. */
			if (!side->recalls)
				side->recall_at = get_jiffies_64();
			return true;
		}
	}
	return false;
}

/* No more QPs join it. rdma_side_empty() must follow. */
void rdma_side_recall(struct rdma_side_set *side)
{
	lockdep_assert_held(side->accounts->lock);

	side->recalls++;
	side->recall_at = 0;
	rdma_counter_set_ref(side->set);
}

/* Return: a restrack reference to a QP of @side that is not being destroyed, or NULL. */
static struct ib_qp *split_get_qp(struct rdma_side_set *side)
{
	struct rdma_counter_connection *connection;

	guard(spinlock)(side->accounts->lock);

	list_for_each_entry(connection, &side->qps, node)
		if (rdma_restrack_get(&connection->qp->res))
			return connection->qp;
	return NULL;
}

void rdma_side_empty(void *recalled)
{
	struct rdma_side_set *side = recalled;
	struct rdma_qp_claim claim;
	struct ib_qp *qp;
	int ret = 0;

	while (!ret && (qp = split_get_qp(side))) {
		rdma_qp_claim(&claim, qp);
		ret = rdma_qp_unsplit(rdma_qp_connection(side->accounts->port->device, qp));
		rdma_qp_unclaim(&claim);
		rdma_restrack_put(&qp->res);
		cond_resched();
	}

	scoped_guard(spinlock, side->accounts->lock) {
		side->recall_at = get_jiffies_64() + ((u64)SPLIT_RETRY << (side->recalls - 1));
		rdma_share_write_off(side);
	}
	atomic_set(&side->accounts->wants_splits, true);
	rdma_counter_set_unref(side->set);
}

static struct rdma_side_set *split_recall_due(struct rdma_accounts *accounts)
{
	struct rdma_side_set *side;

	guard(spinlock)(accounts->lock);

	list_for_each_entry(side, &accounts->sides, node) {
		if (side->num_qps && side->recall_at &&
		    time_is_before_eq_jiffies64(side->recall_at)) {
			rdma_side_recall(side);
			return side;
		}
	}
	return NULL;
}

void rdma_splits_recall_again(struct rdma_accounts *accounts)
{
	struct rdma_side_set *side;

	while ((side = split_recall_due(accounts)))
		rdma_side_empty(side);
}
