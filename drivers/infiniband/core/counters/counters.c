// SPDX-License-Identifier: GPL-2.0
/*
 * The front door: what the life of a device, and of a QP, means for counting.
 *
 * An unbound QP on a port that is not in auto mode takes no lock here. That races
 * with an operator who binds the QP, or who switches accounting on. So a
 * modify sets the QP's port and then looks at its counter and at the mode, while
 * they set one of those and then look at the port. One side always sees the other.
 */
#include "../hw_stats_adapter/adapter.h"
#include "binding/claim.h"
#include "binding/standins.h"
#include "counters.h"
#include "jobs/accounting.h"
#include "jobs/allocator.h"
#include "jobs/member.h"
#include "jobs/splitter.h"
#include "jobs/watch.h"
#include "sets/registry.h"

/* In &rdma_counter_undo.joined: the QP has joined its job, on a port that has no counters. */
#define COUNTERS_NO_SET U32_MAX

/* Before sysfs exists. rdma_counter_release() cleans up, also after failure. */
int rdma_counter_init(struct ib_device *dev)
{
	/* A provider takes any QP's counter for its own, also on a port that it leaves out. */
	const struct rdma_counter_ops *adapter =
		rdma_counter_has_provider(dev) ? &rdma_hw_stats_adapter :
						 rdma_hw_stats_adapter_for(dev);
	struct rdma_counter_device *device;
	int ret;

	ret = rdma_counter_registry_add(dev, adapter, rdma_hw_stats_adapter_free_port);
	if (ret)
		return ret;

	device = rdma_counter_device_add(dev);
	return device ? rdma_jobs_device_add(device) : -ENOMEM;
}

/* Once rdma_counter_stop() is sure to follow. */
void rdma_counter_start(struct ib_device *dev)
{
	rdma_jobs_device_start(rdma_counter_find_device(dev));
}

/* The driver's own QPs may still be bound, and are destroyed after this. */
void rdma_counter_stop(struct ib_device *dev)
{
	rdma_jobs_device_stop(rdma_counter_find_device(dev));
}

void rdma_counter_release(struct ib_device *dev)
{
	struct rdma_counter_device *device = rdma_counter_find_device(dev);

	if (device) {
		rdma_jobs_device_remove(device);
		rdma_counter_device_free(device);
	}
	rdma_counter_registry_remove(dev);
}

/* A QP that restrack does not list, by choice or by failure, cannot be bound. */
static bool counters_sets_port(struct ib_qp *qp, int attr_mask)
{
	return (attr_mask & IB_QP_PORT) && rdma_restrack_is_tracked(&qp->res) && qp->res.valid;
}

static bool counters_moves_to_init(const struct ib_qp_attr *attr, int attr_mask)
{
	return (attr_mask & IB_QP_STATE) && attr->qp_state == IB_QPS_INIT;
}

static struct rdma_counter_connection *counters_connection(struct ib_qp *qp)
{
	return rdma_qp_connection(rdma_counter_find_device(qp->device), qp);
}

/* Takes no lock. Return: whether it is bound, or has an account. */
static bool counters_is_placed(struct ib_qp *qp)
{
	struct rdma_counter_connection *connection;

	if (READ_ONCE(qp->counter))
		return true;
	connection = counters_connection(qp);
	return connection && READ_ONCE(connection->account);
}

static u32 counters_joined(struct ib_qp *qp)
{
	return rdma_qp_counter_id(qp) ?:
	       rdma_qp_standing(qp) == RDMA_QP_MEMBER ? COUNTERS_NO_SET : 0;
}

/* Return: whether the QP has left a counter or an account on another port than @port_num. */
static bool counters_leave_other_port(struct ib_qp *qp, struct rdma_counter_port *port,
				      u32 port_num)
{
	int ret;

	if ((rdma_qp_counting_port(qp) ?: port_num) == port_num)
		return false;

	ret = rdma_qp_dismiss(qp, NULL);
	if (ret && rdma_counter_port_is_auto(port))
		rdma_qp_note_miss(qp, port, ret);
	return !ret;
}

static struct rdma_counter_undo counters_enter_port(struct ib_qp *qp,
						    struct rdma_counter_port *port, u32 port_num)
{
	struct rdma_counter_undo undo = {};
	struct rdma_qp_claim claim;
	enum rdma_placed placed;

	rdma_qp_claim(&claim, qp);
	undo.left = counters_leave_other_port(qp, port, port_num);
	placed = rdma_qp_place(qp, port, false);
	undo.joined = placed == RDMA_PLACED_JOINED ? counters_joined(qp) : 0;
	undo.missed = placed == RDMA_PLACED_MISSED && rdma_counter_port_is_by_job(port);
	rdma_qp_unclaim(&claim);
	return undo;
}

