// SPDX-License-Identifier: GPL-2.0
/*
 * Who gets a set. A QP asks as it moves to INIT. If the device or the user's share has none,
 * one is taken back: from a job that has no QP, or else from a total by peer.
 *
 * That never fails the verb. A QP that gets none counts in the default set, and waits. Each
 * second, a round serves those that wait: the managers' jobs first, and each kind in the
 * order in which they came. Only what is left after that goes to totals by peer.
 */
#include "../binding/claim.h"
#include "../binding/mode.h"
#include "../binding/owner.h"
#include "allocator.h"
#include "errands.h"
#include "member.h"
#include "shares.h"
#include "splitter.h"

/* The most that a QP waits for sets that others are giving back. */
#define ALLOCATOR_PATIENCE (5 * HZ)

/* An application may free a set without a word, but firmware logs each refusal. */
#define ALLOCATOR_BACKOFF (3 * HZ)

/* A job's round ends after so many refusals. The pause doubles, up to half a minute. */
#define ALLOCATOR_MOST_REFUSALS 8
#define ALLOCATOR_MOST_DOUBLINGS 5

/* What is left to try in a round. */
struct allocator_round {
	struct rdma_accounts *accounts;
	bool may_ask;		/* the device may have a set */
	bool may_free_share;	/* a job with no QP may hold a share that another needs */
};

static void allocator_let_go(void *counter)
{
	rdma_counter_let_go(counter);
}

/* Return: whether a live account's set is now on its way back. A QP that comes may yet keep it. */
bool rdma_allocator_release_if_idle(struct rdma_account *account)
{
	if (list_empty(&account->live.idle_node) ||
	    !rdma_errand_start(account->accounts->port->device->jobs, allocator_let_go,
			       account->counter, true))
		return false;

	list_del_init(&account->live.idle_node);
	account->counter = NULL;
	return true;
}

/* With accounting off. The worker releases a set that still has a QP, after its last. */
void rdma_allocator_release_all(struct rdma_accounts *accounts)
{
	struct rdma_qp_counter *counter;
	struct rdma_account *account;

	spin_lock(accounts->lock);
	list_for_each_entry(account, &accounts->live, live.node) {
		if (list_empty(&account->live.idle_node))
			continue;

		counter = no_free_ptr(account->counter);
		list_del_init(&account->live.idle_node);
		account->refs++;
		spin_unlock(accounts->lock);
		rdma_counter_let_go(counter);
		cond_resched();
		spin_lock(accounts->lock);
		rdma_account_unref(account);
	}
	spin_unlock(accounts->lock);
}

/* While every set has a QP, this costs one glance. Return: whether a release has begun. */
static bool allocator_take_back(struct rdma_accounts *accounts, int error)
{
	struct rdma_account *account;
	struct rdma_side_set *side;

	list_for_each_entry(account, &accounts->idle, live.idle_node)
		if (!rdma_account_is_populated(account))
			return rdma_allocator_release_if_idle(account);

	/* UCX remembers a set's id, and a stock driver lets it use that when it is stale. */
	list_for_each_entry(account, &accounts->idle, live.idle_node)
		if (!accounts->port->hw->adapted && rdma_share_would_help(account, error))
			return rdma_allocator_release_if_idle(account);

	side = rdma_splits_find_spare(accounts, error);
	if (!side || !rdma_errand_start(accounts->port->device->jobs, rdma_side_empty, side, true))
		return false;

	rdma_side_recall(side);
	return true;
}

/* Return: whether @take has succeeded on one of them. */
static bool allocator_try_ports(struct rdma_counter_device *device,
				bool (*take)(struct rdma_accounts *accounts, int error), int error)
{
	struct rdma_counter_port *port;
	u32 port_num = 0;

	guard(spinlock)(&device->lock);

	while ((port = rdma_counter_next_port(device, &port_num)))
		if (port->accounts && take(port->accounts, error))
			return true;
	return false;
}

/* Return: whether a set has come free since the device's count was @sets_freed. */
static bool allocator_make_room(struct rdma_counter_port *port, int error, int sets_freed,
				unsigned long deadline)
{
	atomic_t *freed = &port->hw->device->sets_freed;
	bool has_taken = true;

	while (atomic_read(freed) == sets_freed && has_taken && time_before(jiffies, deadline)) {
		has_taken = allocator_try_ports(port->device, allocator_take_back, error);
		if (rdma_errands_await_releases(port->device->jobs, freed, sets_freed))
			break;
		if (atomic_read(freed) == sets_freed)
			allocator_try_ports(port->device, rdma_splits_write_off_stuck, error);
	}
	return atomic_read(freed) != sets_freed && time_before(jiffies, deadline);
}

