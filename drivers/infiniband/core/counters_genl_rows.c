// SPDX-License-Identifier: GPL-2.0
/*
 * Ports and accounts, written as attributes of the rdma_counters family.
 */
#include <linux/slab.h>
#include <net/netlink.h>

#include "counters_jobs.h"

static int put_u64(struct sk_buff *msg, int attr, u64 value)
{
	return nla_put_u64_64bit(msg, attr, value, RDMA_COUNTERS_A_PAD);
}

static int put_flag_if(struct sk_buff *msg, int attr, bool condition)
{
	return condition ? nla_put_flag(msg, attr) : 0;
}

static int put_link(struct sk_buff *msg, struct ib_device *dev, u32 port_num)
{
	return nla_put_u32(msg, RDMA_COUNTERS_A_DEV_INDEX, dev->index) ?:
	       nla_put_string(msg, RDMA_COUNTERS_A_DEV_NAME, dev_name(&dev->dev)) ?:
	       nla_put_u32(msg, RDMA_COUNTERS_A_PORT, port_num);
}

/* With no @value, the field's properties take its place. */
static int put_field(struct sk_buff *msg, struct rdma_counter_port *port,
		     unsigned int i, const u64 *value)
{
	struct nlattr *nest = nla_nest_start(msg, RDMA_COUNTERS_A_FIELD);
	u8 flags = port->layout.fields[i].flags;
	int ret;

	if (!nest ||
	    nla_put_string(msg, RDMA_COUNTERS_A_FIELD_NAME, port->layout.fields[i].name))
		return -EMSGSIZE;

	if (value)
		ret = nla_put_u64_64bit(msg, RDMA_COUNTERS_A_FIELD_VALUE, *value,
					RDMA_COUNTERS_A_FIELD_PAD);
	else
		ret = put_flag_if(msg, RDMA_COUNTERS_A_FIELD_OPTIONAL,
				  flags & RDMA_COUNTER_FIELD_OPTIONAL) ?:
		      put_flag_if(msg, RDMA_COUNTERS_A_FIELD_ENABLED,
				  test_bit(i, port->enabled)) ?:
		      put_flag_if(msg, RDMA_COUNTERS_A_FIELD_PORT_WIDE,
				  flags & RDMA_COUNTER_FIELD_PORT_WIDE);

	nla_nest_end(msg, nest);
	return ret;
}

static int put_totals(struct sk_buff *msg, struct rdma_counter_port *port,
		      const u64 *total, bool port_wide_too)
{
	unsigned int i, count = port_wide_too ? port->num_port_fields : port->layout.num_fields;
	int ret = 0;

	spin_lock(&port->total_lock);
	for (i = 0; i < count && !ret; i++) {
		if (!port_wide_too &&
		    rdma_counter_field_is(port, i, RDMA_COUNTER_FIELD_PORT_WIDE))
			continue;
		if (test_bit(i, port->enabled) || total[i])
			ret = put_field(msg, port, i, &total[i]);
	}
	spin_unlock(&port->total_lock);
	return ret;
}

int rdma_counter_put_account(struct sk_buff *msg, struct rdma_counter_port *port,
			     const struct rdma_counter_account *account,
			     const struct rdma_counter_cgroup *root)
{
	lockdep_assert_held(&port->device->bind_lock);

	return put_link(msg, port->device->ibdev, port->num) ?:
	       put_u64(msg, RDMA_COUNTERS_A_ID, account->id) ?:
	       nla_put_u32(msg, RDMA_COUNTERS_A_STATE,
			   list_empty(&account->ended_node) ? RDMA_COUNTERS_STATE_LIVE :
							      RDMA_COUNTERS_STATE_ENDED) ?:
	       rdma_counter_put_job_path(msg, RDMA_COUNTERS_A_CGROUP, account->job, root) ?:
	       put_u64(msg, RDMA_COUNTERS_A_CGROUP_ID, account->cgroup_id) ?:
	       nla_put_u32(msg, RDMA_COUNTERS_A_QPS,
			   account->counter ? account->counter->num_members : 0) ?:
	       put_totals(msg, port, account->total, false);
}

