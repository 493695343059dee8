// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a counter. It has three ends, in this order:
 *
 *  - It is closed when its last QP leaves, or later if the layer above holds it.
 *    Then nobody finds it, by id or by key.
 *  - Its set is released once no QP's context names it: see sets/set.c.
 *  - Its memory is freed once no reader has a reference.
 *
 * A bind reserves a place under the device's lock, talks to the firmware without
 * it, and takes the place under it again. So a QP waits for no other QP's command,
 * unless that is the one that allocates its own counter's set.
 */
#include <linux/slab.h>
#include <linux/wait_bit.h>
#include <rdma/ib_verbs.h>
#include <trace/events/rdma_counters.h>

#include "../../restrack.h"
#include "claim.h"
#include "counter.h"

static struct rdma_qp_counter *counter_at(const struct rb_node *node)
{
	return rb_entry_safe(node, struct rdma_qp_counter, key_node);
}

static int counter_compare_key(const void *wanted, const struct rb_node *node)
{
	const struct rdma_counter_key *a = wanted, *b = &counter_at(node)->key;

	if (a->subject != b->subject)
		return a->subject < b->subject ? -1 : 1;
	return (int)a->qp_type - (int)b->qp_type;
}

static int counter_compare(struct rb_node *a, const struct rb_node *b)
{
	return counter_compare_key(&counter_at(a)->key, b);
}

/* Keep an open counter so, with or without QPs, until rdma_counter_let_go(). */
void rdma_counter_hold(struct rdma_qp_counter *counter)
{
	lockdep_assert_held(&counter->port->device->lock);
	counter->num_holds++;
}

static void counter_mark_closed(struct rdma_qp_counter *counter)
{
	struct rdma_counter_port *port = counter->port;

	lockdep_assert_held(&port->device->lock);
	WARN_ON(counter->state == RDMA_QP_COUNTER_CLOSED || counter->members.count);

	if (counter->config.mask)
		rb_erase(&counter->key_node, &port->by_key);
	WRITE_ONCE(counter->state, RDMA_QP_COUNTER_CLOSED);
	port->num_open--;
	atomic_sub(!counter->config.mask, &port->num_manual);
	atomic_sub(counter->was_shown, &port->num_shown);
}

/* Sleeps: this may be the set's final read, and its release. */
static void counter_unlock_and_close_if_unwanted(struct rdma_qp_counter *counter)
	__releases(&counter->port->device->lock)
{
	struct rdma_counter *handle = rdma_counter_set_handle(counter->set);
	bool closes = counter->state == RDMA_QP_COUNTER_OPEN && !counter->members.count &&
		      !counter->num_holds;

	if (closes)
		counter_mark_closed(counter);
	spin_unlock(&counter->port->device->lock);
	if (!closes)
		return;

	/* Waits for lookups only, and they take no lock. */
	rdma_restrack_del(&handle->res);
	rdma_counter_unpin_set(handle);
}

/* Sleeps, likewise. */
void rdma_counter_let_go(struct rdma_qp_counter *counter)
{
	spin_lock(&counter->port->device->lock);
	counter->num_holds--;
	counter_unlock_and_close_if_unwanted(counter);
}

/* The rdma tool reads an id as a signed number. */
static u32 counter_new_id(struct rdma_counter_port *port)
{
	u32 id;

	do {
		id = atomic_inc_return(&port->device->last_id) & INT_MAX;
	} while (!id || xa_load(&port->hw->ibdev->res[RDMA_RESTRACK_COUNTER].xa, id));
	return id;
}

/* Return: a reference to a counter that nothing else knows of, or NULL. */
static struct rdma_qp_counter *counter_alloc(struct rdma_counter_port *port,
					     const struct rdma_counter_config *config,
					     const struct rdma_counter_key *key)
{
	struct rdma_counter_set_params params = {
		.id = counter_new_id(port),
		.has_optional = config->optional || !config->mask,
		.subtotal = key->subtotal,
		.owner_size = sizeof(struct rdma_qp_counter),
		.ops = key->ops,
		.subject = key->subject,
	};
	struct rdma_counter_set *set = rdma_counter_set_create(port->hw, &params);
	struct rdma_qp_counter *counter;
	struct rdma_counter *handle;

	if (!set)
		return NULL;

	handle = rdma_counter_set_handle(set);
	handle->mode.mode = config->mask ? RDMA_COUNTER_MODE_AUTO : RDMA_COUNTER_MODE_MANUAL;
	handle->mode.mask = config->mask;
	handle->mode.param.qp_type = key->qp_type;

	counter = rdma_counter_set_owner(handle);
	counter->port = port;
	counter->set = set;
	counter->id = params.id;
	counter->config = *config;
	counter->key = *key;
	return counter;
}