/* A port can change outside the move to INIT, and an enable during that move sees no port. */
static void counters_follow_port(struct ib_qp *qp, u32 port_num, bool may_be_passed_over)
{
	struct rdma_counter_port *port = rdma_counter_find_port(qp->device, port_num);
	struct rdma_qp_claim claim;

	/* The QP's port has been set: see the top of this file. */
	smp_mb();
	may_be_passed_over &= rdma_counter_port_is_by_job(port);
	if (!may_be_passed_over && !counters_is_placed(qp))
		return;

	rdma_qp_claim(&claim, qp);
	if (counters_leave_other_port(qp, port, port_num) || may_be_passed_over)
		rdma_qp_place(qp, port, true);
	rdma_qp_unclaim(&claim);
}

/* A provider has a stand-in for one that restrack leaves out by choice; a stock driver has not. */
static void counters_note_unlisted(struct ib_qp *qp, u32 port_num)
{
	struct rdma_counter_port *port = rdma_counter_find_port(qp->device, port_num);
	struct rdma_qp_claim claim;

	if (!rdma_counter_port_is_by_job(port) || rdma_is_kernel_res(&qp->res) ||
	    (qp->res.valid && !port->hw->adapted))
		return;

	rdma_qp_claim(&claim, qp);
	rdma_qp_note_miss(qp, port, qp->res.valid ? -EOPNOTSUPP : -ENOMEM);
	rdma_qp_unclaim(&claim);
}

/* The QP is drained, so this needs no claim. */
static void counters_check_before_destroy(struct ib_qp *qp)
{
	struct rdma_counter_connection *connection = counters_connection(qp);

	if (rdma_connection_may_have_failed(connection))
		rdma_qp_check_before_teardown(qp, connection);
}

static void counters_check_before_flush(struct ib_qp *qp)
{
	struct rdma_counter_connection *connection = counters_connection(qp);
	struct rdma_qp_claim claim;

	if (!rdma_connection_may_have_failed(connection))
		return;

	rdma_qp_claim(&claim, qp);
	rdma_qp_check_before_teardown(qp, connection);
	rdma_qp_unclaim(&claim);
}

/* For any state but INIT. Return: whether the QP has got a set for its peer. */
static bool counters_connection_begin(struct ib_qp *qp, const struct ib_qp_attr *attr,
				      int attr_mask)
{
	if (!(attr_mask & IB_QP_STATE) || !qp->res.valid)
		return false;

	if (attr->qp_state == IB_QPS_RESET || attr->qp_state == IB_QPS_ERR)
		counters_check_before_flush(qp);
	return attr->qp_state == IB_QPS_RTR && rdma_qp_split_as_it_connects(qp, attr, attr_mask);
}

/* With no attributes after a failure. */
static void counters_connection_end(struct ib_qp *qp, const struct ib_qp_attr *attr, int attr_mask,
				    bool ends_split)
{
	struct rdma_counter_connection *connection = counters_connection(qp);

	if (!connection)
		return;

	rdma_qp_note_modified(qp, connection, attr, attr_mask);
	if (ends_split || ((attr_mask & IB_QP_STATE) && attr->qp_state <= IB_QPS_INIT))
		rdma_qp_end_split(qp, connection);
}

/**
 * rdma_counter_modify_qp_begin() - choose a QP's set ahead of its move to INIT
 * @qp: the QP
 * @attr: the new attributes
 * @attr_mask: which of them are set
 *
 * Hardware takes the set as part of that move. A failure here is only counted:
 * the verb goes on.
 *
 * Return: the argument for the abort and end calls
 */
struct rdma_counter_undo
rdma_counter_modify_qp_begin(struct ib_qp *qp, const struct ib_qp_attr *attr,
			     int attr_mask)
{
	struct rdma_counter_undo undo = {};
	struct rdma_counter_port *port;

	if (!counters_moves_to_init(attr, attr_mask))
		undo.split = rdma_restrack_is_tracked(&qp->res) &&
			     counters_connection_begin(qp, attr, attr_mask);
	if (!counters_moves_to_init(attr, attr_mask) || !counters_sets_port(qp, attr_mask))
		return undo;

	port = rdma_counter_find_port(qp->device, attr->port_num);
	if (port)
		rdma_qp_add_connection(port->device, qp);
	if (!rdma_counter_port_is_auto(port) && !counters_is_placed(qp))
		return undo;
	return counters_enter_port(qp, port, attr->port_num);
}

