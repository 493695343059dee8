// SPDX-License-Identifier: GPL-2.0
/*
 * What a set is charged to, and what it tells its account. Each user has a share of the
 * sets and of the room for QPs, so that none can take the others' or the managers'. The
 * ports of a device draw on one budget, and so on the same shares. The jobs within one pod
 * or container count as one user's.
 *
 * Only a user who holds a set is listed, so the hardware keeps the list short.
 */
#include <linux/slab.h>

#include "../sets/totals.h"
#include "device.h"
#include "shares.h"

struct rdma_share {
	struct list_head node;
	struct rdma_job_payer payer;
	unsigned int sets;
	unsigned int owed;	/* these count only against further side sets */
	unsigned int room;
};

struct shares_limits {
	unsigned int one_user;
	unsigned int all_users;
};

static struct shares_limits shares_limits_of(const struct rdma_accounts *accounts,
					     unsigned int budget)
{
	if (!budget || accounts->user_share == RDMA_SHARE_UNLIMITED)
		return (struct shares_limits){ UINT_MAX, UINT_MAX };
	return (struct shares_limits){ mult_frac(budget, accounts->user_share, 1000) ?: 1,
				       budget / 2 ?: 1 };
}

static struct list_head *shares_list(const struct rdma_accounts *accounts)
{
	lockdep_assert_held(accounts->lock);
	return &accounts->port->device->jobs->shares;
}

/* Return: the share of the job's user, or NULL; or -EDQUOT if it can have no more. */
static struct rdma_share *shares_find_room(const struct rdma_account *account, bool for_side)
{
	unsigned int budget = rdma_counter_budget(account->accounts->port->hw);
	struct shares_limits limits = shares_limits_of(account->accounts, budget);
	struct rdma_share *share, *own = NULL;
	unsigned int all = 0;

	list_for_each_entry(share, shares_list(account->accounts), node) {
		all += share->sets;
		if (rdma_job_payer_eq(share->payer, account->job->payer))
			own = share;
	}
	return all >= limits.all_users ||
	       (own && own->sets + for_side * own->owed >= limits.one_user) ?
	       ERR_PTR(-EDQUOT) : own;
}

bool rdma_share_is_used_up(const struct rdma_account *account)
{
	return !rdma_job_is_managed(account->job) && IS_ERR(shares_find_room(account, false));
}

/* @account is NULL for the kernel. @error is why another job has got no set. */
bool rdma_share_would_help(const struct rdma_account *account, int error)
{
	return error == -ENOSPC || (account && rdma_share_is_used_up(account));
}

static struct rdma_accounts *shares_accounts_of(const struct rdma_counter_holder *holder)
{
	const struct rdma_account *account = holder->subject;

	return account ? account->accounts :
			 rdma_counter_find_port(holder->hw->ibdev, holder->hw->num)->accounts;
}

/* Any side set may turn out not to come back, so the reserve must cover them all. */
static bool shares_has_room_for_side(const struct rdma_accounts *accounts)
{
	struct rdma_counter_hw_port *hw = accounts->port->hw;
	struct rdma_counter_port *port;
	unsigned int sides = 0;
	u32 port_num = 0;

	while ((port = rdma_counter_next_port(accounts->port->device, &port_num)))
		sides += port->accounts ? port->accounts->num_sides : 0;
	return !hw->ops->reserve || sides < hw->ops->reserve(hw->ibdev);
}

static int shares_admit(struct rdma_counter_holder *holder)
{
	struct rdma_accounts *accounts = shares_accounts_of(holder);
	struct rdma_account *account = holder->subject;
	struct rdma_share *first __free(kfree) = NULL;
	struct rdma_share *share;

	if (account && !rdma_job_is_managed(account->job) && rdma_counter_budget(holder->hw)) {
		first = kzalloc(sizeof(*first), GFP_KERNEL_ACCOUNT);
		if (!first)
			return -ENOMEM;
	}

	guard(spinlock)(accounts->lock);

	if (holder->side && !shares_has_room_for_side(accounts))
		return -ENOSPC;
	if (first) {
		share = shares_find_room(account, holder->side);
		if (IS_ERR(share))
			return PTR_ERR(share);
		if (!share) {
			share = no_free_ptr(first);
			share->payer = account->job->payer;
			list_add_tail(&share->node, shares_list(accounts));
		}
		share->sets++;
		holder->share = share;
	}

	if (holder->side) {
		list_add_tail(&holder->side->node, &accounts->sides);
		accounts->num_sides++;
	}
	if (account) {
		account->refs++;
		account->num_sets++;
	}
	return 0;
}

