// SPDX-License-Identifier: GPL-2.0
/*
 * Modes, and which QP counts where: the rules behind the verbs' hooks and the
 * user's requests. counters_object.c carries them out.
 */
#include <linux/netlink.h>
#include <linux/pid.h>
#include <linux/sched.h>
#include <rdma/rdma_counter_compat.h>

#include "counters_jobs.h"
#include "counters_trace.h"

#define AUTO_MASKS (RDMA_COUNTER_MASK_QP_TYPE | RDMA_COUNTER_MASK_PID)

static void put_qp(struct ib_qp *qp)
{
	if (!IS_ERR_OR_NULL(qp))
		rdma_restrack_put(&qp->res);
}

DEFINE_FREE(put_qp, struct ib_qp *, put_qp(_T))

/* Outside auto mode, the counters decide, so the mode cannot get out of step. */
enum rdma_nl_counter_mode rdma_counter_port_mode(const struct rdma_counter_port *port)
{
	lockdep_assert_held(&port->device->bind_lock);

	if (port->config.mask)
		return RDMA_COUNTER_MODE_AUTO;
	return port->num_counters ? RDMA_COUNTER_MODE_MANUAL :
				    RDMA_COUNTER_MODE_NONE;
}

enum rdma_nl_counter_mode
rdma_counter_get_mode(struct rdma_counter_port *port,
		      struct rdma_counter_config *config)
{
	guard(mutex)(&port->device->bind_lock);

	*config = port->config;
	return rdma_counter_port_mode(port);
}
EXPORT_SYMBOL_IF_KUNIT(rdma_counter_get_mode);

/* @port is NULL if it has no statistics at all. */
int rdma_counter_check_bindable(const struct rdma_counter_port *port,
				struct netlink_ext_ack *extack)
{
	if (port && port->layout.bindable)
		return 0;

	NL_SET_ERR_MSG(extack, "The driver has no per-QP counters on this port");
	return -EOPNOTSUPP;
}

/**
 * rdma_counter_set_auto() - switch auto mode
 * @port: any port with statistics
 * @mask: what to tell QPs apart by; 0 switches auto mode off
 * @optional: auto counters count the optional fields too
 * @extack: for the reason of a refusal
 *
 * Return: 0, -EINVAL, -EOPNOTSUPP, or -EBUSY while accounting is on, and for a
 * change while counters exist
 */
int rdma_counter_set_auto(struct rdma_counter_port *port, u32 mask,
			  bool optional, struct netlink_ext_ack *extack)
{
	struct rdma_counter_config *config = &port->config;

	if (mask & ~AUTO_MASKS) {
		NL_SET_ERR_MSG_FMT(extack, "Unknown auto mode mask bits %#x",
				   mask & ~AUTO_MASKS);
		return -EINVAL;
	}
	if (mask && rdma_counter_check_bindable(port, extack))
		return -EOPNOTSUPP;

	guard(mutex)(&port->device->bind_lock);

	if (config->jobs) {
		NL_SET_ERR_MSG(extack,
			       "Job accounting is on; only rdma-counters disable ends it");
		return -EBUSY;
	}
	if (mask && port->num_counters &&
	    (mask != config->mask || optional != config->optional)) {
		NL_SET_ERR_MSG(extack,
			       "Auto mode cannot change while counters exist");
		return -EBUSY;
	}

	config->mask = mask;
	config->optional = mask && optional;
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rdma_counter_set_auto);

/* A QP can outlive its creator in a child, which then is the one using it. */
static struct pid *get_process(const struct ib_qp *qp)
{
	return get_task_pid(qp->res.task, PIDTYPE_TGID) ?:
	       get_task_pid(current, PIDTYPE_TGID);
}

void rdma_counter_count_miss(struct rdma_counter_port *port, struct ib_qp *qp, int error)
{
	atomic64_inc(&port->misses);
	if (error == -ENOSPC)
		atomic64_inc(&port->misses_no_set);
	else if (error == -EOPNOTSUPP)
		atomic64_inc(&port->misses_immovable);
	trace_rdma_counter_auto_bind_failed(qp, port->num, error);
}

/**
 * rdma_counter_missed() - report that a bind has not reached the hardware
 * @counter: the QP's counter
 * @qp: a QP whose bind had to wait, and then failed
 * @error: why
 *
 * The QP stays bound, but counts elsewhere. It is counted as a miss.
 */
