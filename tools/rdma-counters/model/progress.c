// SPDX-License-Identifier: GPL-2.0
/* Whether a QP moves, and whether its process runs. Each name is NULL for what is unknown. */
#include "progress.h"

static bool has_changed(__u32 before, __u32 after)
{
	return before != UNTOLD && after != UNTOLD && before != after;
}

/* A QP whose own requests stand still is waiting, whatever arrives meanwhile. */
enum progress progress_between(const struct pulse *before, const struct pulse *after)
{
	if (has_changed(before->acked, after->acked))
		return MOVING;
	if (before->work == UNTOLD || after->work == UNTOLD)
		return has_changed(before->received, after->received) ? MOVING : PROGRESS_UNKNOWN;

	/* A busy QP has work at each reading too. Only its PSN or retries tell the two apart. */
	if (before->work && after->work)
		return after->acked != UNTOLD || after->work != RDMA_COUNTERS_WORK_OUTSTANDING ?
		       WAITING : PROGRESS_UNKNOWN;
	if (after->work > RDMA_COUNTERS_WORK_OUTSTANDING)
		return WAITING;
	if (before->work || after->work || has_changed(before->received, after->received))
		return MOVING;
	return after->acked == UNTOLD ? PROGRESS_UNKNOWN : IDLE_QP;
}

const char *progress_name(enum progress progress)
{
	static const char * const names[NUM_PROGRESSES] = { NULL, "moving", "waiting", "idle" };

	return names[progress];
}

const char *work_name(__u32 work)
{
	static const char * const names[] = { "none", "outstanding", "unanswered", "refused" };

	return work < ARRAY_SIZE(names) ? names[work] : NULL;
}

const char *process_state_name(enum process_state state)
{
	static const char * const names[NUM_PROCESS_STATES] = {
		NULL, "running", "stopped", "frozen", "blocked",
	};

	return names[state];
}
