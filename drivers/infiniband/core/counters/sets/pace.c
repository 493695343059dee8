// SPDX-License-Identifier: GPL-2.0
/*
 * A port's 64-bit count of packets, its pace, limits what its narrow fields can have
 * counted unseen. A packet belongs to one set, so the events that a reading shows
 * explain as many packets, and only the rest can be in another set. So a quiet set
 * needs no more queries while busy ones explain a fast port.
 *
 * The reckoning starts anew with each round, a poll that reads every narrow field.
 */
#include "pace.h"

/* Some 200 sets that count more slowly cannot together outrun the usual poll. */
#define BUSY_EVENTS_PER_MSEC 1000

#define MOST_IN_FLIGHT (RDMA_COUNTER_LAG_MSECS * RDMA_COUNTER_PEAK_EVENTS_PER_MSEC)

void rdma_counter_pace_init(struct rdma_counter_hw_port *hw)
{
	hw->pace.when = get_jiffies_64();
	/* The default set need not start from zero, so its first reading explains nothing. */
	hw->pace.round.began = hw->pace.when + 1;
	if (rdma_counter_has_pace(hw) &&
	    hw->ops->read_packets(hw->ibdev, hw->num, &hw->pace.packets))
		hw->pace.packets = U64_MAX;
}

/* For a port that has one. If a later question has been answered first, that answer stands. */
void rdma_counter_pace_read(struct rdma_counter_hw_port *hw)
{
	struct rdma_counter_pace *pace = &hw->pace;
	u64 asked, when, shown, packets, events;

	/* What is shown after the question may be missing from the answer. */
	scoped_guard(spinlock, &hw->lock) {
		asked = ++pace->questions;
		when = get_jiffies_64();
		shown = pace->shown;
	}
	if (hw->ops->read_packets(hw->ibdev, hw->num, &packets))
		packets = U64_MAX;

	guard(spinlock)(&hw->lock);

	if (asked < pace->answered)
		return;

	if (packets != U64_MAX && packets >= pace->packets)
		events = packets - pace->packets;
	else
		events = jiffies64_to_msecs(get_jiffies_64() - pace->when + 1) *
			 RDMA_COUNTER_PEAK_EVENTS_PER_MSEC;
	WRITE_ONCE(pace->events, pace->events + events);
	pace->answered = asked;
	pace->explained = shown;
	pace->packets = packets;
	pace->when = when;
}

/* Return: since the last round. It is negative if readings have shown earlier events late. */
static s64 pace_unexplained(const struct rdma_counter_pace *pace)
{
	return pace->events - pace->round.events -
	       (max(pace->explained, pace->round.shown) - pace->round.shown);
}

/* Return: the events since the last round that the usual poll is made for. */
static s64 pace_usual(const struct rdma_counter_pace *pace)
{
	return jiffies64_to_msecs(get_jiffies_64() + 1 - pace->round.began) *
	       RDMA_COUNTER_MAX_EVENTS_PER_MSEC;
}

/* Return: whether the usual poll is too slow for the busy sets. */
bool rdma_counter_pace_is_fast(struct rdma_counter_hw_port *hw)
{
	guard(spinlock)(&hw->lock);
	return hw->pace.events - hw->pace.round.events > pace_usual(&hw->pace);
}

/* Return: whether the usual poll is fast enough for the quiet sets. */
bool rdma_counter_pace_is_explained(struct rdma_counter_hw_port *hw)
{
	guard(spinlock)(&hw->lock);
	return pace_unexplained(&hw->pace) <= pace_usual(&hw->pace);
}

/* Return: for rdma_counter_pace_end_round(). Until then, the last round stands. */
struct rdma_counter_round rdma_counter_pace_begin_round(struct rdma_counter_hw_port *hw)
{
	guard(spinlock)(&hw->lock);
	return (struct rdma_counter_round){ .began = get_jiffies_64(), .events = hw->pace.events };
}

void rdma_counter_pace_end_round(struct rdma_counter_hw_port *hw, struct rdma_counter_round round)
{
	guard(spinlock)(&hw->lock);
	round.shown = hw->pace.shown;
	hw->pace.round = round;
}

/* Return: false if what it has not shown yet may be from before the last round. */
static bool pace_covers(const struct rdma_counter_hw_port *hw,
			const struct rdma_counter_reading *reading)
{
	lockdep_assert_held(&reading->lock);
	return reading->good_since >= hw->pace.round.began;
}

/* Return: whether a fast port must read this set, whatever the others explain. */
bool rdma_counter_pace_wants(struct rdma_counter_hw_port *hw,
			     const struct rdma_counter_reading *reading)
{
	guard(spinlock)(&hw->lock);
	return reading->is_busy || !pace_covers(hw, reading);
}

/* A query has shown @events in one narrow field, and no more in any other. */
void rdma_counter_pace_explain(struct rdma_counter_hw_port *hw,
			       struct rdma_counter_reading *reading, u64 events)
{
	u64 msecs = jiffies64_to_msecs(get_jiffies_64() - reading->good_since);

	lockdep_assert_held(&hw->lock);
	reading->is_busy = events > msecs * BUSY_EVENTS_PER_MSEC ||
			   (reading->is_busy && msecs < RDMA_COUNTER_LAG_MSECS);
	if (pace_covers(hw, reading))
		hw->pace.shown += events;
}

/* Return: the most events that a narrow field had not shown, when the pace was last read. */
u64 rdma_counter_pace_most_unread(const struct rdma_counter_hw_port *hw,
				  const struct rdma_counter_reading *reading)
{
	s64 unexplained = pace_unexplained(&hw->pace) + MOST_IN_FLIGHT;
	s64 all = hw->pace.events - reading->unread_from;

	lockdep_assert_held(&hw->lock);
	return pace_covers(hw, reading) && unexplained >= 0 ? min(all, unexplained) : all;
}

/* A new set reads zero, so nothing that the port has counted so far is in it. */
void rdma_counter_pace_note_new(const struct rdma_counter_hw_port *hw,
				struct rdma_counter_reading *reading)
{
	reading->good_since = get_jiffies_64();
	reading->marked_at = reading->good_since;
	reading->mark = READ_ONCE(hw->pace.events);
	reading->unread_from = reading->mark;
}

/* A query that began at @began, with the pace at @events, has given every value. */
void rdma_counter_pace_note_good(struct rdma_counter_reading *reading, u64 began, u64 events)
{
	u64 in_flight = min_t(u64, events - reading->unread_from, MOST_IN_FLIGHT);

	if (jiffies64_to_msecs(began - reading->marked_at) >= RDMA_COUNTER_LAG_MSECS) {
		in_flight = min(in_flight, events - reading->mark);
		reading->marked_at = began;
		reading->mark = events;
	}
	reading->unread_from = events - in_flight;
	reading->good_since = began;
}

/* The next round may not cover the set, so it keeps what the other sets have explained. */
void rdma_counter_pace_note_stale(struct rdma_counter_hw_port *hw,
				  struct rdma_counter_reading *reading)
{
	guard(spinlock)(&hw->lock);
	reading->unread_from = hw->pace.events - rdma_counter_pace_most_unread(hw, reading);
}
