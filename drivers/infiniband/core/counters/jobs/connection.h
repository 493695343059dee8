/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_CONNECTION_H_
#define _RDMA_COUNTERS_CONNECTION_H_

#include "device.h"

/* In &rdma_counter_connection.flags. */
enum rdma_connection_flag {
	RDMA_CONNECTION_LOCK,		/* guards the state and the path */
	RDMA_CONNECTION_WATCHED,	/* the error state would be a failure now */
	RDMA_CONNECTION_FAILED,
	RDMA_CONNECTION_REPORTED,
	RDMA_CONNECTION_IS_IWARP,	/* it is connected and closed without the verbs */
};

/**
 * struct rdma_connection_view - a QP's connection, at one instant
 * @progress: its state is above %IB_QPS_ERR if it is not known. The rest needs a query.
 * @peer: or none
 * @local: its own address, or none
 * @has_path: the peer's number is known, and with a GID the traffic class
 * @peer_qpn: that number
 * @traffic_class: that class
 * @udp_port: its source port, or 0
 */
struct rdma_connection_view {
	struct rdma_counter_progress progress;
	struct rdma_counter_peer peer;
	struct rdma_counter_peer local;
	bool has_path;
	u32 peer_qpn;
	u8 traffic_class;
	u16 udp_port;
};

#define RDMA_PROGRESS_UNKNOWN \
	((struct rdma_counter_progress){ IB_QPS_ERR + 1, IB_WC_SUCCESS, -1, -1, -1 })

static inline bool rdma_peer_is_known(const struct rdma_counter_peer *peer)
{
	return memchr_inv(peer, 0, sizeof(*peer));
}

int rdma_connections_create(struct rdma_jobs_device *jobs);
void rdma_connections_destroy(struct rdma_jobs_device *jobs);
void rdma_connections_learn_iwarp_peers(struct rdma_counter_port *port, struct ib_qp *only);

struct rdma_counter_connection *rdma_qp_connection(struct rdma_counter_device *device,
						   struct ib_qp *qp);
struct rdma_counter_connection *rdma_qp_add_connection(struct rdma_counter_device *device,
						       struct ib_qp *qp);
void rdma_qp_remove_connection(struct rdma_counter_device *device, struct ib_qp *qp);

void rdma_qp_read_peer(const struct ib_qp *qp, const struct ib_qp_attr *attr, int attr_mask,
		       struct rdma_counter_peer *peer);
void rdma_qp_note_modified(struct ib_qp *qp, struct rdma_counter_connection *connection,
			   const struct ib_qp_attr *attr, int attr_mask);
bool rdma_connection_fail(struct rdma_counter_connection *connection, enum ib_wc_status cause);
void rdma_qp_note_failure(struct ib_qp *qp, enum ib_wc_status cause);
struct rdma_connection_view rdma_qp_connection_view(struct ib_qp *qp,
						    struct rdma_counter_port *port);

#endif /* _RDMA_COUNTERS_CONNECTION_H_ */