void rdma_counter_missed(struct rdma_counter *counter, struct ib_qp *qp, int error)
{
	rdma_counter_count_miss(to_core_counter(counter)->port, qp, error);
}
EXPORT_SYMBOL_GPL(rdma_counter_missed);

static int bind_by_key(struct rdma_counter_port *port, struct ib_qp *qp)
{
	struct rdma_counter_key key = { .port_num = port->num };
	struct rdma_core_counter *counter;
	int ret;

	if (port->config.mask & RDMA_COUNTER_MASK_QP_TYPE)
		key.qp_type = qp->qp_type;
	if (port->config.mask & RDMA_COUNTER_MASK_PID)
		key.process = get_process(qp);

	counter = rdma_counter_find_by_key(port->device, &key);
	if (counter)
		ret = rdma_counter_join(counter, qp, NULL);
	else
		ret = PTR_ERR_OR_ZERO(rdma_counter_create(port, qp, &key, NULL));
	put_pid(key.process);
	return ret;
}

/* Return: 0 if the QP has joined a counter, 1 if it is not to, or an errno. */
static int try_auto_bind(struct rdma_counter_port *port, struct ib_qp *qp)
{
	if (rdma_counter_port_mode(port) != RDMA_COUNTER_MODE_AUTO || qp->counter ||
	    rdma_is_kernel_res(&qp->res))
		return 1;

	return port->config.jobs ? rdma_counter_bind_to_job(port->jobs, qp) :
				   bind_by_key(port, qp);
}

/* Stock mlx5 has two other words for it. */
static bool means_no_set(const struct rdma_counter_port *port, int error)
{
	return error == -ENOSPC || (port->ops == &rdma_counter_stock_ops &&
				    (error == -ENOMEM || error == -EAGAIN));
}

/* A port's sets may be held by jobs on any port of the device. */
static bool reap_ended_jobs(struct rdma_counter_device *device)
{
	struct rdma_counter_port *port;
	unsigned long port_num;
	bool reaped = false;

	xa_for_each(&device->ports, port_num, port) {
		if (!port->config.jobs)
			continue;

		mutex_unlock(&device->bind_lock);
		rdma_counter_jobs_reap(port->jobs);
		mutex_lock(&device->bind_lock);
		reaped = true;
	}
	return reaped;
}

/**
 * rdma_counter_auto_bind() - bind a QP if the port's mode asks for that
 * @port: with the bind lock held, which is dropped for a while if sets run out
 * @qp: any tracked QP
 *
 * Return: the id of the counter that the QP has joined, or 0
 */
u32 rdma_counter_auto_bind(struct rdma_counter_port *port, struct ib_qp *qp)
{
	int ret = try_auto_bind(port, qp);

	if (means_no_set(port, ret) && reap_ended_jobs(port->device))
		ret = try_auto_bind(port, qp);
	if (ret < 0)
		rdma_counter_count_miss(port, qp, means_no_set(port, ret) ? -ENOSPC : ret);

	return ret ? 0 : to_core_counter(qp->counter)->id;
}

/* On success *@emptied is what rdma_counter_leave() returned. */
int rdma_counter_unbind_qp(struct ib_qp *qp, struct rdma_core_counter **emptied,
			   struct netlink_ext_ack *extack)
{
	struct rdma_core_counter *counter = to_core_counter(qp->counter);
	struct rdma_counter_port *port = counter->port;
	int ret;

	ret = port->ops->unbind(&counter->base, qp, port->num, extack);
	if (ret) {
		NL_SET_ERR_MSG_WEAK(extack, "The driver cannot unbind this QP");
		return ret;
	}

	*emptied = rdma_counter_leave(counter, qp);
	return 0;
}

static bool is_bound_to(const struct ib_qp *qp, u32 id)
{
	return qp->counter && to_core_counter(qp->counter)->id == id;
}

/*
 * Return: the device, if a modify sets the port of a QP that can be bound. One
 * that restrack does not list, by choice or by failure, cannot.
 */
static struct rdma_counter_device *if_port_is_set(struct ib_qp *qp, int attr_mask)
{
	if (!(attr_mask & IB_QP_PORT) || !rdma_restrack_is_tracked(&qp->res) ||
	    !qp->res.valid)
		return NULL;
	return rdma_counter_find_device(qp->device);
}

