// SPDX-License-Identifier: GPL-2.0
/*
 * The life of one counter. It has three ends, in this order:
 *
 *  - Users see it, by id and by key, until its last QP leaves. A job's counter
 *    stays for as long as the job runs.
 *  - Its hardware set lives on while the provider holds it, because a QP
 *    context may still name the set. Sweeps go on reading it.
 *  - Its memory lives on while a reader has a reference. Readers therefore
 *    never delay the other two by more than one query.
 */
#include <linux/netlink.h>
#include <linux/pid.h>
#include <linux/rhashtable.h>
#include <linux/slab.h>

#include "counters_jobs.h"
#include "counters_trace.h"
#include "restrack.h"

/* The rdma tool reads an id as a signed number. */
#define COUNTER_IDS XA_LIMIT(1, INT_MAX)

static const struct rhashtable_params key_params = {
	.key_len = sizeof(struct rdma_counter_key),
	.key_offset = offsetof(struct rdma_core_counter, key),
	.head_offset = offsetof(struct rdma_core_counter, key_node),
	.automatic_shrinking = true,
};

int rdma_counter_tables_init(struct rdma_counter_device *device)
{
	xa_init_flags(&device->sets, XA_FLAGS_ALLOC1);
	return rhashtable_init(&device->keys, &key_params);
}

void rdma_counter_tables_destroy(struct rdma_counter_device *device)
{
	rhashtable_destroy(&device->keys);
	WARN_ON(!xa_empty(&device->sets));
}

/**
 * rdma_counter_priv() - the provider's part of a counter
 * @counter: any counter of that provider
 *
 * Return: &rdma_counter_ops.priv_size bytes, valid from alloc through free
 */
void *rdma_counter_priv(struct rdma_counter *counter)
{
	return to_core_counter(counter)->priv;
}
EXPORT_SYMBOL_GPL(rdma_counter_priv);

/**
 * rdma_counter_has_optional() - whether a counter wants the optional fields
 * @counter: any counter
 *
 * Return: true if the enabled optional fields of its QPs belong in this counter
 * and not in the default set. The answer never changes.
 */
bool rdma_counter_has_optional(struct rdma_counter *counter)
{
	return to_core_counter(counter)->optional;
}
EXPORT_SYMBOL_GPL(rdma_counter_has_optional);

static void free_counter(struct kref *kref)
{
	struct rdma_core_counter *counter =
		container_of(kref, struct rdma_core_counter, base.kref);

	put_pid(counter->key.process);
	rdma_counter_set_destroy(&counter->set);
	kfree_rcu(counter, rcu);
}

/* @counter may be NULL or an error pointer. */
void rdma_counter_put(struct rdma_core_counter *counter)
{
	if (!IS_ERR_OR_NULL(counter))
		kref_put(&counter->base.kref, free_counter);
}

/**
 * rdma_counter_hold() - keep a counter's set although its QPs leave
 * @counter: one that has a QP, is being bound or is already held
 *
 * The set goes on counting in the port's total.
 */
void rdma_counter_hold(struct rdma_counter *counter)
{
	refcount_inc(&to_core_counter(counter)->holds);
}
EXPORT_SYMBOL_GPL(rdma_counter_hold);

static void free_id(struct rdma_core_counter *counter)
{
	xa_erase(&counter->port->device->sets, counter->id);

	/* From here on the account may end, and be freed. */
	if (counter->key.account)
		atomic_dec_return_release(&counter->key.account->sets);
}

/**
 * rdma_counter_drop() - undo rdma_counter_hold()
 * @counter: not to be used afterwards
 *
 * Context: May call &rdma_counter_ops.read and &rdma_counter_ops.free, so the
 * caller may hold a QP's lock, but none that those two take.
 */
void rdma_counter_drop(struct rdma_counter *counter)
{
	struct rdma_core_counter *core = to_core_counter(counter);

	might_sleep();
	if (!refcount_dec_and_test(&core->holds))
		return;

	/* Still in the device's sets: a sweep waits for this read, or does it. */
	scoped_guard(mutex, &core->set.lock) {
		rdma_counter_refresh(core);
		core->has_hardware = false;
	}
	trace_rdma_counter_release(core);
	if (core->port->ops->free)
		core->port->ops->free(counter);

	free_id(core);
	rdma_counter_put(core);
}
EXPORT_SYMBOL_GPL(rdma_counter_drop);

static struct rdma_core_counter *alloc_counter(struct rdma_counter_port *port,
					       const struct rdma_counter_key *key)
{
	struct rdma_core_counter *counter;

	counter = kzalloc(struct_size(counter, priv, port->priv_size), GFP_KERNEL);
	if (!counter)
		return NULL;

	if (rdma_counter_set_init(&counter->set, port->layout.num_fields)) {
		kfree(counter);
		return NULL;
	}

	counter->port = port;
	counter->base.device = port->device->ibdev;
	counter->base.port = port->num;
	kref_init(&counter->base.kref);
	mutex_init(&counter->base.lock);
	refcount_set(&counter->holds, 1);

	if (key) {
		counter->key = *key;
		get_pid(key->process);
		counter->base.mode.mode = RDMA_COUNTER_MODE_AUTO;
		counter->base.mode.mask = port->config.mask;
		counter->base.mode.param.qp_type = key->qp_type;
		counter->optional = port->config.optional;
	} else {
		counter->base.mode.mode = RDMA_COUNTER_MODE_MANUAL;
		counter->optional = true;
	}
	return counter;
}

