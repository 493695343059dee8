// SPDX-License-Identifier: GPL-2.0
/*
 * A sweep is one query for each set of a port. Readers leave it to a worker, so
 * they share it and can be killed while they wait.
 *
 * A reader's sweep of the port ends in a snapshot of its totals. Every interface
 * shows that snapshot, so none lags behind what another has shown.
 *
 * With no reader present, narrow fields are polled often enough to see every wrap. While
 * a query holds the sweeps up, the poll passes it by and reads the other sets.
 */
#include "pace.h"
#include "sweep.h"
#include "totals.h"

/* Unless the port is fast, a wrap is still seen if two polls in a row fail. */
#define POLLS_PER_WRAP 4

/* So often the jobs' wide sets are read, which bounds what a dying device takes with it. */
#define JOBS_POLL_PERIOD (4 * HZ)

/* For a caller that sends commands anyway. It leaves the snapshot as it is. */
void rdma_counter_sweep_now(struct rdma_counter_hw_port *hw, unsigned int scope)
{
	if (hw->ops->prefetch_sets)
		hw->ops->prefetch_sets(hw->ibdev, hw->num);
	if ((scope & RDMA_COUNTER_SWEEP_DEFAULT) && rdma_counter_has_fields(hw)) {
		guard(mutex)(&hw->default_set.lock);
		rdma_counter_reading_refresh(hw, &hw->default_set, NULL, NULL);
		atomic_inc(&hw->sets_swept);
	}
	if (scope & RDMA_COUNTER_SWEEP_COUNTERS)
		rdma_counter_sets_refresh_prefetched(hw);
}

/* Return: the least width among the fields that the sets of a scope count. */
static unsigned int sweep_least_bits(const struct rdma_counter_hw_port *hw, unsigned int scope)
{
	unsigned int i, bits = 64;

	for (i = 0; i < hw->layout.num_fields; i++)
		if (((scope & RDMA_COUNTER_SWEEP_DEFAULT) &&
		     !rdma_counter_field_is(hw, i, RDMA_COUNTER_FIELD_GAUGE)) ||
		    ((scope & RDMA_COUNTER_SWEEP_COUNTERS) && hw->layout.bindable &&
		     !rdma_counter_field_is(hw, i, RDMA_COUNTER_FIELD_PORT_WIDE)))
			bits = min_t(unsigned int, bits, hw->layout.fields[i].bits);
	return bits;
}

static unsigned int sweep_narrow_scope(const struct rdma_counter_hw_port *hw)
{
	unsigned int scope, narrow = 0;

	for (scope = RDMA_COUNTER_SWEEP_DEFAULT; scope & RDMA_COUNTER_SWEEP_ALL; scope <<= 1)
		narrow |= sweep_least_bits(hw, scope) < 64 ? scope : 0;
	return narrow;
}

static bool sweep_pace_wants_default(struct rdma_counter_hw_port *hw)
{
	guard(mutex)(&hw->default_set.lock);
	return rdma_counter_pace_wants(hw, &hw->default_set);
}

/* Read the busy sets of a fast port. Return: whether the others must be read too. */
static bool sweep_catch_up(struct rdma_counter_hw_port *hw, unsigned int narrow)
{
	if (!rdma_counter_pace_is_fast(hw))
		return false;

	if ((narrow & RDMA_COUNTER_SWEEP_DEFAULT) && sweep_pace_wants_default(hw))
		rdma_counter_sweep_now(hw, RDMA_COUNTER_SWEEP_DEFAULT);
	rdma_counter_sets_refresh_busy(hw);
	rdma_counter_pace_read(hw);
	return !rdma_counter_pace_is_explained(hw);
}

static void sweep_with_pace(struct rdma_counter_hw_port *hw, unsigned int scope)
{
	unsigned int narrow = sweep_narrow_scope(hw);
	struct rdma_counter_round round;

	rdma_counter_pace_read(hw);
	if (!(scope & RDMA_COUNTER_SWEEP_ALL) && !sweep_catch_up(hw, narrow))
		return;

	round = rdma_counter_pace_begin_round(hw);
	rdma_counter_sweep_now(hw, scope | narrow);
	rdma_counter_pace_end_round(hw, round);
}