static bool moves_to_init(const struct ib_qp_attr *attr, int attr_mask)
{
	return (attr_mask & IB_QP_STATE) && attr->qp_state == IB_QPS_INIT;
}

/* Return: whether the QP has left a counter on another port than @port_num. */
static bool leave_other_port(struct ib_qp *qp, u32 port_num,
			     struct rdma_core_counter **emptied)
{
	struct rdma_counter_port *port;
	int ret;

	if (!qp->counter || qp->counter->port == port_num)
		return false;

	ret = rdma_counter_unbind_qp(qp, emptied, NULL);
	port = rdma_counter_find_port(qp->device, port_num);
	if (ret && port && rdma_counter_port_mode(port) == RDMA_COUNTER_MODE_AUTO)
		rdma_counter_count_miss(port, qp, ret);
	return !ret;
}

static u32 auto_bind_on(struct rdma_counter_port *port, struct ib_qp *qp)
{
	return port ? rdma_counter_auto_bind(port, qp) : 0;
}

static bool awaits_job(struct rdma_counter_port *port, struct ib_qp *qp)
{
	return port && port->config.jobs && !qp->counter;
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
	struct rdma_core_counter *emptied __free(drop_counter) = NULL;
	struct rdma_counter_undo undo = {};
	struct rdma_counter_device *device;
	struct rdma_counter_port *port;

	device = moves_to_init(attr, attr_mask) ? if_port_is_set(qp, attr_mask) : NULL;
	if (!device)
		return undo;

	port = xa_load(&device->ports, attr->port_num);
	guard(mutex)(&device->bind_lock);
	undo.left = leave_other_port(qp, attr->port_num, &emptied);
	undo.joined = auto_bind_on(port, qp);
	undo.missed = awaits_job(port, qp);
	return undo;
}

/* The modify failed. Auto mode takes the QP back; a manual counter does not. */
void rdma_counter_modify_qp_abort(struct ib_qp *qp, struct rdma_counter_undo undo)
{
	struct rdma_core_counter *emptied __free(drop_counter) = NULL;

	if (!undo.joined && !undo.left)
		return;

	guard(mutex)(&rdma_counter_find_device(qp->device)->bind_lock);
	if (is_bound_to(qp, undo.joined))
		rdma_counter_unbind_qp(qp, &emptied, NULL);
	if (undo.left)
		auto_bind_on(rdma_counter_find_port(qp->device, qp->port), qp);
}

/*
 * The modify succeeded. A port can change outside the move to INIT, too. And an
 * enable of accounting during that move has passed the QP over, as it had no port.
 */
void rdma_counter_modify_qp_end(struct ib_qp *qp, const struct ib_qp_attr *attr,
				int attr_mask, struct rdma_counter_undo undo)
{
	struct rdma_core_counter *emptied __free(drop_counter) = NULL;
	struct rdma_counter_device *device = if_port_is_set(qp, attr_mask);
	struct rdma_counter_port *port;

	if (!device)
		return;

	port = xa_load(&device->ports, attr->port_num);
	guard(mutex)(&device->bind_lock);
	if (leave_other_port(qp, attr->port_num, &emptied) ||
	    (moves_to_init(attr, attr_mask) && !undo.missed && awaits_job(port, qp)))
		auto_bind_on(port, qp);
}

/**
 * rdma_counter_destroy_qp_begin() - prepare for the driver's destroy
 * @qp: drained from restrack, so nothing else binds or unbinds it
 *
 * The QP stays bound, so that its last events are its own, unless its driver is
 * a stock one. Either way the set is not freed before the QP is gone.
 *
 * Return: the argument for the abort and end calls
 */
struct rdma_counter *rdma_counter_destroy_qp_begin(struct ib_qp *qp)
{
	struct rdma_counter *counter = qp->counter;
	struct rdma_counter_port *port;

	if (!counter)
		return NULL;

	port = to_core_counter(counter)->port;
	if (port->ops != &rdma_counter_stock_ops)
		return counter;

	guard(mutex)(&port->device->bind_lock);
	port->ops->unbind(counter, qp, port->num, NULL);
	return counter;
}

