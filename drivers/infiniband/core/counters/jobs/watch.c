// SPDX-License-Identifier: GPL-2.0
/*
 * Finding out how a QP fares, and telling its account if it has failed.
 *
 * Running out of retries raises no event that the kernel sees. A provider that runs
 * the QP itself tells us. Any other is asked once, just before the program flushes,
 * resets or destroys the QP, since afterwards the error state means nothing.
 */
#include <linux/processor.h>	/* for the next */
#include <linux/bit_spinlock.h>
#include <linux/completion.h>
#include <linux/slab.h>

#include "../binding/claim.h"
#include "../binding/owner.h"
#include "../binding/walk.h"
#include "watch.h"

/* A command cannot be interrupted, so a worker sends it, and goes on if the reader is killed. */
struct watch_query {
	struct work_struct work;
	struct completion done;
	refcount_t refs;	/* the reader's and the worker's */
	struct rdma_counter_port *port;
	struct ib_qp *qp;
	struct rdma_counter_progress progress;
};

static bool watch_is_unreported(const struct rdma_counter_connection *connection)
{
	return connection && test_bit(RDMA_CONNECTION_FAILED, &connection->flags) &&
	       !test_bit(RDMA_CONNECTION_REPORTED, &connection->flags) &&
	       READ_ONCE(connection->account);
}

/* It needs no claim. If memory is short, the peer is not told from the rest. */
static void watch_report(struct ib_qp *qp, struct rdma_counter_port *port,
			 struct rdma_counter_connection *connection)
{
	struct rdma_failed_peer *peers __free(kfree) = NULL;
	struct rdma_account *account;

	if (!watch_is_unreported(connection))
		return;

	CLASS(rdma_qp_charge, charge)(qp);
	peers = kcalloc(RDMA_COUNTERS_MAX_FAILED_PEERS, sizeof(*peers), GFP_KERNEL_ACCOUNT);

	guard(spinlock)(&port->device->lock);

	account = connection->account;
	bit_spin_lock(RDMA_CONNECTION_LOCK, &connection->flags);
	if (watch_is_unreported(connection) &&
	    !test_and_set_bit(RDMA_CONNECTION_REPORTED, &connection->flags)) {
		if (!account->failures.peers)
			swap(account->failures.peers, peers);
		if (rdma_failures_add(&account->failures, &connection->peer,
				      READ_ONCE(connection->failed_at),
				      READ_ONCE(connection->cause)))
			account->accounts->past.changes++;
	}
	bit_spin_unlock(RDMA_CONNECTION_LOCK, &connection->flags);
}

/* Those that a provider or an event has told us of. */
void rdma_watch_report_failures(struct rdma_accounts *accounts)
{
	struct rdma_counter_port *port = accounts->port;
	struct ib_qp *qp;
	u64 place;

	/* Each time, since a program that has failed may close its connection manager first. */
	rdma_connections_learn_iwarp_peers(port, NULL);
	if (!atomic_xchg(&accounts->has_failures, false))
		return;

	for (place = 0; (qp = rdma_counter_get_next_qp(port->device, &place)); place++) {
		watch_report(qp, port, rdma_qp_connection(port->device, qp));
		rdma_restrack_put(&qp->res);
		cond_resched();
	}
}

/* Takes no lock. Return: whether rdma_qp_check_before_teardown() is needed. */
bool rdma_connection_may_have_failed(struct rdma_counter_connection *connection)
{
	if (!connection || !test_bit(RDMA_CONNECTION_WATCHED, &connection->flags))
		return watch_is_unreported(connection);
	if (READ_ONCE(connection->account))
		return true;

	clear_bit(RDMA_CONNECTION_WATCHED, &connection->flags);
	return false;
}

/* A reading of the error fields of its set can spare the question. */
static void watch_ask(struct ib_qp *qp, struct rdma_counter_hw_port *hw,
		      struct rdma_counter_connection *connection)
{
	struct rdma_side_set *side = connection->side;
	struct rdma_counter *set = side ? rdma_counter_set_handle(side->set) : qp->counter;
	enum ib_wc_status cause = IB_WC_SUCCESS;
	int ret;

