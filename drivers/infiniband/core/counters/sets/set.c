// SPDX-License-Identifier: GPL-2.0
/*
 * Hardware sets, and every call to a provider about one. A set has two ends:
 *
 *  - Its hardware stays while it is pinned: by its owner, and by the provider for
 *    as long as a QP's context may name it. Then comes one final read.
 *  - Its memory stays while it is referenced. So a reader never delays the first
 *    end by more than one query.
 *
 * Drivers know a set by its handle, the kernel's frozen struct rdma_counter.
 */
#include <linux/sched.h>
#include <linux/slab.h>
#include <trace/events/rdma_counters.h>

#include "pace.h"
#include "set.h"
#include "totals.h"

struct rdma_counter_set {
	struct rdma_counter_hw_port *hw;
	struct list_head node;
	refcount_t refs;
	refcount_t pins;
	u32 id;
	bool was_bound;		/* a stock driver allocates only during the first bind */
	bool is_released;	/* guarded by the reading's lock */
	u8 losses;		/* likewise: a bit for each gap that has been reported */
	pid_t checked_in_exit_of;	/* likewise: for errors, before a QP was torn down */
	atomic_t is_marked;
	struct rdma_counter_set *parent;
	struct list_head children;	/* guarded by the port's lock */
	struct list_head sibling_node;
	void *owner;
	struct rdma_counter_holder holder;
	struct rdma_counter_reading reading;
	struct rdma_counter handle;
	/* The provider's part, then the reading's arrays, then the owner's part. */
	u8 priv[] __aligned(sizeof(u64));
};

/* A stock driver's own type embeds the handle, and goes on behind it. */
static_assert(offsetof(struct rdma_counter_set, priv) ==
	      offsetofend(struct rdma_counter_set, handle));

static struct rdma_counter_set *set_of(struct rdma_counter *handle)
{
	return container_of(handle, struct rdma_counter_set, handle);
}

/* Return: a reference to a set that has no hardware yet, or NULL. */
struct rdma_counter_set *rdma_counter_set_create(struct rdma_counter_hw_port *hw,
						 const struct rdma_counter_set_params *params)
{
	size_t num_values = RDMA_COUNTER_READING_ARRAYS * hw->layout.num_fields;
	size_t priv_size = ALIGN(hw->layout.priv_size, sizeof(u64));
	struct rdma_counter_set *set;
	u64 *storage;

	set = kzalloc(struct_size(set, priv, priv_size + num_values * sizeof(u64) +
				  params->owner_size), GFP_KERNEL_ACCOUNT);
	if (!set)
		return NULL;

	storage = (void *)set->priv + priv_size;
	rdma_counter_reading_init(hw, &set->reading, storage, params->subtotal);
	set->reading.has_optional = params->has_optional;
	set->reading.sums[1] = params->part;
	if (params->parent) {
		set->parent = set_of(params->parent);
		set->reading.sums[2] = set->parent->reading.total;
	}
	INIT_LIST_HEAD(&set->children);
	set->hw = hw;
	set->id = params->id;
	set->owner = storage + num_values;
	set->holder = (struct rdma_counter_holder){ params->ops, hw, params->subject };
	refcount_set(&set->refs, 1);

	set->handle.device = hw->ibdev;
	set->handle.port = hw->num;
	set->handle.id = params->id;
	kref_init(&set->handle.kref);
	mutex_init(&set->handle.lock);

	guard(spinlock)(&hw->lock);
	list_add(&set->node, &hw->sets);
	return set;
}

void rdma_counter_set_ref(struct rdma_counter_set *set)
{
	refcount_inc(&set->refs);
}

void rdma_counter_set_unref(struct rdma_counter_set *set)
{
	if (!refcount_dec_and_lock(&set->refs, &set->hw->lock))
		return;
	list_del(&set->node);
	spin_unlock(&set->hw->lock);

	WARN_ON(refcount_read(&set->pins));
	kfree(set);
}

struct rdma_counter *rdma_counter_set_handle(struct rdma_counter_set *set)
{
	return &set->handle;
}

void *rdma_counter_set_owner(struct rdma_counter *handle)
{
	return set_of(handle)->owner;
}

struct rdma_counter_holder *rdma_counter_set_holder(struct rdma_counter_set *set)
{
	return &set->holder;
}

/* Return: the lock that has been taken, if the provider needs one. */
static struct mutex *set_take_turn(struct rdma_counter_hw_port *hw)
{
	might_sleep();
	if (hw->ops->concurrent)
		return NULL;

	mutex_lock(&hw->device->serial_lock);
	return &hw->device->serial_lock;
}

static void set_end_turn(struct mutex *turn)
{
	if (turn)
		mutex_unlock(turn);
}

DEFINE_FREE(set_end_turn, struct mutex *, set_end_turn(_T))

