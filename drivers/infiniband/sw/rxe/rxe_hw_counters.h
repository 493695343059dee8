/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RXE_HW_COUNTERS_H
#define RXE_HW_COUNTERS_H

#include <linux/atomic.h>
#include <rdma/rdma_counter_provider.h>

struct rxe_dev;
struct rxe_qp;
struct sk_buff;

/* In the order that users see. */
enum rxe_counters {
	RXE_CNT_SENT_PKTS,
	RXE_CNT_RCVD_PKTS,
	RXE_CNT_DUP_REQ,
	RXE_CNT_OUT_OF_SEQ_REQ,
	RXE_CNT_RCV_RNR,
	RXE_CNT_SND_RNR,
	RXE_CNT_RCV_SEQ_ERR,
	RXE_CNT_SENDER_SCHED,
	RXE_CNT_RETRY_EXCEEDED,
	RXE_CNT_RNR_RETRY_EXCEEDED,
	RXE_CNT_COMP_RETRY,
	RXE_CNT_SEND_ERR,
	RXE_CNT_LINK_DOWNED,
	RXE_CNT_RDMA_SEND,
	RXE_CNT_RDMA_RECV,
	RXE_CNT_SENT_BYTES,
	RXE_CNT_RCVD_BYTES,
	RXE_NUM_OF_COUNTERS
};

struct rxe_counter_set {
	atomic64_t value[RXE_NUM_OF_COUNTERS];
};

/* Why a QP last had to send again. That holds at most until it moves on from the PSN. */
struct rxe_setback {
	enum rdma_counters_work work;
	u32 psn;
	unsigned long at; /* jiffies */
};

int rxe_counters_init(struct rxe_dev *rxe);
void rxe_count(struct rxe_qp *qp, enum rxe_counters event);
void rxe_count_port(struct rxe_dev *rxe, enum rxe_counters event);
void rxe_count_sent(struct rxe_qp *qp, unsigned int bytes);
void rxe_count_received(struct sk_buff *skb);
void rxe_count_refusal(struct rxe_qp *qp);
void rxe_count_retry(struct rxe_qp *qp);
void rxe_forget_setback(struct rxe_qp *qp);
void rxe_note_responder_failure(struct rxe_qp *qp);

#endif /* RXE_HW_COUNTERS_H */
