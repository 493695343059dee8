// SPDX-License-Identifier: GPL-2.0
/*
 * A firmware command cannot be interrupted, so a task that needs many has a worker
 * send them, and sleeps where it can be killed. All who ask during one run share
 * the next. A task that gives up leaves nothing behind.
 */
#include <linux/cleanup.h>
#include <linux/sched.h>

#include "shared_work.h"

struct workqueue_struct *rdma_counter_wq;

static void shared_work_run(struct work_struct *work)
{
	struct rdma_shared_work *shared = container_of(work, struct rdma_shared_work, work.work);
	unsigned long again;
	unsigned int wishes;

	spin_lock(shared->lock);
	wishes = shared->wishes;
	shared->wishes = 0;
	shared->serving = wishes;
	shared->started++;
	spin_unlock(shared->lock);

	again = shared->run(shared, wishes);

	spin_lock(shared->lock);
	shared->serving = 0;
	shared->finished = shared->started;
	if (again && shared->is_open)
		queue_delayed_work(shared->wq, &shared->work, again);
	spin_unlock(shared->lock);
	wake_up_all(&shared->done);
}

/* @shared is zeroed, and so closed. */
void rdma_shared_work_init(struct rdma_shared_work *shared, struct workqueue_struct *wq,
			   spinlock_t *lock,
			   unsigned long (*run)(struct rdma_shared_work *, unsigned int))
{
	init_waitqueue_head(&shared->done);
	INIT_DELAYED_WORK(&shared->work, shared_work_run);
	shared->wq = wq;
	shared->lock = lock;
	shared->run = run;
}

void rdma_shared_work_open(struct rdma_shared_work *shared)
{
	guard(spinlock)(shared->lock);
	shared->is_open = true;
}

/* What has been requested is done first. */
void rdma_shared_work_close(struct rdma_shared_work *shared)
{
	scoped_guard(spinlock, shared->lock)
		shared->is_open = false;
	flush_delayed_work(&shared->work);
	/* Its timer may have been firing just then. */
	cancel_delayed_work_sync(&shared->work);
}

/**
 * rdma_shared_work_request() - ask for a run
 * @shared: the work
 * @wishes: bits for its function; not 0
 * @may_have_begun: a run that is under way will do, if it serves these wishes
 *
 * Return: a ticket for rdma_shared_work_await(), or 0 if the work is closed
 */
u64 rdma_shared_work_request(struct rdma_shared_work *shared, unsigned int wishes,
			     bool may_have_begun)
{
	guard(spinlock)(shared->lock);

	if (!shared->is_open)
		return 0;
	if (may_have_begun && (shared->serving & wishes) == wishes)
		return shared->started;

	shared->wishes |= wishes;
	mod_delayed_work(shared->wq, &shared->work, 0);
	return shared->started + 1;
}

static bool shared_work_is_done(struct rdma_shared_work *shared, u64 ticket)
{
	guard(spinlock)(shared->lock);
	return shared->finished >= ticket;
}

/* Return: 0, -ETIMEDOUT, or -EINTR if the caller has been killed. */
int rdma_shared_work_await(struct rdma_shared_work *shared, u64 ticket, long timeout)
{
	long left = wait_event_killable_timeout(shared->done, shared_work_is_done(shared, ticket),
						timeout);

	return left < 0 ? -EINTR : left ? 0 : -ETIMEDOUT;
}