/* On success the set is pinned once, for its owner. */
int rdma_counter_set_alloc_hardware(struct rdma_counter_set *set,
				    struct netlink_ext_ack *extack)
{
	struct mutex *turn __free(set_end_turn) = set_take_turn(set->hw);
	const struct rdma_counter_holder_ops *ops = set->holder.ops;
	int ret = ops->admit ? ops->admit(&set->holder) : 0;

	if (ret)
		return ret;

	/* The provider may pin and unpin it meanwhile. */
	refcount_set(&set->pins, 1);
	ret = set->hw->ops->alloc(&set->handle, extack);
	if (ret) {
		refcount_set(&set->pins, 0);
		if (ops->released)
			ops->released(&set->holder);
		NL_SET_ERR_MSG_WEAK(extack, "The driver cannot allocate a counter set");
		return ret;
	}

	if (set->parent) {
		refcount_inc(&set->parent->pins);
		guard(spinlock)(&set->hw->lock);
		list_add(&set->sibling_node, &set->parent->children);
	}
	atomic_inc(&set->hw->device->sets_held);
	rdma_counter_set_ref(set);
	trace_rdma_counter_alloc(&set->handle, set->id);
	return 0;
}

int rdma_counter_set_bind(struct rdma_counter_set *set, struct ib_qp *qp,
			  struct netlink_ext_ack *extack)
{
	struct mutex *turn __free(set_end_turn) = set_take_turn(set->hw);
	int ret = set->hw->ops->bind(&set->handle, qp, set->hw->num, extack);

	if (ret) {
		NL_SET_ERR_MSG_WEAK(extack, "The driver cannot bind this QP");
		return ret;
	}

	/* Pairs with set_refresh(), whose lock a bind must not wait for. */
	smp_store_release(&set->was_bound, true);
	return 0;
}

int rdma_counter_set_unbind(struct rdma_counter_set *set, struct ib_qp *qp,
			    struct netlink_ext_ack *extack)
{
	struct mutex *turn __free(set_end_turn) = set_take_turn(set->hw);
	int ret = set->hw->ops->unbind(&set->handle, qp, set->hw->num, extack);

	if (ret)
		NL_SET_ERR_MSG_WEAK(extack, "The driver cannot unbind this QP");
	return ret;
}

/* Either may be NULL, for the default set. */
int rdma_counter_set_move(struct rdma_counter_hw_port *hw, struct ib_qp *qp,
			  struct rdma_counter *from, struct rdma_counter *to)
{
	int ret = hw->ops->move(qp, from, to);

	if (ret || !to)
		return ret;

	/* Pairs with set_refresh(). */
	smp_store_release(&set_of(to)->was_bound, true);
	return 0;
}

static void set_report_loss(struct rdma_counter_set *set, enum rdma_counter_gap gap)
	__must_hold(&set->reading.lock)
{
	if (set->holder.ops->uncounted && !(set->losses & BIT(gap)))
		set->holder.ops->uncounted(&set->holder, gap, true);
	set->losses |= BIT(gap);
}

static void set_refresh(struct rdma_counter_set *set,
			int (*read)(struct rdma_counter *counter, u64 *values))
	__must_hold(&set->reading.lock)
{
	unsigned int flags;

	/* Pairs with rdma_counter_set_bind(). */
	if (!smp_load_acquire(&set->was_bound) || set->is_released)
		return;

	flags = rdma_counter_reading_refresh(set->hw, &set->reading, read, &set->handle);
	if (set->holder.ops->counted &&
	    (flags & (RDMA_COUNTER_READ_TRAFFIC | RDMA_COUNTER_READ_ERRORS)))
		set->holder.ops->counted(&set->holder, flags);
	if (flags & RDMA_COUNTER_READ_LOST)
		set_report_loss(set, RDMA_COUNTER_GAP_READ_FAILED);
	if (flags & RDMA_COUNTER_READ_RESTARTED)
		set_report_loss(set, RDMA_COUNTER_GAP_OTHER);
}

/* For a set whose QP is about to be torn down. It costs one query at most. */
bool rdma_counter_set_is_free_of_errors(struct rdma_counter *handle)
{
	pid_t exiting = current->flags & PF_EXITING ? current->pid : 0;
	struct rdma_counter_set *set = set_of(handle);
	const struct rdma_counter_ops *ops = set->hw->ops;

	if (rdma_counter_totals_have_errors(set->hw, set->reading.total))
		return false;

	guard(mutex)(&set->reading.lock);

	/* An exit needs one reading: what fails once its program has gone is no failure. */
	if (!exiting || exiting != set->checked_in_exit_of)
		set_refresh(set, ops->read_errors ?: ops->read);
	set->checked_in_exit_of = exiting;
	return !set->reading.is_stale &&
	       !rdma_counter_totals_have_errors(set->hw, set->reading.total);
}
EXPORT_SYMBOL_IF_KUNIT(rdma_counter_set_is_free_of_errors);

