// SPDX-License-Identifier: GPL-2.0
/*
 * A set is an array of atomics. The packet path finds a QP's set under RCU, and
 * a read waits for the events that were in flight at the last unbind.
 */
#include "rxe.h"
#include "rxe_queue.h"

/* A peer that is still there refuses again after each pause, and the longest is 655 ms. */
#define RXE_REFUSAL_HOLDS HZ

struct rxe_counter {
	struct rxe_counter_set set;
	spinlock_t unbind_lock; /* so that the cookie is the last unbind's */
	unsigned long unbind_cookie;
};

static const struct rdma_counter_field rxe_fields[RXE_NUM_OF_COUNTERS] = {
	[RXE_CNT_SENT_PKTS] = { "sent_pkts", 64, 0, RDMA_COUNTERS_KIND_SENT_PACKETS },
	[RXE_CNT_RCVD_PKTS] = { "rcvd_pkts", 64, 0, RDMA_COUNTERS_KIND_RECEIVED_PACKETS },
	[RXE_CNT_DUP_REQ] = { "duplicate_request", 64, 0, RDMA_COUNTERS_KIND_ERROR },
	[RXE_CNT_OUT_OF_SEQ_REQ] = { "out_of_seq_request", 64, 0, RDMA_COUNTERS_KIND_ERROR },
	[RXE_CNT_RCV_RNR] = { "rcvd_rnr_err", 64, 0, RDMA_COUNTERS_KIND_ERROR },
	[RXE_CNT_SND_RNR] = { "send_rnr_err", 64, 0, RDMA_COUNTERS_KIND_ERROR },
	[RXE_CNT_RCV_SEQ_ERR] = { "rcvd_seq_err", 64, 0, RDMA_COUNTERS_KIND_ERROR },
	[RXE_CNT_SENDER_SCHED] = { "ack_deferred", 64, 0, RDMA_COUNTERS_KIND_OTHER },
	[RXE_CNT_RETRY_EXCEEDED] = { "retry_exceeded_err", 64, 0, RDMA_COUNTERS_KIND_ERROR },
	[RXE_CNT_RNR_RETRY_EXCEEDED] = { "retry_rnr_exceeded_err", 64, 0,
					 RDMA_COUNTERS_KIND_ERROR },
	[RXE_CNT_COMP_RETRY] = { "completer_retry_err", 64, 0, RDMA_COUNTERS_KIND_ERROR },
	[RXE_CNT_SEND_ERR] = { "send_err", 64, 0, RDMA_COUNTERS_KIND_ERROR },
	[RXE_CNT_LINK_DOWNED] = { "link_downed", 64, RDMA_COUNTER_FIELD_PORT_WIDE,
				  RDMA_COUNTERS_KIND_ERROR },
	[RXE_CNT_RDMA_SEND] = { "rdma_sends", 64, 0, RDMA_COUNTERS_KIND_OTHER },
	[RXE_CNT_RDMA_RECV] = { "rdma_recvs", 64, 0, RDMA_COUNTERS_KIND_OTHER },
	[RXE_CNT_SENT_BYTES] = { "sent_bytes", 64, 0, RDMA_COUNTERS_KIND_SENT_BYTES },
	[RXE_CNT_RCVD_BYTES] = { "rcvd_bytes", 64, 0, RDMA_COUNTERS_KIND_RECEIVED_BYTES },
};

static struct rxe_counter_set *rxe_set_of(struct rxe_qp *qp)
{
	return rcu_dereference(qp->counter_set) ?:
	       &to_rdev(qp->ibqp.device)->default_set;
}

void rxe_count(struct rxe_qp *qp, enum rxe_counters event)
{
	rcu_read_lock();
	atomic64_inc(&rxe_set_of(qp)->value[event]);
	rcu_read_unlock();
}

void rxe_count_port(struct rxe_dev *rxe, enum rxe_counters event)
{
	atomic64_inc(&rxe->default_set.value[event]);
}

void rxe_count_sent(struct rxe_qp *qp, unsigned int bytes)
{
	struct rxe_counter_set *set;

	rcu_read_lock();
	set = rxe_set_of(qp);
	atomic64_inc(&set->value[RXE_CNT_SENT_PKTS]);
	atomic64_add(bytes, &set->value[RXE_CNT_SENT_BYTES]);
	rcu_read_unlock();
}