/* The modify failed. Auto mode takes the QP back; a manual counter does not. */
void rdma_counter_modify_qp_abort(struct ib_qp *qp, struct rdma_counter_undo undo)
{
	struct rdma_qp_claim claim;

	counters_connection_end(qp, NULL, 0, undo.split);
	if (undo.missed && READ_ONCE(qp->port))
		counters_follow_port(qp, READ_ONCE(qp->port), false);
	if (!undo.joined && !undo.left)
		return;

	rdma_qp_claim(&claim, qp);
	if (undo.joined && counters_joined(qp) == undo.joined)
		rdma_qp_dismiss(qp, NULL);
	if (undo.left)
		rdma_qp_place(qp, rdma_counter_find_port(qp->device, qp->port), true);
	rdma_qp_unclaim(&claim);

	/* It may have failed because another thread's has succeeded, and relies on our bind. */
	if (undo.joined)
		counters_follow_port(qp, READ_ONCE(qp->port), true);
}

/* The modify succeeded. */
void rdma_counter_modify_qp_end(struct ib_qp *qp, const struct ib_qp_attr *attr,
				int attr_mask, struct rdma_counter_undo undo)
{
	counters_connection_end(qp, attr, attr_mask, false);
	if (counters_sets_port(qp, attr_mask))
		counters_follow_port(qp, attr->port_num, !undo.missed);
	else if (attr_mask & IB_QP_PORT)
		counters_note_unlisted(qp, attr->port_num);
}

/**
 * rdma_counter_destroy_qp_begin() - prepare for the driver's destroy
 * @qp: drained from restrack, here if not before, so nothing else binds or unbinds it
 *
 * The QP stays bound, so that its last events are its own, unless its provider
 * asks otherwise. Either way the set is not freed before the QP is gone.
 *
 * Return: the argument for the abort and end calls
 */
struct rdma_counter *rdma_counter_destroy_qp_begin(struct ib_qp *qp)
{
	struct rdma_counter *handle;

	rdma_compat_drain_qp(qp);
	counters_check_before_destroy(qp);

	handle = qp->counter;
	if (handle)
		rdma_qp_unbind_for_destroy(qp);
	return handle;
}

void rdma_counter_destroy_qp_end(struct ib_qp *qp, struct rdma_counter *handle)
{
	struct rdma_counter_device *device = rdma_counter_find_device(qp->device);
	struct rdma_counter_connection *connection = rdma_qp_connection(device, qp);

	if (connection)
		rdma_qp_forget_split(connection);
	if (handle)
		rdma_qp_leave(qp, handle);
	if (connection) {
		rdma_qp_leave_job(connection, true);
		rdma_qp_remove_connection(device, qp);
	}
}

/* The QP lives on. If it has been unbound for the destroy, only its job takes it back. */
void rdma_counter_destroy_qp_abort(struct ib_qp *qp, struct rdma_counter *handle)
{
	if (handle && !qp->counter) {
		rdma_qp_leave(qp, handle);
		rdma_qp_leave_job(counters_connection(qp), false);
	}
	counters_connection_end(qp, NULL, 0, false);
	rdma_compat_restore_qp(qp);
}

/* After the abort, once restrack lists the QP again. Until then, an enable has passed it by. */
void rdma_counter_destroy_qp_restored(struct ib_qp *qp)
{
	if (qp->res.valid && rdma_restrack_is_tracked(&qp->res))
		rdma_accounting_adopt_qp(qp);
	else if (!qp->res.valid && rdma_qp_standing(qp) == RDMA_QP_FREE)
		counters_note_unlisted(qp, READ_ONCE(qp->port));
}

/**
 * rdma_counter_qp_failed() - a QP is going to the error state by itself
 * @qp: any, also one that its program has flushed, or that has failed before
 * @cause: the status of the completion that says so, or %IB_WC_SUCCESS
 *
 * Context: Any.
 */
void rdma_counter_qp_failed(struct ib_qp *qp, enum ib_wc_status cause)
{
	rdma_qp_note_failure(qp, cause);
}
EXPORT_SYMBOL_GPL(rdma_counter_qp_failed);

/**
 * rdma_counter_port_has_jobs() - whether job accounting is on
 * @dev: a registered device
 * @port_num: any number
 *
 * Only then may a provider change a command that a program has written itself.
 *
 * Return: the answer as of now
 */
bool rdma_counter_port_has_jobs(struct ib_device *dev, u32 port_num)
{
	return rdma_counter_port_is_by_job(rdma_counter_find_port(dev, port_num));
}
EXPORT_SYMBOL_GPL(rdma_counter_port_has_jobs);

