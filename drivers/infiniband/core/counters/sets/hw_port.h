/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_HW_PORT_H_
#define _RDMA_COUNTERS_HW_PORT_H_

#include <kunit/visibility.h>
#include <rdma/rdma_counter_compat.h>
#include <rdma/rdma_counter_provider.h>

#include "gap.h"
#include "shared_work.h"

/* A command that takes longer is taken to hang. */
#define RDMA_COUNTER_PATIENCE (3 * HZ)

/**
 * struct rdma_counter_hw_device - what the ports of a device share
 * @wq: for work that sends commands. However much of it hangs, other devices go on.
 * @serial_lock: for a provider that is not concurrent; see the lock order
 * @sets_held: how many the provider has given out
 * @sets_owed: those of them that totals by peer are to give back, and have not yet
 * @sets_freed: rises whenever a set that has had a QP goes back, or becomes owed
 */
struct rdma_counter_hw_device {
	struct workqueue_struct *wq;
	struct mutex serial_lock; /* see the lock order */
	atomic_t sets_held;
	atomic_t sets_owed;
	atomic_t sets_freed;
};

/**
 * struct rdma_counter_misses - QPs that were to be bound, and count elsewhere
 * @all: how many
 * @by_gap: the same, for each reason
 * @budget: those that found no set because the budget was used up
 */
struct rdma_counter_misses {
	atomic64_t all;
	atomic64_t by_gap[RDMA_COUNTER_GAPS];
	atomic64_t budget;
};

/**
 * struct rdma_counter_reading - what is known of one hardware set
 * @lock: serialises its queries, and guards all that they change but totals; see the lock order
 * @raw: the last good values
 * @fresh: where the provider writes the next
 * @total: everything that the set has counted, in 64 bits
 * @sums: NULL, or further totals that it adds to, beside the port's
 * @good_since: when the last query began that gave every value, in jiffies
 * @unread_from: it has at most as many unread events as the port's pace has beyond this
 * @marked_at: when an earlier good query began, in jiffies
 * @mark: the port's pace then. Once the firmware's lag has passed, it has shown those events.
 * @is_busy: a narrow field has lately counted fast
 * @is_stale: the last query did not give every value
 * @is_default: the set counts for unbound QPs, and has the port-wide fields
 * @has_optional: it counts the optional fields too
 */
struct rdma_counter_reading {
	struct mutex lock; /* see the lock order */
	u64 *raw;
	u64 *fresh;
	u64 *total;
	u64 *sums[3];
	u64 good_since;
	u64 unread_from;
	u64 marked_at;
	u64 mark;
	bool is_busy;
	bool is_stale;
	bool is_default;
	bool has_optional;
};

/**
 * struct rdma_counter_round - a poll that has tried to read every narrow field of a port
 * @began: in jiffies
 * @events: the port's &rdma_counter_pace.events before it
 * @shown: its &rdma_counter_pace.shown afterwards
 */
struct rdma_counter_round {
	u64 began;
	u64 events;
	u64 shown;
};

/**
 * struct rdma_counter_pace - how fast a port counts, by &rdma_counter_ops.read_packets
 * @questions: how often the provider has been asked
 * @answered: which of those has given the last answer
 * @packets: that answer, or U64_MAX after an error
 * @when: when it was asked for, in jiffies
 * @events: the most that all sets together had counted by then, in one field each
 * @shown: what readings have shown of those, if the round of their time covered them
 * @explained: @shown, as it was before that question
 * @round: the last one
 */
struct rdma_counter_pace {
	u64 questions;
	u64 answered;
	u64 packets;
	u64 when;
	u64 events;
	u64 shown;
	u64 explained;
	struct rdma_counter_round round;
};

