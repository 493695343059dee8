// SPDX-License-Identifier: GPL-2.0
/*
 * Which QPs count in a part of their total: a job's by peer, and the kernel's by module
 * and peer. One gets a side set as it connects, if any is free. Otherwise it waits, and
 * once its job has errors, it takes one from a job that has none.
 */
#include "../binding/claim.h"
#include "../binding/owner.h"
#include "../binding/walk.h"
#include "../sets/totals.h"
#include "member.h"
#include "splitter.h"

struct splitter_round {
	struct rdma_accounts *accounts;
	bool is_full;		/* the device has said so */
	bool is_for_errors;	/* QPs of jobs that have none are passed over */
	bool errors_wait;	/* a QP of a job that has some has found no set */
};

static bool splitter_is_on(struct rdma_accounts *accounts)
{
	return accounts && READ_ONCE(accounts->splits_are_on) && accounts->port->hw->ops->move;
}

/*
 * rdma_cm makes the QP, but the protection domain is its user's. An XRC target is listed
 * as the kernel's, although any program can make one.
 */
static bool splitter_name_kernel_user(const struct ib_qp *qp, struct rdma_part_name *name)
{
	const char *module = qp->pd ? qp->pd->res.kern_name : NULL;

	strscpy_pad(name->module, module ?: qp->res.kern_name ?: "", sizeof(name->module));
	return qp->qp_type != IB_QPT_SMI && qp->qp_type != IB_QPT_XRC_TGT &&
	       qp->qp_type < IB_QPT_DRIVER && !qp->counter;
}

/* With a claim. Return: whether the QP has been split just now. */
static bool splitter_try(struct splitter_round *round, struct ib_qp *qp,
			 struct rdma_counter_peer peer)
{
	struct rdma_accounts *accounts = round->accounts;
	struct rdma_counter_connection *connection = rdma_qp_connection(accounts->port->device, qp);
	struct rdma_account *account = connection ? connection->account : NULL;
	struct rdma_part_name name = { peer };
	bool has_errors;
	int ret;

	if (!splitter_is_on(accounts) || !rdma_counter_port_is_by_job(accounts->port) ||
	    !connection || connection->side || READ_ONCE(connection->is_immovable) ||
	    !(rdma_is_kernel_res(&qp->res) ? splitter_name_kernel_user(qp, &name) :
	      rdma_peer_is_known(&peer) && account && account->accounts == accounts))
		return false;

	/* Only a job takes another's set, and never loses one that way: so the taking ends. */
	has_errors = account && rdma_counter_totals_have_errors(accounts->port->hw, account->total);
	if (round->is_full || (round->is_for_errors && !has_errors))
		ret = -ENOSPC;
	else if (account && connection->standing != RDMA_QP_MEMBER)
		ret = -EBUSY;
	else
		ret = rdma_qp_split(qp, connection, accounts, &name);

	if (ret == -ENOSPC && (has_errors || !round->is_for_errors)) {
		round->is_full = true;
		round->errors_wait |= has_errors;
	}
	if (rdma_counter_wants_set(ret) || ret == -EBUSY)
		atomic_set(&accounts->wants_splits, true);
	return !ret;
}

/* Ahead of the move to RTR, so that the part has the first packet. */
bool rdma_qp_split_as_it_connects(struct ib_qp *qp, const struct ib_qp_attr *attr, int attr_mask)
{
	struct rdma_counter_port *port = rdma_counter_find_port(qp->device, READ_ONCE(qp->port));
	struct splitter_round round = { rdma_port_accounts(port) };
	struct rdma_counter_peer peer;
	struct rdma_qp_claim claim;
	bool is_split;

	if (!splitter_is_on(round.accounts))
		return false;

	rdma_qp_read_peer(qp, attr, attr_mask, &peer);
	rdma_qp_claim(&claim, qp);
	is_split = splitter_try(&round, qp, peer);
	rdma_qp_unclaim(&claim);
	return is_split;
}