/**
 * rdma_counter_init_unseen() - give a QP a port, by a command that passes the verbs by
 * @qp: a stand-in, or a user's QP. The caller holds none of its locks.
 * @port_num: a port of its device
 * @send: sends the command, after the bind if there is one; NULL if that has succeeded already
 * @data: for @send
 *
 * Return: what @send returns, or 0
 */
int rdma_counter_init_unseen(struct ib_qp *qp, u32 port_num, int (*send)(void *data), void *data)
{
	struct rdma_counter_port *port = rdma_counter_find_port(qp->device, port_num);
	struct rdma_counter_undo undo = {};
	int ret;

	if (send && qp->res.valid && rdma_counter_port_is_by_job(port))
		undo = counters_enter_port(qp, port, port_num);

	ret = send ? send(data) : 0;
	if (ret) {
		rdma_counter_modify_qp_abort(qp, undo);
	} else if (qp->res.valid) {
		WRITE_ONCE(qp->port, port_num);
		counters_follow_port(qp, port_num, !undo.missed);
	} else {
		counters_note_unlisted(qp, port_num);
	}
	return ret;
}
EXPORT_SYMBOL_GPL(rdma_counter_init_unseen);

/**
 * rdma_counter_modify_unseen() - change a QP's state, by a command that passes the verbs by
 * @qp: as for rdma_counter_init_unseen(), which @send calls if the command names a port
 * @attr: the new state, and for RTR the path and the peer's number
 * @attr_mask: which of those are set
 * @send: sends the command
 * @data: for @send
 *
 * Return: what @send returns
 */
int rdma_counter_modify_unseen(struct ib_qp *qp, const struct ib_qp_attr *attr, int attr_mask,
			       int (*send)(void *data), void *data)
{
	bool is_split = counters_connection_begin(qp, attr, attr_mask);
	int ret = send(data);

	counters_connection_end(qp, attr, ret ? 0 : attr_mask, ret && is_split);
	return ret;
}
EXPORT_SYMBOL_GPL(rdma_counter_modify_unseen);

/**
 * rdma_counter_missed_unseen() - the caller has started a QP, and memory was short for a stand-in
 * @dev: a registered device
 * @port_num: any number
 */
void rdma_counter_missed_unseen(struct ib_device *dev, u32 port_num)
{
	struct rdma_counter_port *port = rdma_counter_find_port(dev, port_num);

	if (rdma_counter_port_is_by_job(port))
		rdma_qp_note_miss(NULL, port, -ENOMEM);
}
EXPORT_SYMBOL_GPL(rdma_counter_missed_unseen);

/**
 * rdma_counter_standin_add() - let a QP count for its job although restrack does not list it
 * @standin: zeroed, and the core's until rdma_counter_standin_destroy_end()
 * @qp: zeroed but for its device, type and number. Its process is the caller's.
 *
 * Job accounting binds it like any other, from rdma_counter_init_unseen() on. The
 * other modes leave it alone.
 */
void rdma_counter_standin_add(struct rdma_counter_standin *standin, struct ib_qp *qp)
{
	rdma_standin_enter(rdma_counter_find_device(qp->device), standin, qp);
}
EXPORT_SYMBOL_GPL(rdma_counter_standin_add);

/**
 * rdma_counter_standin_destroy_begin() - wait until nothing binds or unbinds a stand-in
 * @standin: its QP is about to be destroyed, and stays bound meanwhile
 */
void rdma_counter_standin_destroy_begin(struct rdma_counter_standin *standin)
{
	rdma_standin_drain(standin);
	counters_check_before_destroy(standin->qp);
}
EXPORT_SYMBOL_GPL(rdma_counter_standin_destroy_begin);

/**
 * rdma_counter_standin_destroy_abort() - the QP lives on
 * @standin: after rdma_counter_standin_destroy_begin()
 */
void rdma_counter_standin_destroy_abort(struct rdma_counter_standin *standin)
{
	counters_connection_end(standin->qp, NULL, 0, false);
	rdma_standin_restore(standin);
	rdma_accounting_adopt_qp(standin->qp);
}
EXPORT_SYMBOL_GPL(rdma_counter_standin_destroy_abort);

/**
 * rdma_counter_standin_destroy_end() - the QP is gone
 * @standin: after rdma_counter_standin_destroy_begin()
 *
 * Context: As rdma_counter_unpin_set().
 */
void rdma_counter_standin_destroy_end(struct rdma_counter_standin *standin)
{
	struct rdma_counter_device *device = rdma_counter_find_device(standin->qp->device);

	rdma_counter_destroy_qp_end(standin->qp, standin->qp->counter);
	rdma_standin_release(device, standin);
}
EXPORT_SYMBOL_GPL(rdma_counter_standin_destroy_end);