/* One of the two rows that are no job's. */
int rdma_counter_put_rest(struct sk_buff *msg, struct rdma_counter_port *port,
			  enum rdma_counters_state state)
{
	bool expired = state == RDMA_COUNTERS_STATE_EXPIRED;

	return put_link(msg, port->device->ibdev, port->num) ?:
	       put_u64(msg, RDMA_COUNTERS_A_ID, 0) ?:
	       nla_put_u32(msg, RDMA_COUNTERS_A_STATE, state) ?:
	       nla_put_u32(msg, RDMA_COUNTERS_A_QPS, 0) ?:
	       put_totals(msg, port, expired ? port->jobs->expired : port->unattributed,
			  !expired);
}

static int put_accounting(struct sk_buff *msg, struct rdma_counter_jobs *jobs,
			  const struct rdma_counter_cgroup *root)
{
	struct rdma_counter_cgroup *job __free(kfree) = NULL;
	unsigned int i;

	job = rdma_counter_job_of(current, jobs->patterns);
	if (!job)
		return -ENOMEM;

	/* Patterns are the host's paths, which a container is not to know. */
	for (i = 0; !root->level && i < jobs->patterns->count; i++)
		if (nla_put_string(msg, RDMA_COUNTERS_A_PATTERN, jobs->patterns->glob[i]))
			return -EMSGSIZE;

	return nla_put_u32(msg, RDMA_COUNTERS_A_RETENTION, jobs->retention) ?:
	       put_u64(msg, RDMA_COUNTERS_A_READER_JOB, rdma_counter_cgroup_id(job)) ?:
	       put_flag_if(msg, RDMA_COUNTERS_A_READER_JOB_MATCHED, job->matched);
}

static enum rdma_counters_port_mode mode_of(struct rdma_counter_port *port)
{
	if (port->config.jobs)
		return RDMA_COUNTERS_PORT_MODE_JOBS;

	switch (rdma_counter_port_mode(port)) {
	case RDMA_COUNTER_MODE_AUTO:
		return RDMA_COUNTERS_PORT_MODE_AUTO;
	case RDMA_COUNTER_MODE_MANUAL:
		return RDMA_COUNTERS_PORT_MODE_MANUAL;
	default:
		return RDMA_COUNTERS_PORT_MODE_NONE;
	}
}

int rdma_counter_put_port(struct sk_buff *msg, struct ib_device *dev, u32 port_num,
			  const struct rdma_counter_cgroup *root)
{
	struct rdma_counter_port *port = rdma_counter_find_port(dev, port_num);
	unsigned int i;
	int ret;

	ret = put_link(msg, dev, port_num) ?:
	      put_flag_if(msg, RDMA_COUNTERS_A_STOCK_DRIVER,
			  port && port->ops == &rdma_counter_stock_ops);
	if (!port || !port->layout.bindable)
		return ret ?: nla_put_u32(msg, RDMA_COUNTERS_A_MODE,
					  RDMA_COUNTERS_PORT_MODE_NONE);

	for (i = 0; !ret && i < port->layout.num_fields; i++)
		ret = put_field(msg, port, i, NULL);

	guard(mutex)(&port->device->bind_lock);

	return ret ?: nla_put_flag(msg, RDMA_COUNTERS_A_BINDABLE) ?:
	       nla_put_u32(msg, RDMA_COUNTERS_A_MODE, mode_of(port)) ?:
	       nla_put_u32(msg, RDMA_COUNTERS_A_SETS, port->num_counters) ?:
	       put_u64(msg, RDMA_COUNTERS_A_MISSES, atomic64_read(&port->misses)) ?:
	       put_u64(msg, RDMA_COUNTERS_A_MISSES_NO_SET,
		       atomic64_read(&port->misses_no_set)) ?:
	       put_u64(msg, RDMA_COUNTERS_A_MISSES_IMMOVABLE,
		       atomic64_read(&port->misses_immovable)) ?:
	       (port->config.jobs ? put_accounting(msg, port->jobs, root) : 0);
}
