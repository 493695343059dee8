// SPDX-License-Identifier: GPL-2.0
/*
 * The core's part of a QP: its state and path, as its modifies have set them, and whether
 * it has failed.
 *
 * A provider has room for that in its own QP. A stock driver has none, so there it is in a
 * table, by the QP's address: its number may be given out again before its destroy has ended.
 */
#include <linux/ktime.h>
#include <linux/processor.h>	/* for the next */
#include <linux/bit_spinlock.h>
#include <linux/rhashtable.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <rdma/ib_cache.h>
#include <rdma/rdma_cm.h>

#include "../../cma_priv.h"
#include "../binding/walk.h"
#include "accounts.h"

struct connection_entry {
	struct rhash_head node;
	struct ib_qp *qp;
	void (*event_handler)(struct ib_event *event, void *context);	/* the QP's own */
	struct rdma_counter_connection connection;
	struct rcu_head rcu;
};

static const struct rhashtable_params connection_table = {
	.head_offset = offsetof(struct connection_entry, node),
	.key_offset = offsetof(struct connection_entry, qp),
	.key_len = sizeof(struct ib_qp *),
	.automatic_shrinking = true,
};

int rdma_connections_create(struct rdma_jobs_device *jobs)
{
	struct rdma_counter_port *port;
	u32 port_num = 0;

	while ((port = rdma_counter_next_port(jobs->device, &port_num)))
		jobs->connection_of = jobs->connection_of ?: port->hw->ops->connection;
	return rhashtable_init(&jobs->connections, &connection_table);
}

void rdma_connections_destroy(struct rdma_jobs_device *jobs)
{
	WARN_ON(atomic_read(&jobs->connections.nelems));
	rhashtable_destroy(&jobs->connections);
}

/* An entry lasts as long as its QP, which the caller keeps. */
static struct connection_entry *connection_find_entry(struct rdma_jobs_device *jobs,
						      struct ib_qp *qp)
{
	return rhashtable_lookup_fast(&jobs->connections, &qp, connection_table);
}

/**
 * rdma_qp_connection() - the core's part of a QP
 * @device: from rdma_counter_find_device(). A driver may make QPs before it registers.
 * @qp: any
 *
 * Context: Any.
 * Return: NULL if it has none
 */
struct rdma_counter_connection *rdma_qp_connection(struct rdma_counter_device *device,
						   struct ib_qp *qp)
{
	struct connection_entry *entry;

	if (!device || !device->jobs)
		return NULL;
	if (device->jobs->connection_of)
		return device->jobs->connection_of(qp);

	entry = connection_find_entry(device->jobs, qp);
	return entry ? &entry->connection : NULL;
}

/* Return: whether that is news. */
bool rdma_connection_fail(struct rdma_counter_connection *connection, enum ib_wc_status cause)
{
	if (!test_bit(RDMA_CONNECTION_WATCHED, &connection->flags) ||
	    test_bit(RDMA_CONNECTION_FAILED, &connection->flags))
		return false;

	WRITE_ONCE(connection->cause, cause);
	WRITE_ONCE(connection->failed_at, ktime_get_real_seconds());
	return !test_and_set_bit(RDMA_CONNECTION_FAILED, &connection->flags);
}

/* In any context. The port's worker does the rest, or the QP's teardown. */
void rdma_qp_note_failure(struct ib_qp *qp, enum ib_wc_status cause)
{
	struct rdma_counter_port *port = rdma_counter_find_port(qp->device, READ_ONCE(qp->port));
	struct rdma_counter_connection *connection = port ? rdma_qp_connection(port->device, qp) :
							    NULL;

	if (connection && rdma_connection_fail(connection, cause) && rdma_port_accounts(port))
		atomic_set_release(&port->accounts->has_failures, true);
}

static void connection_handle_event(struct ib_event *event, void *context)
{
	struct ib_qp *qp = event->element.qp;
	struct connection_entry *entry =
		connection_find_entry(rdma_counter_find_device(qp->device)->jobs, qp);

	if (event->event == IB_EVENT_QP_FATAL || event->event == IB_EVENT_QP_REQ_ERR ||
	    event->event == IB_EVENT_QP_ACCESS_ERR)
		rdma_qp_note_failure(qp, IB_WC_SUCCESS);
	entry->event_handler(event, context);
}

/* Return: the part that a listed QP has, or a new one; NULL if memory is short. */
struct rdma_counter_connection *rdma_qp_add_connection(struct rdma_counter_device *device,
						       struct ib_qp *qp)
{
	struct rdma_counter_connection *connection = rdma_qp_connection(device, qp);
	struct connection_entry *entry;