	if (!hw->ops->has_failed || !test_bit(RDMA_CONNECTION_WATCHED, &connection->flags) ||
	    test_bit(RDMA_CONNECTION_FAILED, &connection->flags) ||
	    (set && hw->ops->counts_failure && hw->ops->counts_failure(qp) &&
	     rdma_counter_set_is_free_of_errors(set)))
		return;

	ret = hw->ops->has_failed(qp, &cause);
	if (ret > 0)
		rdma_connection_fail(connection, cause);
	if (ret >= 0)
		return;

	/* Its failure may now be missing from the account. */
	atomic64_inc(&hw->query_failures);
	guard(spinlock)(connection->account->accounts->lock);
	rdma_account_note_uncounted(connection->account, RDMA_COUNTER_GAP_READ_FAILED, 1);
}

/* With a claim, unless the QP is being destroyed. */
void rdma_qp_check_before_teardown(struct ib_qp *qp, struct rdma_counter_connection *connection)
{
	struct rdma_counter_port *port = connection->account ? connection->account->accounts->port :
							       NULL;

	if (port)
		watch_ask(qp, port->hw, connection);
	clear_bit(RDMA_CONNECTION_WATCHED, &connection->flags);

	if (port && watch_is_unreported(connection)) {
		/* If the worker learns it just now, it is only learnt twice. */
		if (!data_race(connection->peer.is_ip))
			rdma_connections_learn_iwarp_peers(port, qp);
		watch_report(qp, port, connection);
	}
}

static void watch_query_unref(struct watch_query *query)
{
	if (refcount_dec_and_test(&query->refs))
		kfree(query);
}

/* Where the driver cannot be asked about a failure, the error state need not be one. */
static void watch_run_query(struct work_struct *work)
{
	struct watch_query *query = container_of(work, struct watch_query, work);
	struct rdma_counter_hw_port *hw = query->port->hw;
	struct rdma_counter_connection *connection;
	struct ib_device *ibdev = hw->ibdev;
	struct rdma_qp_claim claim;

	rdma_qp_claim(&claim, query->qp);
	connection = rdma_qp_connection(query->port->device, query->qp);
	if (hw->ops->progress(query->qp, &query->progress)) {
		query->progress = RDMA_PROGRESS_UNKNOWN;
		atomic64_inc(&hw->query_failures);
	}
	if (connection && hw->ops->has_failed && query->progress.state == IB_QPS_ERR)
		rdma_connection_fail(connection, query->progress.cause);
	watch_report(query->qp, query->port, connection);
	rdma_qp_unclaim(&claim);

	rdma_restrack_put(&query->qp->res);
	ib_device_put(ibdev);
	complete(&query->done);
	watch_query_unref(query);
}

/**
 * rdma_qp_query_killable() - ask the firmware how far a QP has come
 * @qp: the caller has a reference on it and on its device, and no claim
 * @port: the QP's
 * @progress: preset; gets what the driver can tell
 *
 * Return: 0, -ENOMEM, or -EINTR if the caller has been killed
 */
int rdma_qp_query_killable(struct ib_qp *qp, struct rdma_counter_port *port,
			   struct rdma_counter_progress *progress)
{
	struct watch_query *query;
	int ret = -EINTR;

	if (!port->hw->ops->progress)
		return 0;

	query = kzalloc(sizeof(*query), GFP_KERNEL_ACCOUNT);
	if (!query)
		return -ENOMEM;

	INIT_WORK(&query->work, watch_run_query);
	init_completion(&query->done);
	refcount_set(&query->refs, 2);
	query->port = port;
	query->qp = qp;
	query->progress = *progress;
	WARN_ON_ONCE(!ib_device_try_get(qp->device));
	WARN_ON_ONCE(!rdma_restrack_get(&qp->res));
	queue_work(port->hw->device->wq, &query->work);

	if (!wait_for_completion_killable(&query->done)) {
		*progress = query->progress;
		ret = 0;
	}
	watch_query_unref(query);
	return ret;
}
