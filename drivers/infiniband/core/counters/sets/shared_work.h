/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTERS_SHARED_WORK_H_
#define _RDMA_COUNTERS_SHARED_WORK_H_

#include <linux/wait.h>
#include <linux/workqueue.h>

/**
 * struct rdma_shared_work - work whose one run serves all who have asked for it
 * @run: does the work, given all that was wished for since the run before, which may
 *	be nothing. It returns the jiffies after which it wants to run unasked, or 0.
 * @wq: where it runs
 * @lock: guards the rest, which is private
 * @work: queued while there are wishes
 * @done: woken at the end of each run
 * @is_open: requests are taken
 * @wishes: for the next run
 * @serving: the wishes of the run that is under way
 * @started: how many runs have
 * @finished: how many runs have
 */
struct rdma_shared_work {
	unsigned long (*run)(struct rdma_shared_work *shared, unsigned int wishes);
	struct workqueue_struct *wq;
	spinlock_t *lock; /* its owner's */
	struct delayed_work work;
	wait_queue_head_t done;
	bool is_open;
	unsigned int wishes;
	unsigned int serving;
	u64 started;
	u64 finished;
};

/* For the ports' workers alone, so that no hung command takes the place of one. */
extern struct workqueue_struct *rdma_counter_wq;

void rdma_shared_work_init(struct rdma_shared_work *shared, struct workqueue_struct *wq,
			   spinlock_t *lock,
			   unsigned long (*run)(struct rdma_shared_work *, unsigned int));
void rdma_shared_work_open(struct rdma_shared_work *shared);
void rdma_shared_work_close(struct rdma_shared_work *shared);
u64 rdma_shared_work_request(struct rdma_shared_work *shared, unsigned int wishes,
			     bool may_have_begun);
int rdma_shared_work_await(struct rdma_shared_work *shared, u64 ticket, long timeout);

#endif /* _RDMA_COUNTERS_SHARED_WORK_H_ */
