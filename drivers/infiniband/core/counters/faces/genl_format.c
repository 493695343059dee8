// SPDX-License-Identifier: GPL-2.0
/*
 * Ports and accounts, written as attributes of the rdma_counters family.
 */
#include <linux/slab.h>
#include <net/netlink.h>

#include "../binding/mode.h"
#include "../jobs/accounting.h"
#include "genl_format.h"
#include "genl_peers.h"

static int genl_format_u64(struct sk_buff *msg, int attr, u64 value)
{
	return nla_put_u64_64bit(msg, attr, value, RDMA_COUNTERS_A_PAD);
}

static int genl_format_flag(struct sk_buff *msg, int attr, bool is_set)
{
	return is_set ? nla_put_flag(msg, attr) : 0;
}

static int genl_format_link(struct sk_buff *msg, struct ib_device *dev, u32 port_num)
{
	return nla_put_u32(msg, RDMA_COUNTERS_A_DEV_INDEX, dev->index) ?:
	       nla_put_string(msg, RDMA_COUNTERS_A_DEV_NAME, dev_name(&dev->dev)) ?:
	       nla_put_u32(msg, RDMA_COUNTERS_A_PORT, port_num);
}

static int genl_format_obstacle(struct sk_buff *msg, const struct rdma_counter_hw_port *hw,
				unsigned int i)
{
	const char *obstacle = NULL;

	if (hw->ops->obstacle && !test_bit(i, hw->enabled))
		obstacle = hw->ops->obstacle(hw->ibdev, hw->num, i);
	return obstacle ? nla_put_string(msg, RDMA_COUNTERS_A_FIELD_OBSTACLE, obstacle) : 0;
}

/* With no @value, the field's properties take its place. */
static int genl_format_field(struct sk_buff *msg, const struct rdma_counter_hw_port *hw,
			     unsigned int i, const u64 *value)
{
	const struct rdma_counter_field *field = &hw->layout.fields[i];
	struct nlattr *nest = nla_nest_start(msg, RDMA_COUNTERS_A_FIELD);
	u8 flags = READ_ONCE(field->flags);
	int ret;

	if (!nest || nla_put_string(msg, RDMA_COUNTERS_A_FIELD_NAME, field->name) ||
	    (field->kind && nla_put_u32(msg, RDMA_COUNTERS_A_FIELD_KIND, field->kind)))
		return -EMSGSIZE;

	if (value)
		ret = nla_put_u64_64bit(msg, RDMA_COUNTERS_A_FIELD_VALUE, *value,
					RDMA_COUNTERS_A_FIELD_PAD);
	else
		ret = genl_format_flag(msg, RDMA_COUNTERS_A_FIELD_OPTIONAL,
				       flags & RDMA_COUNTER_FIELD_OPTIONAL) ?:
		      genl_format_flag(msg, RDMA_COUNTERS_A_FIELD_ENABLED,
				       test_bit(i, hw->enabled)) ?:
		      genl_format_flag(msg, RDMA_COUNTERS_A_FIELD_PORT_WIDE,
				       flags & RDMA_COUNTER_FIELD_PORT_WIDE) ?:
		      genl_format_obstacle(msg, hw, i);

	nla_nest_end(msg, nest);
	return ret;
}

static int genl_format_totals(struct sk_buff *msg, const struct rdma_account_view *view)
{
	unsigned int i;

	for_each_set_bit(i, view->fields, view->hw->layout.num_fields)
		if (genl_format_field(msg, view->hw, i, &view->totals[i]))
			return -EMSGSIZE;
	return 0;
}

static int genl_format_uncounted(struct sk_buff *msg, const struct rdma_account_view *view)
{
	struct nlattr *nest = nla_nest_start(msg, RDMA_COUNTERS_A_UNCOUNTED_QPS);
	unsigned int gap;

	BUILD_BUG_ON(RDMA_COUNTERS_A_REASON_NO_SET + RDMA_COUNTER_GAP_OTHER !=
		     RDMA_COUNTERS_A_REASON_OTHER);

	if (!nest)
		return -EMSGSIZE;

	for (gap = 0; gap < RDMA_COUNTER_GAPS; gap++)
		if (view->uncounted[gap] &&
		    nla_put_u64_64bit(msg, RDMA_COUNTERS_A_REASON_NO_SET + gap,
				      view->uncounted[gap], RDMA_COUNTERS_A_REASON_PAD))
			return -EMSGSIZE;

	nla_nest_end(msg, nest);
	return 0;
}