/**
 * rdma_counter_pin_set() - keep a counter's set although its QPs leave
 * @counter: one that has a QP, is being bound or is already pinned
 *
 * The set goes on counting in the port's total.
 */
void rdma_counter_pin_set(struct rdma_counter *counter)
{
	refcount_inc(&set_of(counter)->pins);
}
EXPORT_SYMBOL_GPL(rdma_counter_pin_set);

/**
 * rdma_counter_try_pin_set() - rdma_counter_pin_set() for any counter
 * @counter: one whose &rdma_counter_ops.alloc will succeed, and whose free has not ended
 *
 * Return: false if its set is being released
 */
bool rdma_counter_try_pin_set(struct rdma_counter *counter)
{
	return refcount_inc_not_zero(&set_of(counter)->pins);
}
EXPORT_SYMBOL_GPL(rdma_counter_try_pin_set);

/**
 * rdma_counter_unpin_set() - undo rdma_counter_pin_set()
 * @counter: not to be used afterwards
 *
 * Context: May call &rdma_counter_ops.read and &rdma_counter_ops.free, so the
 * caller may hold a QP's lock, but none that those two take.
 */
void rdma_counter_unpin_set(struct rdma_counter *counter)
{
	struct rdma_counter_set *set = set_of(counter);
	struct rdma_counter_hw_port *hw = set->hw;

	might_sleep();
	if (!refcount_dec_and_test(&set->pins))
		return;

	/* It is still listed, so a sweep waits for this read, or does it. */
	scoped_guard(mutex, &set->reading.lock) {
		set_refresh(set, hw->ops->read);
		if (set->reading.is_stale)
			set_report_loss(set, RDMA_COUNTER_GAP_READ_FAILED);
		set->is_released = true;
	}
	trace_rdma_counter_release(counter, set->id);
	if (hw->ops->free)
		hw->ops->free(counter);
	atomic_dec(&hw->device->sets_held);

	if (set->parent) {
		scoped_guard(spinlock, &hw->lock)
			list_del(&set->sibling_node);
		rdma_counter_unpin_set(&set->parent->handle);
	}

	/* In this order, so that whoever waits for a set finds the holder done with it. */
	if (set->holder.ops->released)
		set->holder.ops->released(&set->holder);
	if (set->was_bound)
		atomic_inc_return(&hw->device->sets_freed);
	rdma_counter_set_unref(set);
}
EXPORT_SYMBOL_GPL(rdma_counter_unpin_set);

/**
 * rdma_counter_priv() - the provider's part of a counter
 * @counter: any counter of that provider
 *
 * Return: &rdma_counter_ops.priv_size bytes, valid from alloc through free
 */
void *rdma_counter_priv(struct rdma_counter *counter)
{
	return set_of(counter)->priv;
}
EXPORT_SYMBOL_GPL(rdma_counter_priv);

/**
 * rdma_counter_overdraft() - by how many sets a new counter may exceed the budget
 * @counter: the one that is being allocated
 *
 * Return: the sets that totals by peer owe, or 0 if @counter is for such a total itself
 */
unsigned int rdma_counter_overdraft(struct rdma_counter *counter)
{
	struct rdma_counter_set *set = set_of(counter);

	return set->holder.side ? 0 : atomic_read(&set->hw->device->sets_owed);
}
EXPORT_SYMBOL_GPL(rdma_counter_overdraft);

/**
 * rdma_counter_has_optional() - whether a counter wants the optional fields
 * @counter: any counter
 *
 * Return: true if the enabled optional fields of its QPs belong in this counter
 * and not in the default set. The answer never changes.
 */
bool rdma_counter_has_optional(struct rdma_counter *counter)
{
	return set_of(counter)->reading.has_optional;
}
EXPORT_SYMBOL_GPL(rdma_counter_has_optional);

/**
 * rdma_counter_missed() - report that a bind has not reached the hardware
 * @counter: the QP's counter
 * @qp: a QP whose bind has failed in part, or later
 * @error: why; -EADDRINUSE if it names a set of its program's own
 *
 * The QP stays bound, but counts elsewhere. It is counted as a miss.
 */
void rdma_counter_missed(struct rdma_counter *counter, struct ib_qp *qp, int error)
{
	struct rdma_counter_set *set = set_of(counter);

	rdma_counter_count_miss(set->hw, qp, error);
	if (set->holder.ops->uncounted)
		set->holder.ops->uncounted(&set->holder, rdma_counter_gap_of(error), false);
}
EXPORT_SYMBOL_GPL(rdma_counter_missed);