static unsigned long sweep_run(struct rdma_shared_work *shared, unsigned int scope)
{
	struct rdma_counter_hw_port *hw = container_of(shared, struct rdma_counter_hw_port, sweeps);

	if (scope & RDMA_COUNTER_SWEEP_PACE)
		sweep_with_pace(hw, scope);
	else if (scope & RDMA_COUNTER_SWEEP_ALL)
		rdma_counter_sweep_now(hw, scope);
	if (scope & RDMA_COUNTER_SWEEP_SNAPSHOT) {
		guard(spinlock)(&hw->lock);
		memcpy(hw->snapshot, hw->total, hw->layout.num_fields * sizeof(u64));
		hw->snapshot_time = get_jiffies_64();
	}
	return 0;
}

static unsigned long sweep_run_queries(struct rdma_shared_work *shared, unsigned int wishes)
{
	rdma_counter_sets_refresh_marked(container_of(shared, struct rdma_counter_hw_port,
						      queries));
	return 0;
}

static unsigned long sweep_run_bypass(struct rdma_shared_work *shared, unsigned int scope)
{
	struct rdma_counter_hw_port *hw = container_of(shared, struct rdma_counter_hw_port, bypass);

	if ((scope & RDMA_COUNTER_SWEEP_DEFAULT) && mutex_trylock(&hw->default_set.lock)) {
		rdma_counter_reading_refresh(hw, &hw->default_set, NULL, NULL);
		mutex_unlock(&hw->default_set.lock);
	}
	if (scope & RDMA_COUNTER_SWEEP_COUNTERS)
		rdma_counter_sets_refresh_unlocked(hw);
	return 0;
}

/* Return: whether a sweep is under way that has not got on since the last call. */
static bool sweep_stands_still(struct rdma_counter_hw_port *hw)
{
	int before = hw->swept_at_poll;

	hw->swept_at_poll = atomic_read(&hw->sets_swept);

	guard(spinlock)(&hw->lock);
	return hw->sweeps.serving && hw->swept_at_poll == before;
}

/* Return: the jiffies until it is due again. */
static unsigned long sweep_if_due(struct rdma_counter_hw_port *hw, unsigned int scope, u64 *last,
				  unsigned long period)
{
	u64 now = get_jiffies_64();

	if (now - *last >= period) {
		*last = now;
		if ((scope & RDMA_COUNTER_SWEEP_ALL) && sweep_stands_still(hw))
			rdma_shared_work_request(&hw->bypass, scope, false);
		rdma_shared_work_request(&hw->sweeps, scope, false);
	}
	return *last + period - now;
}

/**
 * rdma_counter_poll() - ask for the sweeps that are due, without waiting for them
 * @hw: the port, whose worker is the caller
 * @has_jobs: its counters are to be read now and then, even if they are wide
 *
 * Return: the jiffies until the next call, or 0 for never
 */
unsigned long rdma_counter_poll(struct rdma_counter_hw_port *hw, bool has_jobs)
{
	unsigned int bits = sweep_least_bits(hw, RDMA_COUNTER_SWEEP_ALL);
	unsigned int scope = sweep_narrow_scope(hw);
	unsigned long period = 3600 * HZ, next;

	if (bits <= 41)
		period = msecs_to_jiffies(div_u64(BIT_ULL(bits), POLLS_PER_WRAP *
						  RDMA_COUNTER_MAX_EVENTS_PER_MSEC));
	if (has_jobs && hw->layout.bindable) {
		scope |= RDMA_COUNTER_SWEEP_COUNTERS;
		period = bits > 32 ? JOBS_POLL_PERIOD : period;
	}
	if (!scope)
		return 0;

	if (!rdma_counter_has_pace(hw))
		return sweep_if_due(hw, scope, &hw->polled_at, period);

	next = sweep_if_due(hw, scope | RDMA_COUNTER_SWEEP_PACE, &hw->polled_at, period);
	hw->paced_at = max(hw->paced_at, hw->polled_at);
	return min(next, sweep_if_due(hw, RDMA_COUNTER_SWEEP_PACE, &hw->paced_at,
				      RDMA_COUNTER_PACE_PERIOD));
}