static int take_id(struct rdma_core_counter *counter)
{
	struct rdma_counter_device *device = counter->port->device;
	int ret;

	ret = xa_alloc_cyclic(&device->sets, &counter->id, counter, COUNTER_IDS,
			      &device->next_id, GFP_KERNEL);
	if (ret < 0)
		return ret;

	if (counter->key.account)
		atomic_inc(&counter->key.account->sets);
	return 0;
}

static bool is_manual(const struct rdma_core_counter *counter)
{
	return counter->base.mode.mode == RDMA_COUNTER_MODE_MANUAL;
}

/* A job's counter is found through its account. */
static bool is_keyed(const struct rdma_core_counter *counter)
{
	return !is_manual(counter) && !counter->key.account;
}

static int publish(struct rdma_core_counter *counter, struct ib_qp *owner)
{
	struct rdma_restrack_entry *res = &counter->base.res;
	int ret = 0;

	counter->base.id = counter->id;
	rdma_restrack_new(res, RDMA_RESTRACK_COUNTER);

	/* The owner's task would pin its cgroup long after it has exited. */
	if (counter->key.account)
		res->user = true;
	else
		rdma_restrack_parent_name(res, &owner->res);
	rdma_restrack_add(res);

	if (!res->valid)
		ret = -ENOMEM;
	else if (is_keyed(counter))
		ret = rhashtable_insert_fast(&counter->port->device->keys,
					     &counter->key_node, key_params);
	if (ret)
		rdma_restrack_del(res);
	return ret;
}

static void unpublish(struct rdma_core_counter *counter)
{
	if (is_keyed(counter))
		rhashtable_remove_fast(&counter->port->device->keys,
				       &counter->key_node, key_params);

	/* Waits for lookups only, and they take no lock: see from_restrack(). */
	rdma_restrack_del(&counter->base.res);
}

/**
 * rdma_counter_create() - make a counter and bind its first QP
 * @port: with the bind lock held
 * @qp: unbound
 * @key: NULL for a manual counter
 * @extack: for the reason of a failure
 *
 * Everything that can fail comes before the bind, which cannot always be undone.
 *
 * Return: the counter, valid while the bind lock is held, or an error pointer
 */
struct rdma_core_counter *rdma_counter_create(struct rdma_counter_port *port,
					      struct ib_qp *qp,
					      const struct rdma_counter_key *key,
					      struct netlink_ext_ack *extack)
{
	struct rdma_core_counter *counter;
	int ret;

	lockdep_assert_held(&port->device->bind_lock);

	counter = alloc_counter(port, key);
	if (!counter)
		return ERR_PTR(-ENOMEM);

	ret = take_id(counter);
	if (ret)
		goto err_put;

	ret = publish(counter, qp);
	if (ret)
		goto err_id;

	ret = port->ops->alloc(&counter->base, extack);
	if (ret) {
		NL_SET_ERR_MSG_WEAK(extack,
				    "The driver cannot allocate a counter set");
		goto err_unpublish;
	}
	trace_rdma_counter_alloc(counter);

	ret = rdma_counter_join(counter, qp, extack);
	if (ret) {
		unpublish(counter);
		rdma_counter_drop(&counter->base);
		return ERR_PTR(ret);
	}

	/* Only now, since a stock driver allocates during the first bind. */
	scoped_guard(mutex, &counter->set.lock)
		counter->has_hardware = true;

	port->num_counters++;
	port->num_manual += is_manual(counter);
	return counter;

err_unpublish:
	unpublish(counter);
err_id:
	free_id(counter);
err_put:
	rdma_counter_put(counter);
	return ERR_PTR(ret);
}

/* Return: the counter, valid while the bind lock is held, or NULL. */
struct rdma_core_counter *
rdma_counter_find_by_key(struct rdma_counter_device *device,
			 const struct rdma_counter_key *key)
{
	lockdep_assert_held(&device->bind_lock);

	return rhashtable_lookup_fast(&device->keys, key, key_params);
}

/* Trade a restrack reference, which blocks removal, for one that does not. */
static struct rdma_core_counter *from_restrack(struct rdma_restrack_entry *res)
{
	struct rdma_core_counter *counter =
		container_of(res, struct rdma_core_counter, base.res);

	kref_get(&counter->base.kref);
	rdma_restrack_put(res);
	return counter;
}

/* Return: a reference to a counter, which may lose its last QP at any time. */
struct rdma_core_counter *rdma_counter_get(struct rdma_counter_port *port,
					   u32 id,
					   struct netlink_ext_ack *extack)
{
	struct rdma_restrack_entry *res;
	struct rdma_core_counter *counter;