void rdma_counter_destroy_qp_end(struct ib_qp *qp, struct rdma_counter *counter)
{
	struct rdma_core_counter *emptied __free(drop_counter) = NULL;
	struct rdma_core_counter *core;

	if (!counter)
		return;

	core = to_core_counter(counter);
	guard(mutex)(&core->port->device->bind_lock);
	emptied = rdma_counter_leave(core, qp);
}

/* The QP lives on. It has left only if a stock driver has unbound it. */
void rdma_counter_destroy_qp_abort(struct ib_qp *qp,
				   struct rdma_counter *counter)
{
	if (!qp->counter)
		rdma_counter_destroy_qp_end(qp, counter);
}

static struct ib_qp *get_qp(struct rdma_counter_port *port, u32 qpn,
			    struct netlink_ext_ack *extack)
{
	struct rdma_restrack_entry *res;
	u32 id = qpn;

	/* Each port has its own QP 0 and QP 1; restrack adds the port. */
	if (qpn <= 1 && port->num <= U8_MAX)
		id |= port->num << 24;

	res = rdma_restrack_get_byid(port->device->ibdev, RDMA_RESTRACK_QP, id);
	if (IS_ERR(res) && id != qpn)
		res = rdma_restrack_get_byid(port->device->ibdev,
					     RDMA_RESTRACK_QP, qpn);
	if (IS_ERR(res)) {
		NL_SET_ERR_MSG_FMT(extack, "There is no QP %u", qpn);
		return ERR_PTR(-ENOENT);
	}
	return container_of(res, struct ib_qp, res);
}

static int check_manual(struct rdma_counter_port *port, const struct ib_qp *qp,
			struct netlink_ext_ack *extack)
{
	if (rdma_counter_port_mode(port) == RDMA_COUNTER_MODE_AUTO) {
		if (port->config.jobs)
			NL_SET_ERR_MSG(extack, "Job accounting is on; disable that first");
		else
			NL_SET_ERR_MSG(extack, "The port is in auto mode; switch that off first");
		return -EINVAL;
	}
	if (qp->qp_type == IB_QPT_RAW_PACKET && !rdma_compat_has_raw_cap(qp->device)) {
		NL_SET_ERR_MSG(extack, "A raw-packet QP needs CAP_NET_RAW");
		return -EPERM;
	}
	return 0;
}

static int check_manual_bind(struct rdma_counter_port *port,
			     const struct ib_qp *qp,
			     struct netlink_ext_ack *extack)
{
	u32 qp_port = READ_ONCE(qp->port);
	int ret;

	ret = check_manual(port, qp, extack);
	if (ret)
		return ret;

	if (rdma_is_port_valid(qp->device, qp_port) && qp_port != port->num) {
		NL_SET_ERR_MSG_FMT(extack, "QP %u is on port %u", qp->qp_num,
				   qp_port);
		return -EINVAL;
	}
	if (qp->counter) {
		NL_SET_ERR_MSG_FMT(extack, "QP %u is already bound to counter %u",
				   qp->qp_num, to_core_counter(qp->counter)->id);
		return -EINVAL;
	}
	return 0;
}

/* Allocate a counter, bind a QP to it, and store the counter's id in *@id. */
int rdma_counter_bind_new(struct rdma_counter_port *port, u32 qpn, u32 *id,
			  struct netlink_ext_ack *extack)
{
	struct ib_qp *qp __free(put_qp) = NULL;
	struct rdma_core_counter *counter;
	int ret;

	ret = rdma_counter_check_bindable(port, extack);
	if (ret)
		return ret;

	qp = get_qp(port, qpn, extack);
	if (IS_ERR(qp))
		return PTR_ERR(qp);

	guard(mutex)(&port->device->bind_lock);

	ret = check_manual_bind(port, qp, extack);
	if (ret)
		return ret;

	counter = rdma_counter_create(port, qp, NULL, extack);
	if (IS_ERR(counter))
		return PTR_ERR(counter);

	*id = counter->id;
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rdma_counter_bind_new);

int rdma_counter_bind(struct rdma_counter_port *port, u32 qpn, u32 id,
		      struct netlink_ext_ack *extack)
{
	struct rdma_core_counter *counter __free(rdma_counter_put) = NULL;
	struct ib_qp *qp __free(put_qp) = NULL;
	int ret;

	ret = rdma_counter_check_bindable(port, extack);
	if (ret)
		return ret;

