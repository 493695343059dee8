// SPDX-License-Identifier: GPL-2.0
/*
 * A port's one periodic worker. It has the sets polled. And since a module is not told
 * when a cgroup empties, it passes over the accounts: every second while accounting is
 * on, and when asked. It sends no firmware command and waits for none, so it never hangs.
 */
#include "../binding/owner.h"
#include "../binding/walk.h"
#include "../sets/sweep.h"
#include "account_view.h"
#include "allocator.h"
#include "errands.h"
#include "watch.h"
#include "worker.h"

#define WORKER_PERIOD HZ

/* The deepest job on the path, as rdma_job_patterns_cut() would find it. */
static void worker_add_region(struct rdma_accounts *accounts, struct ib_mr *mr)
{
	/* It may be registered anew at any time. */
	u64 length = data_race(mr->length);
	struct rdma_cgroup_lineage lineage;
	struct rdma_account *account;

	/* A region that pages on demand may span the address space, and pins nothing. */
	if (!mr->res.task || length >= SIZE_MAX)
		return;

	rcu_read_lock();
	rdma_cgroup_trace_lineage(rdma_owner_thread(mr->res.task), &lineage);
	rcu_read_unlock();

	guard(spinlock)(accounts->lock);

	account = rdma_accounts_find(accounts, lineage.own);
	while (!account && lineage.count) {
		account = rdma_accounts_find(accounts, lineage.matchable[--lineage.count]);
		account = account && account->job->matched ? account : NULL;
	}
	if (account && account->stage == RDMA_ACCOUNT_LIVE &&
	    check_add_overflow(account->live.registering, length, &account->live.registering))
		account->live.registering = U64_MAX;
}

static void worker_add_up_memory(struct rdma_accounts *accounts)
{
	struct ib_device *dev = accounts->port->hw->ibdev;
	struct rdma_restrack_entry *res;
	struct rdma_account *account;
	unsigned long id;

	scoped_guard(spinlock, accounts->lock)
		list_for_each_entry(account, &accounts->live, live.node)
			account->live.registering = 0;

	for (id = 0; (res = rdma_counter_next_resource(dev, RDMA_RESTRACK_MR, &id)); id++) {
		worker_add_region(accounts, container_of(res, struct ib_mr, res));
		rdma_restrack_put(res);
		cond_resched();
	}

	guard(spinlock)(accounts->lock);
	list_for_each_entry(account, &accounts->live, live.node)
		account->live.registered = account->live.registering;
}

/* A job stays live until the final read of its set is done. */
static void worker_visit_accounts(struct rdma_accounts *accounts, bool ends_all)
{
	bool runs, has_ended, is_on = rdma_counter_port_is_by_job(accounts->port);
	struct rdma_account_view view;
	struct rdma_account *account;
	struct list_head *next;

	spin_lock(accounts->lock);
	next = accounts->live.next;
	spin_unlock(accounts->lock);

	/* Others only add to the end of the list. */
	while (next != &accounts->live) {
		account = list_entry(next, struct rdma_account, live.node);
		runs = !ends_all && rdma_account_job_runs(account, is_on);

		spin_lock(accounts->lock);
		next = next->next;
		if (!ends_all && (!is_on || (!runs && !rdma_account_is_populated(account))))
			rdma_allocator_release_if_idle(account);
		has_ended = !runs && rdma_account_end(account);
		if (has_ended)
			rdma_account_fill_view(account, &view, accounts->final);
		spin_unlock(accounts->lock);

		if (has_ended) {
			accounts->tell_ended(&view);
			rdma_accounts_expire(accounts);
		}
		cond_resched();
	}
	rdma_accounts_expire(accounts);
}

static unsigned long worker_run(struct rdma_shared_work *shared, unsigned int wishes)
{
	struct rdma_counter_hw_port *hw = container_of(shared, struct rdma_counter_hw_port, worker);
	struct rdma_counter_port *port = rdma_counter_find_port(hw->ibdev, hw->num);
	struct rdma_accounts *accounts = rdma_port_accounts(port);
	bool is_on = rdma_counter_port_is_by_job(port);
	unsigned long next_poll = rdma_counter_poll(hw, is_on);

	if (accounts) {
		rdma_watch_report_failures(accounts);
		worker_visit_accounts(accounts, false);
		if (wishes & RDMA_WORKER_MEMORY)
			worker_add_up_memory(accounts);
		if (is_on)
			rdma_allocator_serve_waiting(accounts);
	}
	return is_on ? min_not_zero(next_poll, (unsigned long)WORKER_PERIOD) : next_poll;
}

static int worker_await(struct rdma_counter_hw_port *hw, unsigned int wishes)
{
	return rdma_shared_work_await(&hw->worker,
				      rdma_shared_work_request(&hw->worker, wishes, false),
				      MAX_SCHEDULE_TIMEOUT);
}

/* End the jobs that are over by now, unless their releases hang. Return: 0, or -EINTR if killed. */
int rdma_worker_await_pass(struct rdma_counter_port *port, unsigned int wishes)
{
	struct rdma_jobs_device *jobs = port->device->jobs;
	int ret, released = atomic_read(&jobs->num_released);

	ret = worker_await(port->hw, wishes) ?: rdma_errands_await_releases(jobs, NULL, 0);
	if (ret || atomic_read(&jobs->num_released) == released)
		return ret;
	return worker_await(port->hw, RDMA_WORKER_PASS);
}

void rdma_worker_start(struct rdma_counter_hw_port *hw)
{
	rdma_shared_work_init(&hw->worker, rdma_counter_wq, &hw->lock, worker_run);
	rdma_shared_work_open(&hw->sweeps);
	rdma_shared_work_open(&hw->queries);
	rdma_shared_work_open(&hw->bypass);
	rdma_shared_work_open(&hw->worker);
	rdma_shared_work_request(&hw->worker, RDMA_WORKER_PASS, false);
}

void rdma_worker_stop(struct rdma_counter_hw_port *hw)
{
	rdma_shared_work_close(&hw->worker);
	rdma_shared_work_close(&hw->sweeps);
	rdma_shared_work_close(&hw->queries);
	rdma_shared_work_close(&hw->bypass);
}

/* In the worker's place, once it has stopped and the sets have gone back. */
void rdma_worker_end_all(struct rdma_accounts *accounts)
{
	worker_visit_accounts(accounts, true);
}