static void shares_released(struct rdma_counter_holder *holder)
{
	struct rdma_accounts *accounts = shares_accounts_of(holder);
	struct rdma_account *account = holder->subject;
	struct rdma_share *share = holder->share;

	guard(spinlock)(accounts->lock);

	if (share) {
		share->sets -= !holder->is_owed;
		share->owed -= holder->is_owed;
	}
	if (share && !share->sets && !share->owed) {
		list_del(&share->node);
		kfree(share);
	}
	atomic_sub(holder->is_owed, &holder->hw->device->sets_owed);
	if (holder->side) {
		list_del(&holder->side->node);
		accounts->num_sides--;
	}
	if (!account)
		return;

	if (account->gaps.had_set)
		rdma_gaps_follow_fields(&account->gaps, rdma_account_fields(account), holder->hw);
	account->num_sets--;
	rdma_account_unref(account);
}

/*
 * From now on it keeps no job from getting a set, however long it takes to go back: a QP that
 * has failed still names it, and a command may hang. Return: false if that was so already.
 */
bool rdma_share_write_off(struct rdma_side_set *side)
{
	struct rdma_counter_holder *holder = rdma_counter_set_holder(side->set);
	struct rdma_share *share = holder->share;

	lockdep_assert_held(side->accounts->lock);

	if (holder->is_owed)
		return false;

	holder->is_owed = true;
	if (share) {
		share->sets--;
		share->owed++;
	}
	atomic_inc(&holder->hw->device->sets_owed);
	atomic_inc_return(&holder->hw->device->sets_freed);
	return true;
}

static void shares_uncounted(struct rdma_counter_holder *holder, enum rdma_counter_gap gap,
			     bool of_any_qp)
{
	struct rdma_account *account = holder->subject;

	if (!account)
		return;

	guard(spinlock)(account->accounts->lock);
	rdma_account_note_uncounted(account, gap, of_any_qp && !holder->side ?
				    max(account->most_members, 1U) : 1);
}

static void shares_counted(struct rdma_counter_holder *holder, unsigned int flags)
{
	struct rdma_account *account = holder->subject;

	if (!account)
		return;

	guard(spinlock)(account->accounts->lock);
	if (flags & RDMA_COUNTER_READ_TRAFFIC)
		account->life.last_active = ktime_get_real_seconds();
	if ((flags & RDMA_COUNTER_READ_ERRORS) && !account->life.first_error)
		account->life.first_error = ktime_get_real_seconds();
}

static int shares_take_room(struct rdma_counter_holder *holder, unsigned int capacity)
{
	struct rdma_accounts *accounts = shares_accounts_of(holder);
	struct rdma_share *share, *own = holder->share;
	struct shares_limits limits;
	unsigned int all = 0;

	if (!own)
		return 0;

	guard(spinlock)(accounts->lock);

	limits = shares_limits_of(accounts, capacity);
	list_for_each_entry(share, shares_list(accounts), node)
		all += share->room;
	if (all >= limits.all_users || own->room >= limits.one_user)
		return -EDQUOT;

	own->room++;
	return 0;
}

static void shares_give_room(struct rdma_counter_holder *holder)
{
	struct rdma_share *own = holder->share;

	guard(spinlock)(shares_accounts_of(holder)->lock);
	if (own)
		own->room--;
}

const struct rdma_counter_holder_ops rdma_job_holder_ops = {
	.admit = shares_admit,
	.released = shares_released,
	.uncounted = shares_uncounted,
	.counted = shares_counted,
	.take_room = shares_take_room,
	.give_room = shares_give_room,
};

/**
 * rdma_shares_list_used_up() - who can have no more sets
 * @accounts: of any port of the device, whose share for a user is meant
 * @only: if valid, no other single user is listed, and no pod
 * @users: gets them, and last all users together if they are at their limit
 * @most: room in @users, at least 1
 *
 * Return: how many
 */
unsigned int rdma_shares_list_used_up(struct rdma_accounts *accounts, kuid_t only,
				      struct rdma_limited_user *users, unsigned int most)
{
	struct shares_limits limits =
		shares_limits_of(accounts, rdma_counter_budget(accounts->port->hw));
	unsigned int count = 0, all = 0;
	struct rdma_share *share;

	list_for_each_entry(share, shares_list(accounts), node) {
		all += share->sets;
		if (share->sets >= limits.one_user && count < most - 1 &&
		    (!uid_valid(only) || uid_eq(only, share->payer.uid)))
			users[count++] = (struct rdma_limited_user){ share->payer, share->sets };
	}
	if (all >= limits.all_users)
		users[count++] = (struct rdma_limited_user){ { .uid = INVALID_UID }, all };
	return count;
}