/* Return: false if its config is out of date, or if its key has a counter by now. */
static bool counter_enter_table(struct rdma_qp_counter *counter)
{
	struct rdma_counter_port *port = counter->port;

	guard(spinlock)(&port->device->lock);

	if (!rdma_counter_config_eq(&port->config, &counter->config) ||
	    (counter->config.mask &&
	     rb_find_add(&counter->key_node, &port->by_key, counter_compare)))
		return false;

	port->num_open++;
	atomic_add(!counter->config.mask, &port->num_manual);
	rdma_counter_hold(counter);
	return true;
}

/* Restrack comes first, since a stock driver takes the handle's id for its own. */
static int counter_get_hardware(struct rdma_qp_counter *counter, struct ib_qp *first,
				struct netlink_ext_ack *extack)
{
	struct rdma_restrack_entry *res = &rdma_counter_set_handle(counter->set)->res;
	int ret;

	rdma_restrack_new(res, RDMA_RESTRACK_COUNTER);
	/* A job's counter would pin its first QP's task long after that has exited. */
	if (counter->config.by_job)
		res->user = true;
	else
		rdma_restrack_parent_name(res, &first->res);
	rdma_restrack_add(res);

	ret = res->valid ? rdma_counter_set_alloc_hardware(counter->set, extack) : -ENOMEM;
	if (ret)
		rdma_restrack_del(res);
	return ret;
}

/* End an opening, which has failed if @error is set. */
static void counter_end_opening(struct rdma_qp_counter *counter, int error)
{
	bool others_wait;

	spin_lock(&counter->port->device->lock);
	others_wait = counter->num_holds > 1;
	if (error)
		counter_mark_closed(counter);
	else
		WRITE_ONCE(counter->state, RDMA_QP_COUNTER_OPEN);
	spin_unlock(&counter->port->device->lock);

	if (others_wait) {
		/* The state must be seen by a waiter that the wake-up does not see. */
		smp_mb();
		wake_up_var(&counter->state);
	}
}

/* All else that can fail comes before the bind, which cannot always be undone. */
static int counter_join_reserved(struct rdma_qp_counter *counter, struct ib_qp *qp,
				 struct netlink_ext_ack *extack)
{
	struct rdma_counter_member *member = rdma_counter_member_alloc(qp);
	struct rdma_counter *handle = rdma_counter_set_handle(counter->set);
	int ret;

	rdma_qp_assert_claimed();
	WARN_ON(qp->counter);

	ret = member ? rdma_counter_set_bind(counter->set, qp, extack) : -ENOMEM;
	if (ret) {
		/* Only a stock driver takes its set this late. No other lacks a set here. */
		if (ret == -ENOSPC && counter->config.mask && !counter->port->hw->adapted)
			ret = -ENOBUFS;
		kfree(member);
		rdma_counter_let_go(counter);
		return ret;
	}

	scoped_guard(spinlock, &counter->port->device->lock) {
		counter->num_holds--;
		rdma_counter_members_add(&counter->members, member);
		if (!counter->was_shown)
			atomic_inc(&counter->port->num_shown);
		counter->was_shown = true;
	}
	WRITE_ONCE(qp->counter, handle);
	trace_rdma_counter_bind(handle, counter->id, qp);
	return 0;
}

static int counter_open_and_join(struct ib_qp *qp, struct rdma_counter_port *port,
				 const struct rdma_counter_config *config,
				 const struct rdma_counter_key *key,
				 struct netlink_ext_ack *extack)
{
	struct rdma_qp_counter *counter = counter_alloc(port, config, key);
	int ret = RDMA_COUNTER_CHOOSE_AGAIN;

	if (!counter)
		return -ENOMEM;

	if (counter_enter_table(counter)) {
		ret = counter_get_hardware(counter, qp, extack);
		counter_end_opening(counter, ret);
	}
	if (!ret)
		ret = counter_join_reserved(counter, qp, extack);
	rdma_counter_set_unref(counter->set);
	return ret;
}

/* With a place reserved, and with a reference, which this gives back. */
static int counter_join_once_open(struct rdma_qp_counter *counter, struct ib_qp *qp)
{
	int ret;

	/* Pairs with counter_end_opening(), through the lock that is taken next. */
	ret = wait_var_event_killable(&counter->state,
				      READ_ONCE(counter->state) != RDMA_QP_COUNTER_OPENING);
	scoped_guard(spinlock, &counter->port->device->lock)
		if (!ret && counter->state == RDMA_QP_COUNTER_CLOSED)
			ret = RDMA_COUNTER_CHOOSE_AGAIN;

	if (ret)
		rdma_counter_let_go(counter);
	else
		ret = counter_join_reserved(counter, qp, NULL);
	rdma_counter_set_unref(counter->set);
	return ret == -ERESTARTSYS ? -EINTR : ret;
}

