/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_EXPIRIES_H_
#define _RDMA_COUNTERS_EXPIRIES_H_

#include <linux/time64.h>
#include <linux/uidgid.h>
#include <uapi/rdma/rdma_counters.h>

/**
 * struct rdma_expiry - the latest end among some accounts that have expired
 * @owner: of their jobs; invalid for anyone's
 * @matched: a pattern had chosen those jobs, and only root can have made their cgroups
 * @ended: in seconds since the boot; 0 if the entry is unused
 */
struct rdma_expiry {
	kuid_t owner;
	bool matched;
	time64_t ended;
};

/**
 * struct rdma_expiries - whose accounts a port has dropped; the caller serialises
 * @of: the last entry is for anyone's
 */
struct rdma_expiries {
	struct rdma_expiry of[RDMA_COUNTERS_MAX_EXPIRIES];
};

void rdma_expiries_add(struct rdma_expiries *expiries, struct rdma_expiry expiry);

#endif /* _RDMA_COUNTERS_EXPIRIES_H_ */