/* A multicast packet has no QP of its own, and counts once, for the port. */
void rxe_count_received(struct sk_buff *skb)
{
	struct rxe_pkt_info *pkt = SKB_TO_PKT(skb);
	struct rxe_counter_set *set;

	rcu_read_lock();
	set = pkt->qp ? rxe_set_of(pkt->qp) : &pkt->rxe->default_set;
	atomic64_inc(&set->value[RXE_CNT_RCVD_PKTS]);
	atomic64_add(skb->len - skb_network_offset(skb),
		     &set->value[RXE_CNT_RCVD_BYTES]);
	rcu_read_unlock();
}

static int rxe_describe(struct ib_device *dev, u32 port,
			struct rdma_counter_layout *layout)
{
	if (!port)
		return -EOPNOTSUPP;

	layout->fields = rxe_fields;
	layout->num_fields = ARRAY_SIZE(rxe_fields);
	layout->bindable = true;
	return 0;
}

static int rxe_read_set(const struct rxe_counter_set *set, u64 *values)
{
	unsigned int i;

	for (i = 0; i < RXE_NUM_OF_COUNTERS; i++)
		values[i] = atomic64_read(&set->value[i]);
	return 0;
}

static int rxe_read_port(struct ib_device *dev, u32 port, u64 *values)
{
	return rxe_read_set(&to_rdev(dev)->default_set, values);
}

static int rxe_counter_alloc(struct rdma_counter *counter,
			     struct netlink_ext_ack *extack)
{
	struct rxe_counter *priv = rdma_counter_priv(counter);

	spin_lock_init(&priv->unbind_lock);
	priv->unbind_cookie = get_completed_synchronize_rcu();
	return 0;
}

static int rxe_counter_read(struct rdma_counter *counter, u64 *values)
{
	struct rxe_counter *priv = rdma_counter_priv(counter);

	cond_synchronize_rcu(READ_ONCE(priv->unbind_cookie));
	return rxe_read_set(&priv->set, values);
}

static int rxe_move(struct ib_qp *qp, struct rdma_counter *from, struct rdma_counter *to)
{
	struct rxe_counter *old = from ? rdma_counter_priv(from) : NULL;
	struct rxe_counter *new = to ? rdma_counter_priv(to) : NULL;

	rcu_assign_pointer(to_rqp(qp)->counter_set, new ? &new->set : NULL);
	if (old) {
		spin_lock(&old->unbind_lock);
		WRITE_ONCE(old->unbind_cookie, get_state_synchronize_rcu());
		spin_unlock(&old->unbind_lock);
	}
	return 0;
}

static int rxe_counter_bind(struct rdma_counter *counter, struct ib_qp *qp,
			    u32 port, struct netlink_ext_ack *extack)
{
	return rxe_move(qp, NULL, counter);
}

static int rxe_counter_unbind(struct rdma_counter *counter, struct ib_qp *qp,
			      u32 port, struct netlink_ext_ack *extack)
{
	return rxe_move(qp, counter, NULL);
}

static struct rdma_counter_connection *rxe_connection(struct ib_qp *qp)
{
	return &to_rqp(qp)->connection;
}

/* For the ways into that state that have no hook. */
static int rxe_has_failed(struct ib_qp *qp, enum ib_wc_status *cause)
{
	/* If it fails just now, either answer is right. */
	return data_race(to_rqp(qp)->attr.qp_state) == IB_QPS_ERR;
}

static void rxe_note_setback(struct rxe_qp *qp, enum rdma_counters_work work)
{
	qp->setback = (struct rxe_setback){ work, qp->comp.psn, jiffies };
}

void rxe_forget_setback(struct rxe_qp *qp)
{
	qp->setback.work = RDMA_COUNTERS_WORK_NONE;
}

static bool rxe_has_setback(struct rxe_qp *qp, enum rdma_counters_work work)
{
	return qp->setback.work == work && qp->setback.psn == qp->comp.psn;
}

