// SPDX-License-Identifier: GPL-2.0
/*
 * Switching accounting on and off, on a port that may be busy. The mode changes first, so
 * new QPs need no help. A bind by the old mode may be under way; the walk over the running
 * QPs waits for that, since it claims each. An operator who is killed meanwhile leaves that
 * QP as it is, and moves the others.
 */
#include "../binding/claim.h"
#include "../binding/mode.h"
#include "../binding/owner.h"
#include "../binding/walk.h"
#include "../sets/sweep.h"
#include "accounting.h"
#include "allocator.h"
#include "errands.h"
#include "member.h"
#include "splitter.h"
#include "worker.h"

struct accounting_walk {
	struct rdma_counter_port *port;
	struct rdma_counter_moves *moves;
	struct xarray kept;
};

/* Only a failure counts here; the next walk reports on the other QPs. */
static void accounting_unbind_other(void *data, struct ib_qp *qp)
{
	CLASS(rdma_qp_charge, charge)(qp);
	struct rdma_counter *handle = qp->counter;
	struct accounting_walk *walk = data;
	int ret;

	if (!handle || handle->port != walk->port->hw->num || rdma_qp_counter_of(qp)->config.by_job)
		return;

	rdma_counter_keep_set(&walk->kept, handle);
	ret = rdma_qp_unbind(qp, NULL);
	if (ret) {
		rdma_qp_note_miss(qp, walk->port, ret);
		walk->moves->not_moved++;
	}
}

static void accounting_place(void *data, struct ib_qp *qp)
{
	CLASS(rdma_qp_charge, charge)(qp);
	struct accounting_walk *walk = data;
	enum rdma_placed placed;

	if (READ_ONCE(qp->port) != walk->port->hw->num || qp->counter)
		return;

	/* One that waits keeps its account, wherever its process is by now. */
	placed = rdma_qp_standing(qp) == RDMA_QP_WAITING ? RDMA_PLACED_MISSED :
		 rdma_qp_place(qp, walk->port, true);
	walk->moves->moved += placed == RDMA_PLACED_JOINED;
	walk->moves->not_moved += placed == RDMA_PLACED_MISSED;
}

/* In two walks, so that all of the old mode's sets are free for the new. */
static void accounting_adopt_qps(struct rdma_counter_port *port, struct rdma_counter_moves *moves)
{
	struct accounting_walk walk = { port, moves };

	xa_init_flags(&walk.kept, XA_FLAGS_ALLOC);
	rdma_counter_walk_qps(port, NULL, accounting_unbind_other, &walk);
	rdma_counter_release_kept(&walk.kept);
	rdma_counter_walk_qps(port, NULL, accounting_place, &walk);
}

/* What an enable does, for a QP that walks could not find until just now. */
void rdma_accounting_adopt_qp(struct ib_qp *qp)
{
	struct rdma_counter_moves moves = {};
	struct accounting_walk walk = { .moves = &moves };
	struct rdma_qp_claim claim;

	/* Pairs with rdma_counter_walk_qps(): that finds the QP, or we see the new mode. */
	smp_mb();
	xa_init_flags(&walk.kept, XA_FLAGS_ALLOC);

	rdma_qp_claim(&claim, qp);
	walk.port = rdma_counter_find_port(qp->device, READ_ONCE(qp->port));
	if (rdma_counter_port_is_by_job(walk.port)) {
		accounting_unbind_other(&walk, qp);
		rdma_counter_release_kept(&walk.kept);
		if (rdma_qp_standing(qp) == RDMA_QP_FREE)
			accounting_place(&walk, qp);
		atomic_set(&walk.port->accounts->wants_splits, true);
	}
	rdma_qp_unclaim(&claim);
}

static int accounting_take_over(struct rdma_accounts *accounts,
				const struct rdma_accounting_settings *settings,
				struct netlink_ext_ack *extack)
{
	struct rdma_counter_port *port = accounts->port;
	bool is_first = !port->accounts;

	guard(spinlock)(accounts->lock);

	if (atomic_read(&port->num_manual)) {
		NL_SET_ERR_MSG(extack, "The port has manual counters; unbind them first");
		return -EBUSY;
	}

	if (is_first || !settings->keep.patterns) {
		refcount_inc(&settings->patterns->refs);
		rdma_job_patterns_unref(accounts->patterns);
		accounts->patterns = settings->patterns;
		atomic64_set(&accounts->patterns_serial, settings->patterns->serial);
	}
	if (is_first || !settings->keep.user_share)
		accounts->user_share = settings->user_share;
	if (is_first || !settings->keep.retention)
		accounts->ended.retention = settings->retention;
	if (!settings->keep.is_private)
		WRITE_ONCE(accounts->is_private, settings->is_private);
	if (!settings->keep.splits)
		accounts->splits = settings->splits;
	accounts->past.on_since = accounts->past.on_since ?: rdma_boot_seconds(0);

	if (is_first) {
		/* Pairs with rdma_port_accounts(). */
		smp_store_release(&port->accounts, accounts);
	}
	rdma_counter_change_mode(port, &RDMA_CONFIG_BY_JOB);
	return 0;
}

/**
 * rdma_accounting_enable() - switch accounting on, or change its settings
 * @port: one that can have accounts
 * @settings: the caller keeps its reference
 * @ended: the same at every call
 * @moves: zeroed; gets what became of the running QPs
 * @extack: for the reason of a refusal
 *
 * Return: 0, -EBUSY if the port has manual counters, -ENOMEM, or -EINTR if killed
 */