/**
 * rdma_qp_join_by_key() - bind a QP to the counter of a key, which may be a new one
 * @qp: unbound
 * @port: the one that the QP is on, or is moving to
 * @config: of the port, in auto mode
 * @key: whose subject the caller keeps meanwhile
 *
 * Return: 0, %RDMA_COUNTER_CHOOSE_AGAIN, or an errno
 */
int rdma_qp_join_by_key(struct ib_qp *qp, struct rdma_counter_port *port,
			const struct rdma_counter_config *config,
			const struct rdma_counter_key *key)
{
	struct rdma_qp_counter *counter;
	bool is_opening = false;

	spin_lock(&port->device->lock);
	counter = counter_at(rb_find(key, &port->by_key, counter_compare_key));
	if (counter) {
		rdma_counter_hold(counter);
		is_opening = counter->state == RDMA_QP_COUNTER_OPENING;
		if (is_opening)
			rdma_counter_set_ref(counter->set);
	}
	spin_unlock(&port->device->lock);

	if (!counter)
		return counter_open_and_join(qp, port, config, key, NULL);
	return is_opening ? counter_join_once_open(counter, qp) :
			    counter_join_reserved(counter, qp, NULL);
}

/* To a new manual counter. Return: 0, RDMA_COUNTER_CHOOSE_AGAIN in auto mode, or an errno. */
int rdma_qp_join_new(struct ib_qp *qp, struct rdma_counter_port *port,
		     struct netlink_ext_ack *extack)
{
	static const struct rdma_counter_holder_ops nobody;

	return counter_open_and_join(qp, port, &(struct rdma_counter_config){},
				     &(struct rdma_counter_key){ .ops = &nobody }, extack);
}

/* Return: 0, RDMA_COUNTER_CHOOSE_AGAIN if users no longer see the counter, or an errno. */
int rdma_qp_join(struct ib_qp *qp, struct rdma_qp_counter *counter,
		 struct netlink_ext_ack *extack)
{
	scoped_guard(spinlock, &counter->port->device->lock) {
		if (!counter->members.count)
			return RDMA_COUNTER_CHOOSE_AGAIN;
		rdma_counter_hold(counter);
	}
	return counter_join_reserved(counter, qp, extack);
}

/* Nobody can find a QP that restrack has drained, so that needs no claim. */
static void counter_assert_qp_is_ours(const struct ib_qp *qp)
{
	if (IS_ENABLED(CONFIG_LOCKDEP) && kref_read(&qp->res.kref))
		rdma_qp_assert_claimed();
}

/**
 * rdma_qp_leave() - forget a QP that the provider is done with
 * @qp: a member, which may be destroyed
 * @handle: what its counter was; a stock driver's unbind clears that in the QP
 */
void rdma_qp_leave(struct ib_qp *qp, struct rdma_counter *handle)
{
	struct rdma_qp_counter *counter = rdma_counter_set_owner(handle);

	counter_assert_qp_is_ours(qp);
	WRITE_ONCE(qp->counter, NULL);
	trace_rdma_counter_unbind(handle, counter->id, qp);

	spin_lock(&counter->port->device->lock);
	rdma_counter_members_remove(&counter->members, qp);
	counter_unlock_and_close_if_unwanted(counter);
}

/* Return: NULL for an unbound QP. */
struct rdma_qp_counter *rdma_qp_counter_of(const struct ib_qp *qp)
{
	return qp->counter ? rdma_counter_set_owner(qp->counter) : NULL;
}

/* Return a bound QP to the default set. If that fails, it stays. */
int rdma_qp_unbind(struct ib_qp *qp, struct netlink_ext_ack *extack)
{
	struct rdma_counter *handle = qp->counter;
	int ret;

	rdma_qp_assert_claimed();

	ret = rdma_counter_set_unbind(rdma_qp_counter_of(qp)->set, qp, extack);
	if (!ret)
		rdma_qp_leave(qp, handle);
	return ret;
}

/* If its provider wants that. The QP is still a member, so the set outlives it. */
void rdma_qp_unbind_for_destroy(struct ib_qp *qp)
{
	struct rdma_qp_counter *counter = rdma_qp_counter_of(qp);

	counter_assert_qp_is_ours(qp);

	if (counter->port->hw->ops->unbind_before_destroy &&
	    !rdma_counter_set_unbind(counter->set, qp, NULL))
		WRITE_ONCE(qp->counter, NULL);
}

/* Return: 0 for an unbound QP. */
u32 rdma_qp_counter_id(const struct ib_qp *qp)
{
	return qp->counter ? rdma_qp_counter_of(qp)->id : 0;
}
EXPORT_SYMBOL_IF_KUNIT(rdma_qp_counter_id);