static bool allocator_has_waiting_qps(struct rdma_account *account)
{
	guard(spinlock)(account->accounts->lock);
	return account->stage == RDMA_ACCOUNT_LIVE && !list_empty(&account->live.waiting_qps);
}

/**
 * rdma_qp_place() - bind a QP, and give it to its job, as far as the port's mode asks for that
 * @qp: any tracked QP, with a claim on it
 * @port: NULL if it has no statistics and no accounts
 * @may_run: the QP is not on its way to INIT
 *
 * Return: &enum rdma_placed
 */
enum rdma_placed rdma_qp_place(struct ib_qp *qp, struct rdma_counter_port *port, bool may_run)
{
	unsigned long deadline = jiffies + ALLOCATOR_PATIENCE;
	struct rdma_account *account = NULL;
	int ret, sets_freed;
	bool by_job;

	if (!port || qp->counter || rdma_is_kernel_res(&qp->res) ||
	    (!port->hw->layout.bindable && rdma_qp_standing(qp) == RDMA_QP_MEMBER))
		return RDMA_PLACED_NOT_WANTED;

	/* If other QPs of the job wait already, this one has no need to. */
	do {
		sets_freed = atomic_read_acquire(&port->hw->device->sets_freed);
		by_job = rdma_counter_port_is_by_job(port);
		if (by_job && !account)
			account = rdma_account_of_creator(port->accounts, qp->res.task);
		ret = !by_job ? rdma_qp_join_auto(qp, port) :
		      account ? rdma_qp_join_job(qp, account, may_run) : -ENOMEM;
	} while (ret == RDMA_COUNTER_CHOOSE_AGAIN ||
		 (rdma_counter_wants_set(ret) && !(account && allocator_has_waiting_qps(account)) &&
		  allocator_make_room(port, ret, sets_freed, deadline)));

	if (ret < 0 && by_job && account) {
		rdma_counter_count_miss(port->hw, qp, ret);
		rdma_qp_miss_job(qp, account, ret);
	} else if (ret < 0) {
		rdma_qp_note_miss(qp, port, ret);
	}
	if (account)
		rdma_account_put(account);
	return ret < 0 ? RDMA_PLACED_MISSED : ret ? RDMA_PLACED_NOT_WANTED : RDMA_PLACED_JOINED;
}

/* It has been counted as a miss, and is not again. Return: 0 if it waits no more, or an errno. */
static int allocator_adopt_qp(struct rdma_account *account, struct ib_qp *qp)
{
	CLASS(rdma_qp_charge, charge)(qp);
	struct rdma_counter_port *port = account->accounts->port;
	struct rdma_counter_connection *connection = rdma_qp_connection(port->device, qp);
	int ret;

	if (connection->account != account || connection->standing != RDMA_QP_WAITING)
		return 0;

	if (!rdma_counter_port_is_by_job(port)) {
		rdma_qp_leave_job(connection, false);
		return 0;
	}

	/* While its move to INIT is under way, it has its old port, or none. */
	ret = (READ_ONCE(qp->port) ?: port->hw->num) != port->hw->num ? -EAGAIN :
	      (qp->counter ? rdma_qp_unbind(qp, NULL) : 0) ?: rdma_qp_join_job(qp, account, true);
	if (ret)
		rdma_qp_miss_job(qp, account, ret);
	return ret == -EOPNOTSUPP ? 0 : ret;
}

/* Return: a restrack reference to the QP that has waited longest, or NULL. */
static struct ib_qp *allocator_get_waiting_qp(struct rdma_account *account)
{
	struct rdma_counter_connection *connection;

	guard(spinlock)(account->accounts->lock);

	account->accounts->rounds.news = get_jiffies_64();
	list_for_each_entry(connection, &account->live.waiting_qps, node)
		if (rdma_restrack_get(&connection->qp->res))
			return connection->qp;
	return NULL;
}

/* A QP that is refused goes last. Return: 0, or why one has failed. */
static int allocator_adopt(struct rdma_account *account)
{
	struct ib_qp *qp, *first_refused = NULL;
	unsigned int refusals = 0;
	struct rdma_qp_claim claim;
	int ret, error = 0;

	while (!rdma_counter_wants_set(error) && refusals < ALLOCATOR_MOST_REFUSALS &&
	       (qp = allocator_get_waiting_qp(account))) {
		if (qp == first_refused) {
			rdma_restrack_put(&qp->res);
			break;
		}

		rdma_qp_claim(&claim, qp);
		ret = allocator_adopt_qp(account, qp);
		rdma_qp_unclaim(&claim);
		rdma_restrack_put(&qp->res);

		error = ret ?: error;
		if (ret && !refusals++)
			first_refused = qp;
		cond_resched();
	}
	return error;
}

static bool allocator_make_room_now(struct rdma_counter_port *port, int error)
{
	return allocator_make_room(port, error, atomic_read_acquire(&port->hw->device->sets_freed),
				   jiffies + ALLOCATOR_PATIENCE);
}