int rdma_accounting_enable(struct rdma_counter_port *port,
			   const struct rdma_accounting_settings *settings,
			   rdma_account_ended_fn ended, struct rdma_counter_moves *moves,
			   struct netlink_ext_ack *extack)
{
	struct rdma_accounts *accounts;
	int ret;

	if (mutex_lock_killable(&port->hw->switch_lock))
		return -EINTR;

	accounts = port->accounts ?: rdma_accounts_create(port, ended);
	ret = accounts ? accounting_take_over(accounts, settings, extack) : -ENOMEM;
	if (!ret) {
		accounting_adopt_qps(port, moves);
		atomic_set(&accounts->has_failures, true);
		rdma_counter_switch_splits(accounts, accounts->splits);
		rdma_worker_await_pass(port, RDMA_WORKER_PASS);
	} else if (!port->accounts) {
		rdma_accounts_destroy(accounts);
	}
	mutex_unlock(&port->hw->switch_lock);
	return ret;
}
EXPORT_SYMBOL_IF_KUNIT(rdma_accounting_enable);

/* No new QP gets an account or a side set. Return: whether accounting was on. */
bool rdma_accounting_hand_back(struct rdma_accounts *accounts)
{
	bool was_on = rdma_counter_port_is_by_job(accounts->port);

	if (was_on) {
		guard(spinlock)(accounts->lock);
		rdma_counter_change_mode(accounts->port, &(struct rdma_counter_config){});
	}
	rdma_counter_switch_splits(accounts, false);
	return was_on;
}

/* The account's hold keeps the set, so that the final reads come after all the moves. */
static void accounting_dismiss(void *data, struct ib_qp *qp)
{
	struct accounting_walk *walk = data;
	struct rdma_counter_connection *connection = rdma_qp_connection(walk->port->device, qp);
	struct rdma_account *account = connection ? connection->account : NULL;

	if (!account || account->accounts != walk->port->accounts)
		return;

	if (connection->standing == RDMA_QP_MEMBER) {
		if (qp->counter && (rdma_qp_unsplit(connection) || rdma_qp_unbind(qp, NULL))) {
			walk->moves->not_moved++;
			return;
		}
		walk->moves->moved++;

		guard(spinlock)(account->accounts->lock);
		rdma_account_note_uncounted(account, RDMA_COUNTER_GAP_OTHER, 1);
	}
	rdma_qp_leave_job(connection, false);
}

/* The totals stay. A QP that cannot be moved goes on counting for its job. */
void rdma_accounting_disable(struct rdma_counter_port *port, struct rdma_counter_moves *moves)
{
	struct rdma_accounts *accounts = rdma_port_accounts(port);
	struct accounting_walk walk = { port, moves };
	bool was_on;

	if (!accounts || mutex_lock_killable(&port->hw->switch_lock))
		return;

	was_on = rdma_accounting_hand_back(accounts);
	rdma_counter_walk_qps(port, NULL, accounting_dismiss, &walk);
	rdma_allocator_release_all(accounts);

	/* Jobs that go on can make QPs that nobody sees. */
	scoped_guard(spinlock, accounts->lock) {
		accounts->times_off += was_on;
		accounts->past.on_since = 0;
	}
	rdma_worker_await_pass(port, RDMA_WORKER_PASS);
	mutex_unlock(&port->hw->switch_lock);
}
EXPORT_SYMBOL_IF_KUNIT(rdma_accounting_disable);

/* The caller gives the patterns back. */
void rdma_accounting_get_status(struct rdma_accounts *accounts,
				const struct rdma_counter_reader *reader,
				struct rdma_accounting_status *status)
{
	struct rdma_ended_user *most;
	kuid_t only;

	guard(spinlock)(accounts->lock);

	status->settings = (struct rdma_accounting_settings) {
		accounts->port->config.by_job ? accounts->patterns : NULL,
		accounts->ended.retention, accounts->user_share, accounts->is_private,
		accounts->splits_are_on
	};
	if (status->settings.patterns)
		refcount_inc(&accounts->patterns->refs);
	status->past = accounts->past;
	status->times_off = accounts->times_off;
	status->num_sides = accounts->num_sides;

	only = rdma_counter_reader_sees_all(reader, accounts->is_private) ? INVALID_UID :
									    reader->uid;
	status->num_limited = rdma_shares_list_used_up(accounts, only, status->limited,
						       ARRAY_SIZE(status->limited) - 1);
	most = rdma_ended_first_to_go(&accounts->ended);
	if (most && (!uid_valid(only) || uid_eq(only, most->payer.uid)))
		status->limited[status->num_limited++] =
			(struct rdma_limited_user){ .payer = most->payer, .ended = most->count };
}

/* Bring a port's accounts up to now. Return: 0, -ETIMEDOUT if a query hangs, or -EINTR. */
int rdma_accounting_refresh(struct rdma_counter_port *port)
{
	rdma_counter_count_kernel_qps(port->accounts);
	return rdma_worker_await_pass(port, RDMA_WORKER_MEMORY) ?:
	       rdma_counter_await_sweep_unless_stuck(port->hw, RDMA_COUNTER_SWEEP_PORT);
}
EXPORT_SYMBOL_IF_KUNIT(rdma_accounting_refresh);