	qp = get_qp(port, qpn, extack);
	if (IS_ERR(qp))
		return PTR_ERR(qp);

	guard(mutex)(&port->device->bind_lock);

	ret = check_manual_bind(port, qp, extack);
	if (ret)
		return ret;

	counter = rdma_counter_get(port, id, extack);
	if (IS_ERR(counter))
		return PTR_ERR(counter);

	if (counter->key.account) {
		NL_SET_ERR_MSG_FMT(extack, "Counter %u is a job's", id);
		return -EINVAL;
	}
	if (rdma_is_kernel_res(&counter->base.res) !=
	    rdma_is_kernel_res(&qp->res)) {
		NL_SET_ERR_MSG(extack,
			       "Kernel and user QPs cannot share a counter");
		return -EINVAL;
	}

	return rdma_counter_join(counter, qp, extack);
}
EXPORT_SYMBOL_IF_KUNIT(rdma_counter_bind);

static int manual_unbind(struct rdma_counter_port *port, struct ib_qp *qp,
			 u32 id, struct rdma_core_counter **emptied,
			 struct netlink_ext_ack *extack)
{
	int ret;

	ret = check_manual(port, qp, extack);
	if (ret)
		return ret;

	if (!is_bound_to(qp, id) || qp->counter->port != port->num) {
		NL_SET_ERR_MSG_FMT(extack,
				   "QP %u is not bound to counter %u on this port",
				   qp->qp_num, id);
		return -EINVAL;
	}
	return rdma_counter_unbind_qp(qp, emptied, extack);
}

/* Return: 1 after unbinding the first member from *@qp_id on, 0 at the end. */
static int unbind_next(struct rdma_core_counter *counter, u32 *qp_id,
		       struct netlink_ext_ack *extack)
{
	struct rdma_core_counter *emptied __free(drop_counter) = NULL;
	struct ib_qp *qp __free(put_qp) = NULL;
	struct rdma_counter_member *member;

	guard(mutex)(&counter->port->device->bind_lock);

	member = rdma_counter_member_from(counter, *qp_id);
	if (!member)
		return 0;
	*qp_id = member->qp->res.id + 1;

	/* Not skipped, since the destroy may yet fail. */
	if (!rdma_restrack_get(&member->qp->res)) {
		NL_SET_ERR_MSG_FMT(extack, "QP %u is being destroyed",
				   member->qp->qp_num);
		return -EBUSY;
	}
	qp = member->qp;

	return manual_unbind(counter->port, qp, counter->id, &emptied, extack) ?: 1;
}

/* The lock is dropped between QPs, as there may be thousands of commands. */
static int unbind_all(struct rdma_counter_port *port, u32 id,
		      struct netlink_ext_ack *extack)
{
	struct rdma_core_counter *counter __free(rdma_counter_put) =
		rdma_counter_get(port, id, extack);
	struct netlink_ext_ack first = {};
	unsigned int done = 0, failed = 0;
	int ret, first_ret = 0;
	u32 qp_id = 0;

	if (IS_ERR(counter))
		return PTR_ERR(counter);

	while ((ret = unbind_next(counter, &qp_id, failed ? NULL : &first))) {
		if (ret > 0)
			done++;
		else if (!failed++)
			first_ret = ret;
		cond_resched();
	}

	if (failed)
		NL_SET_ERR_MSG_FMT(extack, "Unbound %u of %u: %.50s", done,
				   done + failed, first._msg);
	return first_ret;
}

/* Unbind a QP from counter @id, or with RDMA_COUNTER_ALL_QPS all of them. */
int rdma_counter_unbind(struct rdma_counter_port *port, u32 qpn, u32 id,
			struct netlink_ext_ack *extack)
{
	struct rdma_core_counter *emptied __free(drop_counter) = NULL;
	struct ib_qp *qp __free(put_qp) = NULL;

	if (qpn == RDMA_COUNTER_ALL_QPS)
		return unbind_all(port, id, extack);

	qp = get_qp(port, qpn, extack);
	if (IS_ERR(qp))
		return PTR_ERR(qp);

	guard(mutex)(&port->device->bind_lock);
	return manual_unbind(port, qp, id, &emptied, extack);
}
EXPORT_SYMBOL_IF_KUNIT(rdma_counter_unbind);
