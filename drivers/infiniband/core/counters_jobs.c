// SPDX-License-Identifier: GPL-2.0
/*
 * Switching accounting on and off on a port that may be busy. The mode changes
 * first, so new QPs need no help; the running ones then move one at a time.
 */
#include <linux/netlink.h>
#include <linux/slab.h>

#include "core_priv.h"
#include "counters_jobs.h"

enum outcome { UNCONCERNED, MOVED, NOT_MOVED };

static void move_each_qp(struct rdma_counter_port *port,
			 enum outcome (*move)(struct rdma_counter_port *, struct ib_qp *),
			 struct rdma_counter_moves *moves)
{
	struct rdma_restrack_entry *res;
	enum outcome outcome;
	unsigned long id;

	for (id = 0; (res = rdma_counter_next_resource(port->device->ibdev,
						       RDMA_RESTRACK_QP, &id)); id++) {
		outcome = move(port, container_of(res, struct ib_qp, res));
		moves->moved += outcome == MOVED;
		moves->not_moved += outcome == NOT_MOVED;
		rdma_restrack_put(res);
		cond_resched();
	}
}

/* Unbind a QP from a job's counter on this port, or from any other there. */
static enum outcome unbind_from(struct rdma_counter_port *port, struct ib_qp *qp,
				bool job_counter)
{
	struct rdma_core_counter *emptied __free(drop_counter) = NULL;
	int ret;

	guard(mutex)(&port->device->bind_lock);

	if (!qp->counter || qp->counter->port != port->num ||
	    !!to_core_counter(qp->counter)->key.account != job_counter)
		return UNCONCERNED;

	ret = rdma_counter_unbind_qp(qp, &emptied, NULL);
	if (ret && !job_counter)
		rdma_counter_count_miss(port, qp, ret);
	return ret ? NOT_MOVED : MOVED;
}

/* Only a failure counts here; adopt() reports on the other QPs. */
static enum outcome leave_auto_mode(struct rdma_counter_port *port, struct ib_qp *qp)
{
	return unbind_from(port, qp, false) == NOT_MOVED ? NOT_MOVED : UNCONCERNED;
}

static enum outcome adopt(struct rdma_counter_port *port, struct ib_qp *qp)
{
	guard(mutex)(&port->device->bind_lock);

	if (rdma_is_kernel_res(&qp->res) || qp->counter || READ_ONCE(qp->port) != port->num)
		return UNCONCERNED;
	return rdma_counter_auto_bind(port, qp) ? MOVED : NOT_MOVED;
}

static enum outcome let_go(struct rdma_counter_port *port, struct ib_qp *qp)
{
	return unbind_from(port, qp, true);
}

/* On success @patterns has become the port's, and points to the old ones. */
static int switch_on(struct rdma_counter_port *port,
		     struct rdma_counter_patterns **patterns, u32 retention,
		     struct netlink_ext_ack *extack)
{
	guard(mutex)(&port->device->bind_lock);

	if (port->num_manual) {
		NL_SET_ERR_MSG(extack, "The port has manual counters; unbind them first");
		return -EBUSY;
	}

	port->jobs = port->jobs ?: rdma_counter_jobs_create(port);
	if (!port->jobs)
		return -ENOMEM;

	swap(port->jobs->patterns, *patterns);
	port->jobs->retention = retention;

	/* What the stock tool will show, and what its users can make sense of. */
	port->config = (struct rdma_counter_config) {
		.mask = RDMA_COUNTER_MASK_PID,
		.optional = true,
		.jobs = true,
	};
	return 0;
}

/**
 * rdma_counter_enable_jobs() - switch accounting on, or change its settings
 * @port: one with per-QP counters
 * @patterns: taken over, also on failure
 * @retention: in seconds
 * @moves: zeroed; gets what became of the running QPs
 * @extack: for the reason of a refusal
 *
 * Return: 0, -EBUSY if the port has manual counters, or -ENOMEM
 */
int rdma_counter_enable_jobs(struct rdma_counter_port *port,
			     struct rdma_counter_patterns *patterns, u32 retention,
			     struct rdma_counter_moves *moves,
			     struct netlink_ext_ack *extack)
{
	int ret;

	guard(mutex)(&port->switch_lock);

	ret = switch_on(port, &patterns, retention, extack);
	kfree(patterns);
	if (ret)
		return ret;

	/* A walk of its own, so that all of auto mode's sets are free for the jobs. */
	move_each_qp(port, leave_auto_mode, moves);
	move_each_qp(port, adopt, moves);
	rdma_counter_jobs_reap(port->jobs);
	return 0;
}

/* The totals stay. A QP that cannot be moved goes on counting for its job. */
void rdma_counter_disable_jobs(struct rdma_counter_port *port,
			       struct rdma_counter_moves *moves)
{
	guard(mutex)(&port->switch_lock);

	if (!port->jobs)
		return;

	scoped_guard(mutex, &port->device->bind_lock) {
		if (port->config.jobs)
			port->config = (struct rdma_counter_config){};
	}

	move_each_qp(port, let_go, moves);
	rdma_counter_jobs_reap(port->jobs);
}