	res = rdma_restrack_get_byid(port->device->ibdev, RDMA_RESTRACK_COUNTER,
				     id);
	if (IS_ERR(res))
		return ERR_PTR(rdma_counter_not_found(id, extack));

	counter = from_restrack(res);
	if (counter->port != port) {
		NL_SET_ERR_MSG_FMT(extack, "Counter %u is on port %u", id,
				   counter->port->num);
		rdma_counter_put(counter);
		return ERR_PTR(-EINVAL);
	}
	return counter;
}

int rdma_counter_not_found(u32 id, struct netlink_ext_ack *extack)
{
	NL_SET_ERR_MSG_FMT(extack, "There is no counter %u", id);
	return -ENOENT;
}

/* Return: a restrack reference to the first resource from *@id on, or NULL. */
struct rdma_restrack_entry *rdma_counter_next_resource(struct ib_device *dev,
						       enum rdma_restrack_type type,
						       unsigned long *id)
{
	struct xarray *resources = &dev->res[type].xa;
	struct rdma_restrack_entry *res;

	xa_lock(resources);
	xa_for_each_start(resources, *id, res, *id)
		if (rdma_restrack_get(res))
			break;
	xa_unlock(resources);
	return res;
}

/* Return: a reference to the first counter from *@id on, or NULL. */
struct rdma_core_counter *rdma_counter_get_next(struct ib_device *dev,
						unsigned long *id)
{
	struct rdma_restrack_entry *res;

	res = rdma_counter_next_resource(dev, RDMA_RESTRACK_COUNTER, id);
	return res ? from_restrack(res) : NULL;
}

static struct rdma_counter_member *to_member(const struct rb_node *node)
{
	return rb_entry_safe(node, struct rdma_counter_member, node);
}

/* A destroyed QP's number can be in use again before the QP has left. */
static int compare_member(const void *key, const struct rb_node *node)
{
	const struct ib_qp *a = key, *b = to_member(node)->qp;

	if (a->res.id != b->res.id)
		return a->res.id < b->res.id ? -1 : 1;
	return (a > b) - (a < b);
}

static bool member_less(struct rb_node *a, const struct rb_node *b)
{
	return compare_member(to_member(a)->qp, b) < 0;
}

static int compare_from(const void *key, const struct rb_node *node)
{
	return to_member(node)->qp->res.id < *(const u32 *)key;
}

/* Return: the first member whose QP's restrack id is @qp_id or more, or NULL. */
struct rdma_counter_member *
rdma_counter_member_from(struct rdma_core_counter *counter, u32 qp_id)
{
	lockdep_assert_held(&counter->port->device->bind_lock);

	return to_member(rb_find_first(&qp_id, &counter->members, compare_from));
}

int rdma_counter_join(struct rdma_core_counter *counter, struct ib_qp *qp,
		      struct netlink_ext_ack *extack)
{
	struct rdma_counter_port *port = counter->port;
	struct rdma_counter_member *member;
	int ret;

	lockdep_assert_held(&port->device->bind_lock);

	member = kmalloc(sizeof(*member), GFP_KERNEL);
	if (!member)
		return -ENOMEM;

	ret = port->ops->bind(&counter->base, qp, port->num, extack);
	if (ret) {
		NL_SET_ERR_MSG_WEAK(extack, "The driver cannot bind this QP");
		kfree(member);
		return ret;
	}

	member->qp = qp;
	rb_add(&member->node, &counter->members, member_less);
	WRITE_ONCE(counter->num_members, counter->num_members + 1);
	WRITE_ONCE(qp->counter, &counter->base);
	trace_rdma_counter_bind(counter, qp);
	return 0;
}

/**
 * rdma_counter_retire() - take a counter that has no QP out of sight
 * @counter: with the bind lock held
 *
 * Return: @counter. The caller owes it an rdma_counter_drop(), after unlocking,
 * so that no bind waits for the release.
 */
struct rdma_core_counter *rdma_counter_retire(struct rdma_core_counter *counter)
{
	unpublish(counter);
	counter->port->num_counters--;
	counter->port->num_manual -= is_manual(counter);
	if (counter->key.account)
		counter->key.account->counter = NULL;
	return counter;
}

/**
 * rdma_counter_leave() - forget a QP that the provider is done with
 * @counter: with the bind lock held
 * @qp: a member
 *
 * Return: NULL if the counter stays, else what rdma_counter_retire() returns
 */
struct rdma_core_counter *rdma_counter_leave(struct rdma_core_counter *counter,
					     struct ib_qp *qp)
{
	struct rdma_counter_port *port = counter->port;
	struct rdma_counter_member *member;

	lockdep_assert_held(&port->device->bind_lock);

	member = to_member(rb_find(qp, &counter->members, compare_member));
	rb_erase(&member->node, &counter->members);
	kfree(member);
	WRITE_ONCE(counter->num_members, counter->num_members - 1);
	WRITE_ONCE(qp->counter, NULL);
	trace_rdma_counter_unbind(counter, qp);

	/* UCX reads the set's id from a throwaway QP, and goes on using it. */
	if (counter->num_members || (counter->key.account && port->config.jobs))
		return NULL;
	return rdma_counter_retire(counter);
}