static int genl_format_path(struct sk_buff *msg, const struct rdma_job *job,
			    const struct rdma_job *root)
{
	unsigned int levels_up;
	const char *path = rdma_job_path_from(job, root, &levels_up);
	struct nlattr *attr;
	char *text;

	if (!levels_up)
		return nla_put_string(msg, RDMA_COUNTERS_A_CGROUP, path);

	levels_up = min_t(unsigned int, levels_up, PATH_MAX / 4);
	attr = nla_reserve(msg, RDMA_COUNTERS_A_CGROUP, 3 * levels_up + 1);
	if (!attr)
		return -EMSGSIZE;

	for (text = nla_data(attr); levels_up--; text += 3)
		memcpy(text, "/..", sizeof("/.."));
	return 0;
}

static int genl_format_job(struct sk_buff *msg, const struct rdma_job *job,
			   const struct rdma_counter_reader *reader)
{
	return genl_format_path(msg, job, reader->root) ?:
	       genl_format_u64(msg, RDMA_COUNTERS_A_CGROUP_ID, rdma_job_cgroup_id(job)) ?:
	       nla_put_u32(msg, RDMA_COUNTERS_A_UID,
			   from_kuid_munged(reader->user_ns, rdma_job_owner(job))) ?:
	       genl_format_flag(msg, RDMA_COUNTERS_A_MATCHED, READ_ONCE(job->believed));
}

static int genl_format_time(struct sk_buff *msg, int attr, time64_t time)
{
	return time ? genl_format_u64(msg, attr, time) : 0;
}

static int genl_format_life(struct sk_buff *msg, const struct rdma_account_life *life)
{
	return genl_format_time(msg, RDMA_COUNTERS_A_STARTED, life->started) ?:
	       genl_format_time(msg, RDMA_COUNTERS_A_ENDED, life->ended) ?:
	       genl_format_time(msg, RDMA_COUNTERS_A_LAST_ACTIVE, life->last_active) ?:
	       genl_format_time(msg, RDMA_COUNTERS_A_FIRST_ERROR, life->first_error) ?:
	       genl_format_time(msg, RDMA_COUNTERS_A_LAST_QP_GONE, life->last_qp_gone) ?:
	       genl_format_time(msg, RDMA_COUNTERS_A_FIRST_LINK_DOWN, life->first_link_down) ?:
	       genl_format_time(msg, RDMA_COUNTERS_A_LAST_LINK_DOWN, life->last_link_down) ?:
	       nla_put_u32(msg, RDMA_COUNTERS_A_LINK_DOWNS, life->link_downs);
}

/* For a view that @reader may see. Does not sleep. */
int rdma_counter_format_account(struct sk_buff *msg, const struct rdma_account_view *view,
				const struct rdma_counter_reader *reader, bool with_parts)
{
	return genl_format_link(msg, view->hw->ibdev, view->hw->num) ?:
	       genl_format_u64(msg, RDMA_COUNTERS_A_ID, view->id) ?:
	       nla_put_u32(msg, RDMA_COUNTERS_A_STATE, view->state) ?:
	       (view->job ? genl_format_job(msg, view->job, reader) : 0) ?:
	       (view->job ? genl_format_life(msg, &view->life) : 0) ?:
	       (view->registered == U64_MAX ? 0 :
		genl_format_u64(msg, RDMA_COUNTERS_A_REGISTERED_BYTES, view->registered)) ?:
	       nla_put_u32(msg, RDMA_COUNTERS_A_QPS, view->num_qps) ?:
	       genl_format_totals(msg, view) ?: genl_format_uncounted(msg, view) ?:
	       genl_format_flag(msg, RDMA_COUNTERS_A_STALE, view->is_stale) ?:
	       rdma_counter_format_failed(msg, view) ?:
	       (with_parts ? rdma_counter_format_parts(msg, view) : 0);
}

int rdma_counter_format_qp(struct sk_buff *msg, const struct rdma_qp_view *view,
			   const struct rdma_counter_reader *reader)
{
	if (view->job && (genl_format_u64(msg, RDMA_COUNTERS_A_ID, view->account_id) ||
			  genl_format_job(msg, view->job, reader)))
		return -EMSGSIZE;

	return genl_format_link(msg, view->hw->ibdev, view->hw->num) ?:
	       rdma_counter_format_connection(msg, view);
}

static int genl_format_user(struct sk_buff *msg, const struct rdma_limited_user *user)
{
	struct nlattr *nest = nla_nest_start(msg, RDMA_COUNTERS_A_LIMITED_USER);
	u64 cgroup_id = user->payer.cgroup_id;
	kuid_t uid = user->payer.uid;

	if (!nest ||
	    (uid_valid(uid) && nla_put_u32(msg, RDMA_COUNTERS_A_USER_UID,
					   from_kuid_munged(current_user_ns(), uid))) ||
	    (cgroup_id && nla_put_u64_64bit(msg, RDMA_COUNTERS_A_USER_CGROUP_ID, cgroup_id,
					    RDMA_COUNTERS_A_USER_PAD)) ||
	    (user->sets && nla_put_u32(msg, RDMA_COUNTERS_A_USER_SETS, user->sets)) ||
	    (user->ended && nla_put_u32(msg, RDMA_COUNTERS_A_USER_ENDED, user->ended)))
		return -EMSGSIZE;

	nla_nest_end(msg, nest);
	return 0;
}

