/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_ACCOUNTING_H_
#define _RDMA_COUNTERS_ACCOUNTING_H_

#include "account_view.h"
#include "shares.h"

#define RDMA_ACCOUNTING_MAX_LIMITED_USERS 32

/**
 * struct rdma_accounting_settings - what an operator chooses
 * @patterns: referenced
 * @retention: in seconds
 * @user_share: in thousandths of the budget
 * @is_private: users see only their own jobs
 * @splits: totals are kept by peer too
 * @keep: for an enable, the settings that stay if the port has had any
 * @keep.patterns: that one
 * @keep.retention: that one
 * @keep.user_share: that one
 * @keep.is_private: that one
 * @keep.splits: that one
 */
struct rdma_accounting_settings {
	struct rdma_job_patterns *patterns;
	u32 retention;
	unsigned int user_share;
	bool is_private;
	bool splits;
	struct {
		bool patterns, retention, user_share, is_private, splits;
	} keep;
};

/**
 * struct rdma_accounting_status - a port that has had accounting on, at one instant
 * @settings: its patterns are NULL while accounting is off
 * @past: for the recorder
 * @times_off: how often accounting has been switched off
 * @num_sides: sets for totals by peer
 * @num_limited: of the next; one user may come twice
 * @limited: who is at a limit, as far as the reader may know
 */
struct rdma_accounting_status {
	struct rdma_accounting_settings settings;
	struct rdma_accounts_past past;
	unsigned int times_off;
	unsigned int num_sides;
	unsigned int num_limited;
	struct rdma_limited_user limited[RDMA_ACCOUNTING_MAX_LIMITED_USERS];
};

/**
 * struct rdma_counter_moves - what became of the running QPs
 * @moved: how many have joined their job, or left it
 * @not_moved: for how many that failed
 */
struct rdma_counter_moves {
	u32 moved;
	u32 not_moved;
};

int rdma_accounting_enable(struct rdma_counter_port *port,
			   const struct rdma_accounting_settings *settings,
			   rdma_account_ended_fn ended, struct rdma_counter_moves *moves,
			   struct netlink_ext_ack *extack);
void rdma_accounting_adopt_qp(struct ib_qp *qp);
void rdma_accounting_disable(struct rdma_counter_port *port, struct rdma_counter_moves *moves);
bool rdma_accounting_hand_back(struct rdma_accounts *accounts);
void rdma_accounting_get_status(struct rdma_accounts *accounts,
				const struct rdma_counter_reader *reader,
				struct rdma_accounting_status *status);
int rdma_accounting_refresh(struct rdma_counter_port *port);

#endif /* _RDMA_COUNTERS_ACCOUNTING_H_ */