/**
 * struct rdma_counter_hw_port - a port as its provider describes it
 * @ibdev: its device
 * @device: what it shares with the other ports
 * @num: 0 for the statistics of the device itself
 * @ops: the provider
 * @adapted: that is the adapter for stock drivers
 * @layout: the fields
 * @descs: those that the port shows, as the kernel's other code takes them
 * @enabled: the fields that are counted now
 * @switch_lock: guards changes to @enabled, and to accounting; see the lock order
 * @switches: how often the fields that counters have were changed
 * @misses: since the device was registered
 * @query_failures: likewise
 * @sets_swept: rises as a sweep goes on, so that a reader can tell slow from stuck
 * @sweeps: of all sets
 * @queries: of single sets, which wait for no sweep
 * @bypass: polls the other sets while a query holds @sweeps up
 * @worker: does all that is periodic
 * @polled_at: when it last asked for the sets to be read, in jiffies
 * @paced_at: and for the pace
 * @swept_at_poll: @sets_swept, as of @polled_at
 * @default_set: its reading
 * @lock: guards the rest, every total of the port, and its shared work; see the lock order
 * @sets: newest first, so that a walk ends. A referenced set keeps its place.
 * @pace: of the port
 * @total: everything that the port has counted
 * @unattributed: the part of that which no account has
 * @snapshot: of @total, at the end of the last reader's sweep
 * @snapshot_time: in jiffies; 0 before the first
 * @lifespan: of a snapshot, in jiffies
 */
struct rdma_counter_hw_port {
	struct ib_device *ibdev;
	struct rdma_counter_hw_device *device;
	u32 num;
	const struct rdma_counter_ops *ops;
	bool adapted;
	struct rdma_counter_layout layout;
	struct rdma_stat_desc *descs;
	unsigned long *enabled;
	struct mutex switch_lock; /* see the lock order */
	atomic_t switches;
	struct rdma_counter_misses misses;
	atomic64_t query_failures;
	atomic_t sets_swept;
	struct rdma_shared_work sweeps;
	struct rdma_shared_work queries;
	struct rdma_shared_work bypass;
	struct rdma_shared_work worker;
	u64 polled_at;
	u64 paced_at;
	int swept_at_poll;
	struct rdma_counter_reading default_set;
	spinlock_t lock; /* see the lock order */
	struct list_head sets;
	struct rdma_counter_pace pace;
	u64 *total;
	u64 *unattributed;
	u64 *snapshot;
	u64 snapshot_time;
	unsigned long lifespan;
};

int rdma_counter_hw_port_describe(struct rdma_counter_hw_port *hw,
				  const struct rdma_counter_ops *ops);
void rdma_counter_hw_port_destroy(struct rdma_counter_hw_port *hw);
int rdma_counter_check_bindable(const struct rdma_counter_hw_port *hw,
				struct netlink_ext_ack *extack);
void rdma_counter_count_miss(struct rdma_counter_hw_port *hw, struct ib_qp *qp, int error);

/* @hw may be NULL, in this and the next. */
static inline bool rdma_counter_has_fields(const struct rdma_counter_hw_port *hw)
{
	return hw && hw->layout.num_fields;
}

static inline bool rdma_counter_can_have_accounts(const struct rdma_counter_hw_port *hw)
{
	return hw && (hw->layout.bindable || hw->layout.accounts_only);
}

static inline bool rdma_counter_has_pace(const struct rdma_counter_hw_port *hw)
{
	return hw->ops->read_packets && hw->layout.bindable;
}

/* Return: 0 if the hardware has no limit that is known. */
static inline unsigned int rdma_counter_budget(const struct rdma_counter_hw_port *hw)
{
	return hw->ops->budget ? hw->ops->budget(hw->ibdev) : 0;
}

/* The port's fields come first in the layout. */
static inline unsigned int rdma_counter_num_port_fields(const struct rdma_counter_hw_port *hw)
{
	return hw->layout.num_fields - hw->layout.num_counter_only_fields;
}

static inline bool rdma_counter_field_is(const struct rdma_counter_hw_port *hw,
					 unsigned int index, u8 flags)
{
	return READ_ONCE(hw->layout.fields[index].flags) & flags;
}

#endif /* _RDMA_COUNTERS_HW_PORT_H_ */