/**
 * rdma_counter_take_room() - ask whether a QP may have a place in a table that all share
 * @counter: the QP's counter
 * @capacity: for how many QPs the device's table has room
 *
 * Users get the same shares of that room as of the sets.
 *
 * Return: 0 or -EDQUOT
 */
int rdma_counter_take_room(struct rdma_counter *counter, unsigned int capacity)
{
	struct rdma_counter_holder *holder = &set_of(counter)->holder;

	return holder->ops->take_room ? holder->ops->take_room(holder, capacity) : 0;
}
EXPORT_SYMBOL_GPL(rdma_counter_take_room);

/**
 * rdma_counter_give_room() - undo rdma_counter_take_room()
 * @counter: the same
 */
void rdma_counter_give_room(struct rdma_counter *counter)
{
	struct rdma_counter_holder *holder = &set_of(counter)->holder;

	if (holder->ops->give_room)
		holder->ops->give_room(holder);
}
EXPORT_SYMBOL_GPL(rdma_counter_give_room);

bool rdma_counter_set_counts(const struct rdma_counter_set *set, unsigned int index)
{
	return rdma_counter_reading_counts(set->hw, &set->reading, index);
}

/* As of the set's last query. */
void rdma_counter_set_copy_totals(struct rdma_counter_set *set, u64 *values)
{
	const u64 *total = set->reading.total;

	rdma_counter_totals_copy(set->hw, values, &total, 1);
}
EXPORT_SYMBOL_IF_KUNIT(rdma_counter_set_copy_totals);

/* Return: whether its last query has failed. */
bool rdma_counter_set_is_stale(const struct rdma_counter_set *set)
{
	return READ_ONCE(set->reading.is_stale);
}

/* For the next rdma_counter_sets_refresh_marked(). */
void rdma_counter_set_mark(struct rdma_counter_set *set)
{
	struct rdma_counter_set *child;

	atomic_set(&set->is_marked, true);

	guard(spinlock)(&set->hw->lock);
	list_for_each_entry(child, &set->children, sibling_node)
		atomic_set(&child->is_marked, true);
}

/* Trades the reference on @prev, if any, for one on the next set. */
static struct rdma_counter_set *set_next(struct rdma_counter_hw_port *hw,
					 struct rdma_counter_set *prev)
{
	struct list_head *head = &hw->sets, *node;
	struct rdma_counter_set *set = NULL;

	scoped_guard(spinlock, &hw->lock) {
		node = prev ? prev->node.next : head->next;
		if (node != head) {
			set = list_entry(node, struct rdma_counter_set, node);
			rdma_counter_set_ref(set);
		}
	}
	if (prev)
		rdma_counter_set_unref(prev);
	cond_resched();
	return set;
}

/* After the provider's prefetch. */
void rdma_counter_sets_refresh_prefetched(struct rdma_counter_hw_port *hw)
{
	struct rdma_counter_set *set = NULL;

	while ((set = set_next(hw, set))) {
		guard(mutex)(&set->reading.lock);
		set_refresh(set, hw->ops->read_prefetched ?: hw->ops->read);
		atomic_inc(&hw->sets_swept);
	}
}

/* Those that the port's pace wants. */
void rdma_counter_sets_refresh_busy(struct rdma_counter_hw_port *hw)
{
	struct rdma_counter_set *set = NULL;

	while ((set = set_next(hw, set))) {
		guard(mutex)(&set->reading.lock);
		if (rdma_counter_pace_wants(hw, &set->reading))
			set_refresh(set, hw->ops->read);
		atomic_inc(&hw->sets_swept);
	}
}

void rdma_counter_sets_refresh_marked(struct rdma_counter_hw_port *hw)
{
	struct rdma_counter_set *set = NULL;

	while ((set = set_next(hw, set))) {
		if (!atomic_xchg(&set->is_marked, false))
			continue;

		guard(mutex)(&set->reading.lock);
		set_refresh(set, hw->ops->read);
	}
}

/* Those for which no query is under way. */
void rdma_counter_sets_refresh_unlocked(struct rdma_counter_hw_port *hw)
{
	struct rdma_counter_set *set = NULL;

	while ((set = set_next(hw, set))) {
		if (!mutex_trylock(&set->reading.lock))
			continue;

		set_refresh(set, hw->ops->read);
		mutex_unlock(&set->reading.lock);
	}
}

/* A field that was switched off will start from zero in hardware. */
void rdma_counter_sets_restart_field(struct rdma_counter_hw_port *hw, unsigned int index)
{
	struct rdma_counter_set *set = NULL;

	scoped_guard(mutex, &hw->default_set.lock)
		hw->default_set.raw[index] = 0;

	while ((set = set_next(hw, set))) {
		guard(mutex)(&set->reading.lock);
		set->reading.raw[index] = 0;
	}
}
