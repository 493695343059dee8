// SPDX-License-Identifier: GPL-2.0
/*
 * Totals grow by deltas. What is new in a reading of one set is added to the set's
 * total, to one subtotal and to the port's. Nothing is ever subtracted, so a total
 * cannot fall, a narrow field is widened by the delta's arithmetic, and history is
 * simply what released sets have left in the port's total.
 *
 * A total is an array with a value for each field. Its owner may be in any layer,
 * but reads and changes it only through this file.
 */
#include <linux/slab.h>

#include "pace.h"
#include "totals.h"

int rdma_counter_totals_create(struct rdma_counter_hw_port *hw)
{
	unsigned int size = hw->layout.num_fields;

	hw->total = kcalloc((3 + RDMA_COUNTER_READING_ARRAYS) * size, sizeof(u64), GFP_KERNEL);
	if (!hw->total)
		return -ENOMEM;

	hw->unattributed = hw->total + size;
	hw->snapshot = hw->unattributed + size;
	rdma_counter_reading_init(hw, &hw->default_set, hw->snapshot + size, NULL);
	hw->default_set.is_default = true;
	rdma_counter_pace_init(hw);
	return 0;
}

/* As of one instant, one behind the other. */
void rdma_counter_totals_copy(struct rdma_counter_hw_port *hw, u64 *to, const u64 * const *from,
			      unsigned int count)
{
	guard(spinlock)(&hw->lock);
	for (; count--; to += hw->layout.num_fields)
		memcpy(to, *from++, hw->layout.num_fields * sizeof(*to));
}

static s64 totals_errors_in(const struct rdma_counter_hw_port *hw, unsigned int index, u64 value)
{
	if (rdma_counter_field_is(hw, index, RDMA_COUNTER_FIELD_CANCELLED))
		return -value;
	return hw->layout.fields[index].kind == RDMA_COUNTERS_KIND_ERROR ? value : 0;
}

bool rdma_counter_totals_have_errors(struct rdma_counter_hw_port *hw, const u64 *total)
{
	unsigned int i;
	s64 errors = 0;

	guard(spinlock)(&hw->lock);
	for (i = 0; i < hw->layout.num_fields; i++)
		errors += totals_errors_in(hw, i, total[i]);
	return errors > 0;
}

void rdma_counter_totals_add(struct rdma_counter_hw_port *hw, u64 *to, const u64 *from)
{
	unsigned int i;

	guard(spinlock)(&hw->lock);
	for (i = 0; i < hw->layout.num_fields; i++)
		to[i] += from[i];
}

/**
 * rdma_counter_reading_init() - start on a set that reads zero
 * @hw: its port
 * @reading: zeroed
 * @storage: %RDMA_COUNTER_READING_ARRAYS zeroed arrays
 * @subtotal: must outlive the last commit; NULL for the unattributed one
 */
void rdma_counter_reading_init(struct rdma_counter_hw_port *hw,
			       struct rdma_counter_reading *reading, u64 *storage,
			       u64 *subtotal)
{
	mutex_init(&reading->lock);
	reading->raw = storage;
	reading->fresh = reading->raw + hw->layout.num_fields;
	reading->total = reading->fresh + hw->layout.num_fields;
	reading->sums[0] = subtotal ?: hw->unattributed;
	rdma_counter_pace_note_new(hw, reading);
}

/* Return: whether this set counts the field now. */
bool rdma_counter_reading_counts(const struct rdma_counter_hw_port *hw,
				 const struct rdma_counter_reading *reading,
				 unsigned int index)
{
	if (!test_bit(index, hw->enabled))
		return false;
	if (reading->is_default)
		return true;
	if (rdma_counter_field_is(hw, index, RDMA_COUNTER_FIELD_PORT_WIDE))
		return false;
	return reading->has_optional ||
	       !rdma_counter_field_is(hw, index, RDMA_COUNTER_FIELD_OPTIONAL);
}

/* Return: the most events that a field can have had since its last reading. */
static u64 totals_most_events(const struct rdma_counter_hw_port *hw,
			      const struct rdma_counter_reading *reading)
	__must_hold(&hw->lock)
{
	u64 msecs = jiffies64_to_msecs(get_jiffies_64() - reading->good_since);

	return max((msecs + RDMA_COUNTER_LAG_MSECS) * RDMA_COUNTER_MAX_EVENTS_PER_MSEC,
		   rdma_counter_pace_most_unread(hw, reading));
}

/* Even after a long time, a small fall is taken for a restart. */
static u64 totals_delta(const struct rdma_counter_hw_port *hw,
			const struct rdma_counter_reading *reading, unsigned int index,
			unsigned int *flags)
	__must_hold(&hw->lock)
{
	const struct rdma_counter_field *field = &hw->layout.fields[index];
	u64 old = reading->raw[index], new = reading->fresh[index];
	u64 delta = (new - old) & GENMASK_ULL(field->bits - 1, 0);

	if (reading->is_default && rdma_counter_field_is(hw, index, RDMA_COUNTER_FIELD_GAUGE))
		return new - old;
	if (new >= old || (field->bits < 64 && delta <= totals_most_events(hw, reading) &&
			   delta <= 3 * BIT_ULL(field->bits - 2)))
		return delta;

	*flags |= RDMA_COUNTER_READ_RESTARTED;
	return rdma_counter_field_is(hw, index, RDMA_COUNTER_FIELD_SUM) ? 0 : new;
}