/* It is in RESET or INIT: the latter, in case a walk has split it as it was being reset. */
void rdma_qp_end_split(struct ib_qp *qp, struct rdma_counter_connection *connection)
{
	struct rdma_qp_claim claim;

	if (!READ_ONCE(connection->side))
		return;

	rdma_qp_claim(&claim, qp);
	rdma_qp_unsplit(connection);
	rdma_qp_unclaim(&claim);
}

static bool splitter_is_here(struct rdma_counter_port *port, struct ib_qp *qp)
{
	return READ_ONCE(qp->port) == port->hw->num;
}

static bool splitter_may_wait(struct rdma_counter_port *port, struct ib_qp *qp)
{
	struct rdma_counter_connection *connection = rdma_qp_connection(port->device, qp);

	return splitter_is_here(port, qp) && connection && !READ_ONCE(connection->side);
}

static void splitter_split_running(void *data, struct ib_qp *qp)
{
	CLASS(rdma_qp_charge, charge)(qp);
	struct splitter_round *round = data;
	struct rdma_connection_view view = rdma_qp_connection_view(qp, round->accounts->port);

	if (view.progress.state == IB_QPS_RTR || view.progress.state == IB_QPS_RTS)
		splitter_try(round, qp, view.peer);
}

/* Return: whether a job without errors had a side set to give back. */
static bool splitter_take_spare(struct rdma_accounts *accounts)
{
	struct rdma_side_set *side;

	scoped_guard(spinlock, accounts->lock) {
		side = rdma_splits_find_spare(accounts, 0);
		if (!side)
			return false;
		rdma_side_recall(side);
	}
	rdma_side_empty(side);
	return true;
}

/* Split the running QPs that are not, as far as there are sets. */
void rdma_counter_split_waiting(struct rdma_accounts *accounts)
{
	struct rdma_counter_port *port = accounts->port;
	struct splitter_round round;

	if (!atomic_xchg(&accounts->wants_splits, false) || !splitter_is_on(accounts))
		return;

	do {
		round = (struct splitter_round){ accounts, .is_for_errors = true };
		rdma_counter_walk_qps(port, splitter_may_wait, splitter_split_running, &round);
	} while (round.errors_wait && splitter_take_spare(accounts));

	round.is_for_errors = false;
	if (!round.is_full)
		rdma_counter_walk_qps(port, splitter_may_wait, splitter_split_running, &round);
}

static void splitter_unsplit(void *kept, struct ib_qp *qp)
{
	struct rdma_counter_connection *connection =
		rdma_qp_connection(rdma_counter_find_device(qp->device), qp);

	if (connection && connection->side)
		rdma_counter_keep_set(kept, rdma_counter_set_handle(connection->side->set));
	rdma_qp_unsplit(connection);
}

static void splitter_unsplit_all(struct rdma_counter_port *port)
{
	struct xarray kept;

	xa_init_flags(&kept, XA_FLAGS_ALLOC);
	rdma_counter_walk_qps(port, splitter_is_here, splitter_unsplit, &kept);
	rdma_counter_release_kept(&kept);
}

/* The parts keep their totals. */
void rdma_counter_switch_splits(struct rdma_accounts *accounts, bool is_on)
{
	bool was_on = splitter_is_on(accounts);

	scoped_guard(spinlock, accounts->lock)
		WRITE_ONCE(accounts->splits_are_on, is_on);
	atomic_set(&accounts->wants_splits, is_on);
	if (is_on)
		rdma_counter_split_waiting(accounts);
	else if (was_on)
		splitter_unsplit_all(accounts->port);
}

/* For the unattributed row, while that is split. */
void rdma_counter_count_kernel_qps(struct rdma_accounts *accounts)
{
	struct rdma_counter_port *port = accounts->port;
	unsigned int count = 0;
	struct ib_qp *qp;
	u64 place;

	for (place = 0; READ_ONCE(accounts->splits_are_on) &&
	     (qp = rdma_counter_get_next_qp(port->device, &place)); place++) {
		count += rdma_is_kernel_res(&qp->res) && splitter_is_here(port, qp);
		rdma_restrack_put(&qp->res);
		cond_resched();
	}

	guard(spinlock)(accounts->lock);
	accounts->num_kernel_qps = count;
}