static int sweep_await(struct rdma_shared_work *shared, unsigned int scope, bool may_have_begun)
{
	u64 ticket = rdma_shared_work_request(shared, scope, may_have_begun);

	/* While the device comes or goes, a worker could outlive its driver. */
	return ticket ? rdma_shared_work_await(shared, ticket, MAX_SCHEDULE_TIMEOUT) :
			shared->run(shared, scope);
}

/**
 * rdma_counter_await_sweep() - have totals take in every event from before this call
 * @hw: the port
 * @scope: &enum rdma_counter_sweep_scope
 *
 * Return: 0, or -EINTR if the caller has been killed
 */
int rdma_counter_await_sweep(struct rdma_counter_hw_port *hw, unsigned int scope)
{
	return sweep_await(&hw->sweeps, scope, false);
}

/**
 * rdma_counter_await_sweep_unless_stuck() - rdma_counter_await_sweep(), while that goes on
 * @hw: the port
 * @scope: &enum rdma_counter_sweep_scope
 *
 * Return: 0; -ETIMEDOUT if a query hangs, so that totals may be old; or -EINTR
 */
int rdma_counter_await_sweep_unless_stuck(struct rdma_counter_hw_port *hw, unsigned int scope)
{
	u64 ticket = rdma_shared_work_request(&hw->sweeps, scope, false);
	int ret, swept;

	if (!ticket)
		return rdma_counter_await_sweep(hw, scope);

	do {
		swept = atomic_read(&hw->sets_swept);
		ret = rdma_shared_work_await(&hw->sweeps, ticket, RDMA_COUNTER_PATIENCE);
	} while (ret == -ETIMEDOUT && swept != atomic_read(&hw->sets_swept));
	return ret;
}

/* As rdma_counter_await_sweep(), for one set. */
int rdma_counter_await_query(struct rdma_counter_hw_port *hw, struct rdma_counter_set *set)
{
	rdma_counter_set_mark(set);
	return sweep_await(&hw->queries, RDMA_COUNTER_SWEEP_COUNTERS, false);
}
EXPORT_SYMBOL_IF_KUNIT(rdma_counter_await_query);

/**
 * rdma_counter_await_recent_sweep() - have a snapshot that is within its lifespan
 * @hw: the port
 *
 * The age counts from the end of the sweep, or a sweep that takes longer than the
 * lifespan would be repeated for every file. A lifespan of 0 always queries.
 *
 * Return: 0, or -EINTR if the caller has been killed
 */
int rdma_counter_await_recent_sweep(struct rdma_counter_hw_port *hw)
{
	unsigned long lifespan;
	bool is_recent;

	spin_lock(&hw->lock);
	lifespan = hw->lifespan;
	is_recent = hw->snapshot_time && get_jiffies_64() - hw->snapshot_time < lifespan;
	spin_unlock(&hw->lock);

	return is_recent ? 0 : sweep_await(&hw->sweeps, RDMA_COUNTER_SWEEP_PORT, lifespan);
}

void rdma_counter_copy_snapshot(struct rdma_counter_hw_port *hw, unsigned int first,
				unsigned int count, u64 *values)
{
	guard(spinlock)(&hw->lock);
	memcpy(values, hw->snapshot + first, count * sizeof(*values));
}

/* In jiffies. */
void rdma_counter_set_lifespan(struct rdma_counter_hw_port *hw, unsigned long lifespan)
{
	guard(spinlock)(&hw->lock);
	hw->lifespan = lifespan;
}
EXPORT_SYMBOL_IF_KUNIT(rdma_counter_set_lifespan);

/* Workers take over once these are opened. */
void rdma_counter_sweeps_init(struct rdma_counter_hw_port *hw)
{
	hw->lifespan = msecs_to_jiffies(hw->layout.lifespan_ms);
	hw->polled_at = get_jiffies_64();
	hw->paced_at = hw->polled_at;
	hw->swept_at_poll = -1;
	rdma_shared_work_init(&hw->sweeps, hw->device->wq, &hw->lock, sweep_run);
	rdma_shared_work_init(&hw->queries, hw->device->wq, &hw->lock, sweep_run_queries);
	rdma_shared_work_init(&hw->bypass, hw->device->wq, &hw->lock, sweep_run_bypass);
}
