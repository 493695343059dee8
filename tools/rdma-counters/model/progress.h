/* SPDX-License-Identifier: GPL-2.0 */
#ifndef MODEL_PROGRESS_H
#define MODEL_PROGRESS_H

#include <rdma/rdma_counters.h>

#include "base/util.h"

/* In place of a 32-bit value that the driver cannot tell. */
#define UNTOLD ((__u32)-1)

/* One reading of a QP. These are attributes of the netlink spec, and each may be UNTOLD. */
struct pulse {
	__u32 work;
	__u32 acked;
	__u32 received;
};

enum progress { PROGRESS_UNKNOWN, MOVING, WAITING, IDLE_QP, NUM_PROGRESSES };

enum process_state { PROCESS_UNKNOWN, RUNNING, STOPPED, FROZEN, BLOCKED, NUM_PROCESS_STATES };

/* The process that has a QP. */
struct holder {
	__u32 pid;
	/* UNTOLD if no launcher has given it one, or the reader may not know */
	__u32 rank;
	/* Slurm's, or empty */
	char step[24];
	enum process_state state;
};

enum progress progress_between(const struct pulse *before, const struct pulse *after);
const char *progress_name(enum progress progress);
const char *work_name(__u32 work);
const char *process_state_name(enum process_state state);

#endif