/* Return: 0 if the job has a set or its user may have another, or else -EDQUOT. */
static int allocator_check_share(struct rdma_account *account, bool *has_set)
{
	guard(spinlock)(account->accounts->lock);
	*has_set = account->counter;
	return !*has_set && rdma_share_is_used_up(account) ? -EDQUOT : 0;
}

static int allocator_serve(struct allocator_round *round, struct rdma_account *account)
{
	struct rdma_counter_port *port = round->accounts->port;
	bool has_set;
	int ret;

	for (;;) {
		ret = allocator_check_share(account, &has_set);
		if (!has_set && !round->may_ask)
			return -ENOSPC;

		ret = ret ?: allocator_adopt(account);
		if (ret == -EDQUOT && round->may_free_share)
			round->may_free_share = allocator_make_room_now(port, ret);
		else if (ret == -ENOSPC && round->may_ask)
			round->may_ask = allocator_make_room_now(port, ret);
		else
			return ret;
	}
}

/* An account that is being served keeps its place, and other rounds pass it over. */
static void allocator_serve_all(struct allocator_round *round, bool managed)
{
	struct rdma_accounts *accounts = round->accounts;
	struct rdma_account *account, *next;
	int ret;

	spin_lock(accounts->lock);
	list_for_each_entry_safe(account, next, &accounts->waiting, live.waiting_node) {
		if (!account->is_served && list_empty(&account->live.waiting_qps))
			list_del_init(&account->live.waiting_node);
		if (account->is_served || list_empty(&account->live.waiting_qps) ||
		    rdma_job_is_managed(account->job) != managed ||
		    time_is_after_jiffies64(account->live.retry_at))
			continue;

		account->is_served = true;
		account->refs++;
		spin_unlock(accounts->lock);
		ret = allocator_serve(round, account);
		cond_resched();
		spin_lock(accounts->lock);

		if (!ret)
			account->refusals = 0;
		if (ret && !rdma_counter_wants_set(ret)) {
			account->live.retry_at = get_jiffies_64() + (HZ << account->refusals) - HZ;
			account->refusals += account->refusals < ALLOCATOR_MOST_DOUBLINGS;
		}
		list_safe_reset_next(account, next, live.waiting_node);
		account->is_served = false;
		rdma_account_unref(account);
	}
	spin_unlock(accounts->lock);
}

static void allocator_run_round(void *data)
{
	struct rdma_accounts *accounts = data;
	int sets_freed = atomic_read_acquire(&accounts->port->hw->device->sets_freed);
	struct allocator_round round = { accounts, .may_free_share = true };
	bool asks, splits;

	spin_lock(accounts->lock);
	accounts->rounds.is_queued = false;
	asks = sets_freed != accounts->rounds.sets_freed ||
	       time_is_before_eq_jiffies64(accounts->rounds.ask_at);
	/* A split would only meet the QP that another round is stuck on. */
	splits = accounts->rounds.count == 1 &&
		 time_is_before_eq_jiffies64(accounts->rounds.split_at);
	spin_unlock(accounts->lock);

	round.may_ask = asks;
	allocator_serve_all(&round, true);
	allocator_serve_all(&round, false);
	if (splits)
		rdma_splits_recall_again(accounts);
	if (splits && round.may_ask)
		rdma_counter_split_waiting(accounts);

	guard(spinlock)(accounts->lock);

	if (asks) {
		accounts->rounds.ask_at = round.may_ask ? 0 : get_jiffies_64() + ALLOCATOR_BACKOFF;
		accounts->rounds.sets_freed = sets_freed;
	}
	if (splits && round.may_ask)
		accounts->rounds.split_at = get_jiffies_64() + ALLOCATOR_BACKOFF;
	accounts->rounds.count--;
}

/* Start a round if anyone waits. One that hangs on a job's command is joined by another. */
void rdma_allocator_serve_waiting(struct rdma_accounts *accounts)
{
	struct rdma_counter_port *port = accounts->port;

	guard(spinlock)(accounts->lock);

	if (list_empty(&accounts->waiting) && !atomic_read(&port->hw->device->sets_owed) &&
	    !(accounts->splits_are_on && atomic_read(&accounts->wants_splits)))
		return;
	if (accounts->rounds.is_queued ||
	    get_jiffies_64() - accounts->rounds.news <
	    (accounts->rounds.count ? RDMA_COUNTER_PATIENCE : HZ / 2))
		return;

	accounts->rounds.news = get_jiffies_64();
	accounts->rounds.is_queued = rdma_errand_start(port->device->jobs, allocator_run_round,
						       accounts, false);
	accounts->rounds.count += accounts->rounds.is_queued;
}
