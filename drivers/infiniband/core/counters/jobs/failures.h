/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_FAILURES_H_
#define _RDMA_COUNTERS_FAILURES_H_

#include "connection.h"

/**
 * struct rdma_failed_peer - the QPs that have failed against one peer
 * @peer: none in the entry for the rest
 * @first: when the earliest of them failed, in seconds of real time
 * @last: and the latest
 * @last_known: and the latest whose cause is known
 * @num_qps: how many
 * @first_cause: the earliest's &enum ib_wc_status, or 0 if it is not known
 * @last_cause: of the latest whose cause is known
 */
struct rdma_failed_peer {
	struct rdma_counter_peer peer;
	u32 first;
	u32 last;
	u32 last_known;
	u64 num_qps:48;
	u64 first_cause:8;
	u64 last_cause:8;
};

/**
 * struct rdma_failures - an account's failed connections; the caller serialises
 * @peers: NULL, or room for %RDMA_COUNTERS_MAX_FAILED_PEERS; for kfree()
 * @count: of those
 * @rest: of the other peers, and of none
 */
struct rdma_failures {
	struct rdma_failed_peer *peers;
	unsigned int count;
	struct rdma_failed_peer rest;
};

bool rdma_failures_add(struct rdma_failures *failures, const struct rdma_counter_peer *peer,
		       u32 when, enum ib_wc_status cause);
unsigned int rdma_failures_copy(const struct rdma_failures *failures, struct rdma_failed_peer *to);

#endif /* _RDMA_COUNTERS_FAILURES_H_ */