static int genl_format_expiry(struct sk_buff *msg, const struct rdma_expiry *expiry, time64_t now)
{
	struct nlattr *nest = nla_nest_start(msg, RDMA_COUNTERS_A_EXPIRY);

	if (!nest || nla_put_u32(msg, RDMA_COUNTERS_A_USER_AGE, now - expiry->ended) ||
	    genl_format_flag(msg, RDMA_COUNTERS_A_USER_MATCHED, expiry->matched) ||
	    (uid_valid(expiry->owner) &&
	     nla_put_u32(msg, RDMA_COUNTERS_A_USER_UID,
			 from_kuid_munged(current_user_ns(), expiry->owner))))
		return -EMSGSIZE;

	nla_nest_end(msg, nest);
	return 0;
}

/* Only a reader that sees all can vouch for all, and the rest is about others' jobs. */
static int genl_format_past(struct sk_buff *msg, const struct rdma_accounting_status *status,
			    const struct rdma_counter_reader *reader)
{
	const struct rdma_accounts_past *past = &status->past;
	time64_t now = rdma_boot_seconds(0);
	unsigned int i;

	if (nla_put_u32(msg, RDMA_COUNTERS_A_DISABLES, status->times_off) ||
	    genl_format_u64(msg, RDMA_COUNTERS_A_EXPIRED_ACCOUNTS, past->num_expired))
		return -EMSGSIZE;
	if (!rdma_counter_reader_sees_all(reader, status->settings.is_private))
		return 0;

	for (i = 0; i < ARRAY_SIZE(past->expiries.of); i++)
		if (past->expiries.of[i].ended &&
		    genl_format_expiry(msg, &past->expiries.of[i], now))
			return -EMSGSIZE;

	return genl_format_u64(msg, RDMA_COUNTERS_A_CHANGES, past->changes) ?:
	       past->on_since ? nla_put_u32(msg, RDMA_COUNTERS_A_ON_FOR, now - past->on_since) : 0;
}

static int genl_format_settings(struct sk_buff *msg, struct rdma_accounts *accounts,
				const struct rdma_accounting_status *status,
				const struct rdma_counter_reader *reader)
{
	const struct rdma_accounting_settings *settings = &status->settings;
	struct rdma_job *job __free(kfree) = rdma_cgroup_job_of(current, settings->patterns, NULL);
	unsigned int i;

	if (!job)
		return -ENOMEM;

	/* Patterns are the host's paths, which a container is not to know. */
	for (i = 0; !reader->root->level && i < settings->patterns->count; i++)
		if (nla_put_string(msg, i < settings->patterns->num_layouts ?
				   RDMA_COUNTERS_A_LAYOUT : RDMA_COUNTERS_A_PATTERN,
				   settings->patterns->glob[i]))
			return -EMSGSIZE;

	for (i = 0; i < status->num_limited; i++)
		if (genl_format_user(msg, &status->limited[i]))
			return -EMSGSIZE;

	if (settings->user_share != RDMA_SHARE_DEFAULT &&
	    nla_put_u32(msg, RDMA_COUNTERS_A_USER_SHARE, settings->user_share / 10))
		return -EMSGSIZE;

	return nla_put_u32(msg, RDMA_COUNTERS_A_MODE, RDMA_COUNTERS_PORT_MODE_JOBS) ?:
	       nla_put_u32(msg, RDMA_COUNTERS_A_RETENTION, settings->retention) ?:
	       genl_format_u64(msg, RDMA_COUNTERS_A_READER_JOB, rdma_job_cgroup_id(job)) ?:
	       genl_format_flag(msg, RDMA_COUNTERS_A_READER_JOB_MATCHED, job->matched) ?:
	       genl_format_flag(msg, RDMA_COUNTERS_A_PEERS, settings->splits) ?:
	       genl_format_flag(msg, RDMA_COUNTERS_A_READER_JOB_HIDDEN,
				rdma_accounts_hide(accounts, job, reader));
}

static int genl_format_mode(struct sk_buff *msg, struct rdma_counter_port *port)
{
	static const enum rdma_counters_port_mode modes[] = {
		[RDMA_COUNTER_MODE_NONE] = RDMA_COUNTERS_PORT_MODE_NONE,
		[RDMA_COUNTER_MODE_AUTO] = RDMA_COUNTERS_PORT_MODE_AUTO,
		[RDMA_COUNTER_MODE_MANUAL] = RDMA_COUNTERS_PORT_MODE_MANUAL,
	};
	struct rdma_counter_config config;

	return nla_put_u32(msg, RDMA_COUNTERS_A_MODE, modes[rdma_counter_get_mode(port, &config)]);
}