	if (connection || !device->jobs)
		return connection;

	entry = kzalloc(sizeof(*entry), GFP_KERNEL_ACCOUNT);
	if (!entry)
		return NULL;

	entry->qp = qp;
	entry->event_handler = READ_ONCE(qp->event_handler);
	if (rdma_protocol_iwarp(qp->device, rdma_start_port(qp->device)))
		entry->connection.flags = BIT(RDMA_CONNECTION_IS_IWARP);
	if (rhashtable_lookup_insert_fast(&device->jobs->connections, &entry->node,
					  connection_table)) {
		kfree(entry);
		return rdma_qp_connection(device, qp);
	}

	/* Not every kernel has a place that all of a QP's events pass. */
	if (entry->event_handler && !rdma_is_kernel_res(&qp->res)) {
		/* An event must find the entry. */
		smp_store_release(&qp->event_handler, connection_handle_event);
	}
	return &entry->connection;
}

/* The QP has been destroyed, and has a part. */
void rdma_qp_remove_connection(struct rdma_counter_device *device, struct ib_qp *qp)
{
	struct connection_entry *entry;

	if (device->jobs->connection_of)
		return;

	entry = connection_find_entry(device->jobs, qp);
	rhashtable_remove_fast(&device->jobs->connections, &entry->node, connection_table);
	kfree_rcu(entry, rcu);
}

static bool connection_has_one_peer(const struct ib_qp *qp)
{
	return qp->qp_type == IB_QPT_RC || qp->qp_type == IB_QPT_UC ||
	       qp->qp_type == IB_QPT_XRC_INI || qp->qp_type == IB_QPT_XRC_TGT;
}

/* @peer gets the one that a modify gives the QP, or none. */
void rdma_qp_read_peer(const struct ib_qp *qp, const struct ib_qp_attr *attr, int attr_mask,
		       struct rdma_counter_peer *peer)
{
	const struct rdma_ah_attr *path = &attr->ah_attr;

	memset(peer, 0, sizeof(*peer));
	if (!(attr_mask & IB_QP_AV) || !connection_has_one_peer(qp))
		return;

	if (rdma_ah_get_ah_flags(path) & IB_AH_GRH) {
		peer->gid = rdma_ah_read_grh(path)->dgid;
		peer->is_ip = path->type == RDMA_AH_ATTR_TYPE_ROCE;
	} else {
		peer->lid = rdma_ah_get_dlid(path);
	}
}

/* Of a driver's own types, one that sends is a DC initiator. On iWARP, SQD is an orderly close. */
static bool connection_is_due_for_watch(const struct ib_qp *qp,
					const struct rdma_counter_connection *connection)
{
	enum ib_qp_state first = connection_has_one_peer(qp) ? IB_QPS_RTR :
				 qp->qp_type == IB_QPT_DRIVER ? IB_QPS_RTS : IB_QPS_ERR;

	if (test_bit(RDMA_CONNECTION_IS_IWARP, &connection->flags))
		return connection->state >= IB_QPS_INIT && connection->state < IB_QPS_SQD;
	return connection->state >= first && connection->state < IB_QPS_ERR;
}

/* With no attributes, the QP's teardown has failed, and it is watched again. */
void rdma_qp_note_modified(struct ib_qp *qp, struct rdma_counter_connection *connection,
			   const struct ib_qp_attr *attr, int attr_mask)
{
	bit_spin_lock(RDMA_CONNECTION_LOCK, &connection->flags);
	if (attr_mask & IB_QP_STATE)
		connection->state = attr->qp_state;
	if (attr_mask & IB_QP_DEST_QPN)
		connection->peer_qpn = attr->dest_qp_num;
	if (attr_mask & IB_QP_AV) {
		rdma_qp_read_peer(qp, attr, attr_mask, &connection->peer);
		connection->flow_label = attr->ah_attr.grh.flow_label;
		connection->traffic_class = attr->ah_attr.grh.traffic_class;
		connection->gid_index = attr->ah_attr.grh.sgid_index;
	}
	if (connection->state == IB_QPS_RESET) {
		connection->peer = (struct rdma_counter_peer){};
		clear_bit(RDMA_CONNECTION_FAILED, &connection->flags);
		clear_bit(RDMA_CONNECTION_REPORTED, &connection->flags);
		WRITE_ONCE(connection->is_immovable, false);
	}
	assign_bit(RDMA_CONNECTION_WATCHED, &connection->flags,
		   connection_is_due_for_watch(qp, connection));
	bit_spin_unlock(RDMA_CONNECTION_LOCK, &connection->flags);
}