/* Whether a refusal is at most @period old, or the pause that it asked for still lasts. */
static bool rxe_was_refused_within(struct rxe_qp *qp, unsigned long period)
{
	return qp->req.wait_for_rnr_timer ||
	       (rxe_has_setback(qp, RDMA_COUNTERS_WORK_REFUSED) &&
		time_in_range_open(jiffies, qp->setback.at, qp->setback.at + period));
}

void rxe_count_refusal(struct rxe_qp *qp)
{
	rxe_count(qp, RXE_CNT_RCV_RNR);
	rxe_note_setback(qp, RDMA_COUNTERS_WORK_REFUSED);
}

/* rxe also retries after a NAK, and its timeout also passes while refusals keep coming. */
void rxe_count_retry(struct rxe_qp *qp)
{
	rxe_count(qp, RXE_CNT_COMP_RETRY);
	if (!qp->comp.timeout_retry)
		return;
	/* A pause may end just now, and either answer is right then. */
	if (!data_race(rxe_was_refused_within(qp, qp->qp_timeout_jiffies)))
		rxe_note_setback(qp, RDMA_COUNTERS_WORK_UNANSWERED);
}

static int rxe_work_of(struct rxe_qp *qp)
{
	if (!qp->sq.queue || queue_empty(qp->sq.queue, QUEUE_TYPE_FROM_CLIENT))
		return RDMA_COUNTERS_WORK_NONE;
	if (rxe_was_refused_within(qp, RXE_REFUSAL_HOLDS))
		return RDMA_COUNTERS_WORK_REFUSED;
	if (rxe_has_setback(qp, RDMA_COUNTERS_WORK_UNANSWERED))
		return RDMA_COUNTERS_WORK_UNANSWERED;
	return RDMA_COUNTERS_WORK_OUTSTANDING;
}

static int rxe_read_progress(struct rxe_qp *qp, struct rdma_counter_progress *progress)
{
	progress->state = qp->attr.qp_state;
	if (qp->ibqp.qp_type != IB_QPT_RC || progress->state < IB_QPS_RTR ||
	    progress->state == IB_QPS_ERR)
		return 0;

	progress->work = rxe_work_of(qp);
	progress->acked_psn = qp->comp.psn & BTH_PSN_MASK;
	progress->received_psn = qp->resp.psn & BTH_PSN_MASK;
	return 0;
}

static int rxe_progress(struct ib_qp *qp, struct rdma_counter_progress *progress)
{
	/* The QP runs meanwhile, and its tasks take no lock for any of this. */
	return data_race(rxe_read_progress(to_rqp(qp), progress));
}

static u16 rxe_udp_port(struct ib_qp *qp, u32 flow_label, u32 peer_qpn)
{
	/* A modify may be setting it. */
	return data_race(to_rqp(qp)->src_port);
}

/* What the responder calls a remote error is the requester's cause, and not its own. */
void rxe_note_responder_failure(struct rxe_qp *qp)
{
	enum ib_wc_status cause = qp->resp.status;

	rdma_counter_qp_failed(&qp->ibqp, cause == IB_WC_REM_ACCESS_ERR ||
			       cause == IB_WC_REM_INV_REQ_ERR ? IB_WC_SUCCESS : cause);
}

static bool rxe_was_bound_late(struct ib_qp *qp)
{
	/* If it leaves INIT only now, it is bound by then. */
	return data_race(to_rqp(qp)->attr.qp_state) > IB_QPS_INIT;
}

static const struct rdma_counter_ops rxe_counter_ops = {
	.priv_size = sizeof(struct rxe_counter),
	.describe = rxe_describe,
	.read_port = rxe_read_port,
	.alloc = rxe_counter_alloc,
	.read = rxe_counter_read,
	.bind = rxe_counter_bind,
	.unbind = rxe_counter_unbind,
	.concurrent = true,
	.was_bound_late = rxe_was_bound_late,
	.connection = rxe_connection,
	.has_failed = rxe_has_failed,
	.progress = rxe_progress,
	.udp_port = rxe_udp_port,
	.move = rxe_move,
};

int rxe_counters_init(struct rxe_dev *rxe)
{
	return rdma_counter_set_provider(&rxe->ib_dev, &rxe_counter_ops);
}