static int genl_format_accounting(struct sk_buff *msg, struct rdma_counter_port *port,
				  const struct rdma_counter_reader *reader)
{
	struct rdma_accounting_status *status __free(kfree) = kzalloc(sizeof(*status), GFP_KERNEL);
	struct rdma_accounts *accounts = rdma_port_accounts(port);
	int ret;

	if (!status)
		return -ENOMEM;
	if (accounts)
		rdma_accounting_get_status(accounts, reader, status);

	ret = (status->settings.patterns ? genl_format_settings(msg, accounts, status, reader) :
					   genl_format_mode(msg, port)) ?:
	      (accounts ? genl_format_past(msg, status, reader) : 0) ?:
	      nla_put_u32(msg, RDMA_COUNTERS_A_MANUAL_COUNTERS, atomic_read(&port->num_manual)) ?:
	      genl_format_flag(msg, RDMA_COUNTERS_A_PRIVATE, status->settings.is_private) ?:
	      nla_put_u32(msg, RDMA_COUNTERS_A_SETS,
			  atomic_read(&port->num_shown) + status->num_sides);
	rdma_job_patterns_unref(status->settings.patterns);
	return ret;
}

static int genl_format_misses(struct sk_buff *msg, const struct rdma_counter_misses *misses)
{
	return genl_format_u64(msg, RDMA_COUNTERS_A_MISSES, atomic64_read(&misses->all)) ?:
	       genl_format_u64(msg, RDMA_COUNTERS_A_MISSES_NO_SET,
			       atomic64_read(&misses->by_gap[RDMA_COUNTER_GAP_NO_SET])) ?:
	       genl_format_u64(msg, RDMA_COUNTERS_A_MISSES_IMMOVABLE,
			       atomic64_read(&misses->by_gap[RDMA_COUNTER_GAP_IMMOVABLE])) ?:
	       genl_format_u64(msg, RDMA_COUNTERS_A_MISSES_USER_SHARE,
			       atomic64_read(&misses->by_gap[RDMA_COUNTER_GAP_QUOTA])) ?:
	       genl_format_u64(msg, RDMA_COUNTERS_A_MISSES_OWN_SET,
			       atomic64_read(&misses->by_gap[RDMA_COUNTER_GAP_OWN_SET])) ?:
	       genl_format_u64(msg, RDMA_COUNTERS_A_MISSES_BUDGET, atomic64_read(&misses->budget));
}

static int genl_format_counting(struct sk_buff *msg, struct rdma_counter_port *port,
				const struct rdma_counter_reader *reader)
{
	const struct rdma_counter_layout *layout = &port->hw->layout;
	unsigned int budget = rdma_counter_budget(port->hw);

	return genl_format_flag(msg, RDMA_COUNTERS_A_BINDABLE, layout->bindable) ?:
	       genl_format_flag(msg, RDMA_COUNTERS_A_ACCOUNTS_ONLY, layout->accounts_only) ?:
	       genl_format_flag(msg, RDMA_COUNTERS_A_FAILURES_BY_EVENT,
				!port->hw->ops->has_failed) ?:
	       genl_format_flag(msg, RDMA_COUNTERS_A_LINK_IS_DOWN, READ_ONCE(port->link_is_down)) ?:
	       genl_format_accounting(msg, port, reader) ?:
	       genl_format_flag(msg, RDMA_COUNTERS_A_CANNOT_SPLIT, !port->hw->ops->move) ?:
	       (budget ? nla_put_u32(msg, RDMA_COUNTERS_A_BUDGET, budget) : 0) ?:
	       genl_format_misses(msg, &port->hw->misses);
}

int rdma_counter_format_port(struct sk_buff *msg, struct ib_device *dev, u32 port_num,
			     const struct rdma_counter_reader *reader)
{
	struct rdma_counter_port *port = rdma_counter_find_port(dev, port_num);
	unsigned int i;
	int ret;

	ret = genl_format_link(msg, dev, port_num) ?:
	      genl_format_flag(msg, RDMA_COUNTERS_A_STOCK_DRIVER, port && port->hw->adapted) ?:
	      genl_format_u64(msg, RDMA_COUNTERS_A_QUERY_FAILURES,
			      port ? atomic64_read(&port->hw->query_failures) : 0);

	for (i = 0; !ret && port && i < port->hw->layout.num_fields; i++)
		ret = genl_format_field(msg, port->hw, i, NULL);

	if (!port || !rdma_counter_can_have_accounts(port->hw))
		return ret ?: nla_put_u32(msg, RDMA_COUNTERS_A_MODE, RDMA_COUNTERS_PORT_MODE_NONE);
	return ret ?: genl_format_counting(msg, port, reader);
}
