// SPDX-License-Identifier: GPL-2.0
/*
 * A firmware command may hang. So neither a port's worker nor a job that needs a set sends
 * any for another job. Each such task is an errand: a work item of its own, for which
 * others wait only a little.
 */
#include <linux/slab.h>

#include "errands.h"

#define ERRANDS_PATIENCE (2 * HZ)

struct errand {
	struct work_struct work;
	struct rdma_jobs_device *jobs;
	struct list_head node;
	u64 serial;		/* 0 unless it is a release */
	void (*run)(void *data);
	void *data;
};

static void errands_run(struct work_struct *work)
{
	struct errand *errand __free(kfree) = container_of(work, struct errand, work);
	struct rdma_jobs_device *jobs = errand->jobs;
	struct rdma_counter_port *port;
	u32 port_num = 0;

	errand->run(errand->data);

	/* The device may go as soon as this is let go. */
	guard(spinlock)(&jobs->device->lock);

	list_del(&errand->node);
	jobs->num_errands--;
	atomic_add(!!errand->serial, &jobs->num_released);
	wake_up_all(&jobs->news);

	/* Accounts can end now. */
	while (errand->serial && list_empty(&jobs->releases) &&
	       (port = rdma_counter_next_port(jobs->device, &port_num)))
		rdma_shared_work_request(&port->hw->worker, RDMA_WORKER_PASS, false);
}

/* @run begins once the caller has let the lock go, if it takes that. Return: false if it cannot. */
bool rdma_errand_start(struct rdma_jobs_device *jobs, void (*run)(void *data), void *data,
		       bool is_release)
{
	struct errand *errand = kmalloc(sizeof(*errand), GFP_ATOMIC | __GFP_NOWARN);

	lockdep_assert_held(&jobs->device->lock);

	if (!errand)
		return false;

	*errand = (struct errand){ .jobs = jobs, .run = run, .data = data };
	INIT_WORK(&errand->work, errands_run);
	INIT_LIST_HEAD(&errand->node);
	if (is_release) {
		errand->serial = ++jobs->last_release;
		list_add_tail(&errand->node, &jobs->releases);
	}
	jobs->num_errands++;
	queue_work(jobs->wq, &errand->work);
	return true;
}

/* Those up to @overdue are not waited for again. Return: the oldest of the rest, or U64_MAX. */
static u64 errands_oldest_release(struct rdma_jobs_device *jobs, u64 overdue)
{
	struct errand *errand, *next;

	guard(spinlock)(&jobs->device->lock);

	list_for_each_entry_safe(errand, next, &jobs->releases, node) {
		if (errand->serial > overdue)
			return errand->serial;
		list_del_init(&errand->node);
	}
	return U64_MAX;
}

/**
 * rdma_errands_await_releases() - wait for those that have begun, unless they stand still
 * @jobs: the device's
 * @or_change: NULL, or a count that ends the wait by changing
 * @from: its value before
 *
 * Return: 0, or -EINTR if the caller has been killed
 */
int rdma_errands_await_releases(struct rdma_jobs_device *jobs, atomic_t *or_change, int from)
{
	u64 oldest, newest;
	long left;

	spin_lock(&jobs->device->lock);
	newest = list_empty(&jobs->releases) ? 0 : jobs->last_release;
	spin_unlock(&jobs->device->lock);
	if (!newest)
		return 0;

	do {
		oldest = errands_oldest_release(jobs, 0);
		left = wait_event_killable_timeout(jobs->news,
						   errands_oldest_release(jobs, 0) > newest ||
						   (or_change && atomic_read(or_change) != from),
						   ERRANDS_PATIENCE);
	} while (!left && errands_oldest_release(jobs, 0) != oldest);

	if (!left)
		errands_oldest_release(jobs, newest);
	return left < 0 ? -EINTR : 0;
}

static bool errands_are_over(struct rdma_jobs_device *jobs)
{
	guard(spinlock)(&jobs->device->lock);
	return !jobs->num_errands;
}

/* Once only errands can start others. */
void rdma_errands_drain(struct rdma_jobs_device *jobs)
{
	wait_event(jobs->news, errands_are_over(jobs));
}