static unsigned int totals_commit(struct rdma_counter_hw_port *hw,
				  struct rdma_counter_reading *reading)
{
	unsigned int i, j, flags = 0;
	u64 delta, most_narrow = 0;
	s64 errors = 0;

	guard(spinlock)(&hw->lock);

	for (i = 0; i < hw->layout.num_fields; i++) {
		if (reading->fresh[i] == reading->raw[i] ||
		    !rdma_counter_reading_counts(hw, reading, i))
			continue;

		delta = totals_delta(hw, reading, i, &flags);
		reading->raw[i] = reading->fresh[i];
		reading->total[i] += delta;
		hw->total[i] += delta;
		for (j = 0; j < ARRAY_SIZE(reading->sums); j++)
			if (reading->sums[j])
				reading->sums[j][i] += delta;

		errors += totals_errors_in(hw, i, delta);
		if (delta && hw->layout.fields[i].kind &&
		    hw->layout.fields[i].kind < RDMA_COUNTERS_KIND_ERROR)
			flags |= RDMA_COUNTER_READ_TRAFFIC;
		if (hw->layout.fields[i].bits < 64 &&
		    !(reading->is_default &&
		      rdma_counter_field_is(hw, i, RDMA_COUNTER_FIELD_PORT_WIDE |
						   RDMA_COUNTER_FIELD_GAUGE)))
			most_narrow = max(most_narrow, delta);
	}
	if (rdma_counter_has_pace(hw))
		rdma_counter_pace_explain(hw, reading, most_narrow);
	return flags | (errors > 0 ? RDMA_COUNTER_READ_ERRORS : 0);
}

/* Return: whether the pace as last read may be too old to judge this reading by. */
static bool totals_need_pace(struct rdma_counter_hw_port *hw,
			     const struct rdma_counter_reading *reading)
{
	unsigned int i;
	u64 at_worst;

	if (!rdma_counter_has_pace(hw))
		return false;

	scoped_guard(spinlock, &hw->lock)
		at_worst = rdma_counter_pace_most_unread(hw, reading) +
			   jiffies64_to_msecs(get_jiffies_64() - hw->pace.when) *
			   RDMA_COUNTER_PEAK_EVENTS_PER_MSEC;
	for (i = 0; i < hw->layout.num_fields; i++)
		if (hw->layout.fields[i].bits < 64 &&
		    (reading->fresh[i] < reading->raw[i] || at_worst >> hw->layout.fields[i].bits))
			return true;
	return false;
}

static bool totals_may_have_missed_wrap(struct rdma_counter_hw_port *hw,
					const struct rdma_counter_reading *reading)
{
	unsigned int i, bits = 64;

	/* After a good reading, the firmware's lag alone would condemn the narrowest fields. */
	if (!reading->is_stale &&
	    get_jiffies_64() - reading->good_since < msecs_to_jiffies(2 * RDMA_COUNTER_LAG_MSECS))
		return false;

	for (i = 0; i < hw->layout.num_fields; i++)
		if (hw->layout.fields[i].bits < bits && rdma_counter_reading_counts(hw, reading, i))
			bits = hw->layout.fields[i].bits;
	if (bits == 64)
		return false;

	guard(spinlock)(&hw->lock);
	return totals_most_events(hw, reading) >> bits;
}

/**
 * rdma_counter_reading_refresh() - query a set, and take in what is new
 * @hw: the port
 * @reading: the set's
 * @read: one of the provider's operations; NULL for the default set
 * @counter: for @read
 *
 * Return: the ``RDMA_COUNTER_READ_`` flags
 */
unsigned int rdma_counter_reading_refresh(struct rdma_counter_hw_port *hw,
					  struct rdma_counter_reading *reading,
					  int (*read)(struct rdma_counter *counter, u64 *values),
					  struct rdma_counter *counter)
{
	u64 began = get_jiffies_64(), pace = READ_ONCE(hw->pace.events);
	unsigned int flags;
	int ret;

	lockdep_assert_held(&reading->lock);

	memcpy(reading->fresh, reading->raw, hw->layout.num_fields * sizeof(u64));
	ret = read ? read(counter, reading->fresh) :
		     hw->ops->read_port(hw->ibdev, hw->num, reading->fresh);
	flags = ret < 0 ? RDMA_COUNTER_READ_STALE : ret;
	if (flags & (RDMA_COUNTER_READ_STALE | RDMA_COUNTER_READ_LOST))
		atomic64_inc(&hw->query_failures);

	if (ret >= 0 && totals_need_pace(hw, reading))
		rdma_counter_pace_read(hw);
	if (ret >= 0)
		flags |= totals_commit(hw, reading);
	if (totals_may_have_missed_wrap(hw, reading))
		flags |= RDMA_COUNTER_READ_LOST;

	WRITE_ONCE(reading->is_stale, flags & RDMA_COUNTER_READ_STALE);
	if (reading->is_stale)
		rdma_counter_pace_note_stale(hw, reading);
	else
		rdma_counter_pace_note_good(reading, began, pace);
	return flags;
}
