// SPDX-License-Identifier: GPL-2.0
/*
 * Against which peers a job's QPs have failed. The first peers keep their entries,
 * since the first to fail is the likeliest cause of the others.
 */
#include <kunit/visibility.h>

#include "failures.h"

static struct rdma_failed_peer *failures_entry_for(struct rdma_failures *failures,
						   const struct rdma_counter_peer *peer)
{
	unsigned int i;

	if (!failures->peers || !rdma_peer_is_known(peer))
		return &failures->rest;

	for (i = 0; i < failures->count; i++)
		if (!memcmp(&failures->peers[i].peer, peer, sizeof(*peer)))
			return &failures->peers[i];

	if (i == RDMA_COUNTERS_MAX_FAILED_PEERS)
		return &failures->rest;

	failures->peers[i].peer = *peer;
	return &failures->peers[failures->count++];
}

/*
 * @peer is none for a DC initiator, and @cause is %IB_WC_SUCCESS if it is not known.
 * Return: whether it is the account's first.
 */
bool rdma_failures_add(struct rdma_failures *failures, const struct rdma_counter_peer *peer,
		       u32 when, enum ib_wc_status cause)
{
	bool is_first = !failures->count && !failures->rest.num_qps;
	struct rdma_failed_peer *entry = failures_entry_for(failures, peer);

	if (!entry->num_qps++ || when < entry->first) {
		entry->first = when;
		entry->first_cause = cause;
	}
	/* The worker reports in the order of the QPs, and not of their failures. */
	if (cause && when >= entry->last_known) {
		entry->last_known = when;
		entry->last_cause = cause;
	}
	entry->last = max(entry->last, when);
	return is_first;
}
EXPORT_SYMBOL_IF_KUNIT(rdma_failures_add);

/* @to has room for the rest too. Return: how many entries. */
unsigned int rdma_failures_copy(const struct rdma_failures *failures, struct rdma_failed_peer *to)
{
	unsigned int i;

	for (i = 0; i < failures->count; i++)
		to[i] = failures->peers[i];
	to[i] = failures->rest;
	return i + !!failures->rest.num_qps;
}