/* An id keeps the number of a QP that has gone, and another program's QP may get that. */
static bool connection_has_owner_of(struct ib_qp *qp, struct rdma_id_private *id)
{
	if (rdma_is_kernel_res(&qp->res) || rdma_is_kernel_res(&id->res))
		return rdma_is_kernel_res(&qp->res) == rdma_is_kernel_res(&id->res);

	/* Some kernels let the task go as the destroy begins. */
	return same_thread_group(qp->res.task ?: current, data_race(id->res.task));
}

static void connection_learn_peer(struct rdma_counter_port *port, struct ib_qp *qp,
				  struct rdma_id_private *id)
{
	struct rdma_counter_connection *connection = rdma_qp_connection(port->device, qp);
	struct rdma_counter_peer peer = { .is_ip = true };

	if (!connection || rdma_ip2gid((struct sockaddr *)&id->id.route.addr.dst_addr, &peer.gid))
		return;

	bit_spin_lock(RDMA_CONNECTION_LOCK, &connection->flags);
	connection->peer = peer;
	bit_spin_unlock(RDMA_CONNECTION_LOCK, &connection->flags);
}

/**
 * rdma_connections_learn_iwarp_peers() - ask the connection manager, which alone knows them
 * @port: any
 * @only: one QP, which restrack may have let go of; or NULL for all, in one walk
 */
void rdma_connections_learn_iwarp_peers(struct rdma_counter_port *port, struct ib_qp *only)
{
	struct ib_device *dev = port->hw->ibdev;
	struct rdma_restrack_entry *res;
	struct rdma_id_private *cm;
	unsigned long id;
	struct ib_qp *qp;
	u32 qpn;

	if (!rdma_protocol_iwarp(dev, port->hw->num))
		return;

	for (id = 0; (res = rdma_counter_next_resource(dev, RDMA_RESTRACK_CM_ID, &id)); id++) {
		cm = container_of(res, struct rdma_id_private, res);
		/* From the connect on, its addresses and its QP's number stay as they are. */
		qpn = data_race(cm->state == RDMA_CM_CONNECT ? cm->qp_num : 0);
		qp = only ?: qpn ? rdma_counter_get_qp(dev, port->hw->num, qpn) : NULL;
		if (qp && qpn && qp->qp_num == qpn && connection_has_owner_of(qp, cm))
			connection_learn_peer(port, qp, cm);
		if (qp && !only)
			rdma_restrack_put(&qp->res);
		rdma_restrack_put(res);
		cond_resched();
	}
}

/* The table's entry cannot be given to another address while a QP of the verbs uses it. */
static void connection_view_local(struct rdma_connection_view *view, struct ib_qp *qp,
				  struct rdma_counter_hw_port *hw, u8 gid_index, u32 flow_label)
{
	const struct ib_gid_attr *gid = rdma_get_gid_attr(hw->ibdev, hw->num, gid_index);

	if (IS_ERR(gid))
		return;

	view->local = (struct rdma_counter_peer){ .gid = gid->gid, .is_ip = view->peer.is_ip };
	if (gid->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP && hw->ops->udp_port)
		view->udp_port = hw->ops->udp_port(qp, flow_label, view->peer_qpn);
	if (gid->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP && hw->ops->traffic_class)
		view->traffic_class = hw->ops->traffic_class(qp, view->traffic_class);
	rdma_put_gid_attr(gid);
}

/* Without a firmware command. */
struct rdma_connection_view rdma_qp_connection_view(struct ib_qp *qp,
						    struct rdma_counter_port *port)
{
	struct rdma_counter_connection *connection = rdma_qp_connection(port->device, qp);
	struct rdma_connection_view view = { RDMA_PROGRESS_UNKNOWN };
	u32 flow_label;
	u8 gid_index;

	if (!connection)
		return view;

	bit_spin_lock(RDMA_CONNECTION_LOCK, &connection->flags);
	view.has_path = !test_bit(RDMA_CONNECTION_IS_IWARP, &connection->flags);
	if (test_bit(RDMA_CONNECTION_FAILED, &connection->flags))
		view.progress.state = IB_QPS_ERR;
	else if (view.has_path)
		view.progress.state = connection->state;
	view.peer = connection->peer;
	view.peer_qpn = connection->peer_qpn;
	view.traffic_class = connection->traffic_class;
	flow_label = connection->flow_label;
	gid_index = connection->gid_index;
	bit_spin_unlock(RDMA_CONNECTION_LOCK, &connection->flags);

	if (view.has_path && rdma_peer_is_known(&view.peer) && !view.peer.lid)
		connection_view_local(&view, qp, port->hw, gid_index, flow_label);
	return view;
}
