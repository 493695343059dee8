// SPDX-License-Identifier: GPL-2.0
/*
 * The requests of the rdma_counters family: see its spec,
 * Documentation/netlink/specs/rdma_counters.yaml.
 */
#include <linux/slab.h>

#include "core_priv.h"
#include "counters_genl_gen.h"
#include "counters_jobs.h"

static void put_ib_device(struct ib_device *dev)
{
	if (!IS_ERR_OR_NULL(dev))
		ib_device_put(dev);
}

DEFINE_FREE(put_ib_device, struct ib_device *, put_ib_device(_T))

/* Return: the device that a request names, if its port, if any, exists too. */
static struct ib_device *get_named_device(const struct genl_info *info,
					  struct netlink_ext_ack *extack)
{
	struct nlattr *index = info->attrs[RDMA_COUNTERS_A_DEV_INDEX];
	struct nlattr *port = info->attrs[RDMA_COUNTERS_A_PORT];
	struct ib_device *dev;

	if (!index) {
		NL_SET_ERR_MSG(extack, "The request names no device");
		return ERR_PTR(-EINVAL);
	}

	dev = ib_device_get_by_index(genl_info_net(info), nla_get_u32(index));
	if (!dev) {
		NL_SET_ERR_MSG_FMT(extack, "There is no device %u in this network namespace",
				   nla_get_u32(index));
		return ERR_PTR(-ENODEV);
	}

	if (port && (!nla_get_u32(port) || !rdma_is_port_valid(dev, nla_get_u32(port)))) {
		NL_SET_ERR_MSG_FMT(extack, "The device has no port %u", nla_get_u32(port));
		ib_device_put(dev);
		return ERR_PTR(-EINVAL);
	}
	return dev;
}

static int check_pattern(const struct nlattr *attr, struct netlink_ext_ack *extack)
{
	size_t length = strnlen(nla_data(attr), nla_len(attr));

	if (length > RDMA_COUNTERS_MAX_PATTERN_LEN) {
		NL_SET_ERR_MSG_ATTR_FMT(extack, attr, "A pattern may have at most %d bytes",
					RDMA_COUNTERS_MAX_PATTERN_LEN);
		return -ENAMETOOLONG;
	}
	if (!length || *(const char *)nla_data(attr) != '/' || length + 1 < nla_len(attr)) {
		NL_SET_ERR_MSG_ATTR(extack, attr, "A pattern must be a path that starts with /");
		return -EINVAL;
	}
	return 0;
}

static struct rdma_counter_patterns *parse_patterns(struct genl_info *info)
{
	struct rdma_counter_patterns *patterns;
	unsigned int count = 0;
	struct nlattr *attr;
	int rest, ret;

	nla_for_each_attr_type(attr, RDMA_COUNTERS_A_PATTERN, genlmsg_data(info->genlhdr),
			       genlmsg_len(info->genlhdr), rest) {
		ret = check_pattern(attr, info->extack);
		if (ret)
			return ERR_PTR(ret);
		count++;
	}
	if (count > RDMA_COUNTERS_MAX_PATTERNS) {
		NL_SET_ERR_MSG_FMT(info->extack, "A port may have at most %d patterns",
				   RDMA_COUNTERS_MAX_PATTERNS);
		return ERR_PTR(-E2BIG);
	}

	patterns = kzalloc(struct_size(patterns, glob, count), GFP_KERNEL);
	if (!patterns)
		return ERR_PTR(-ENOMEM);

	patterns->count = count;
	count = 0;
	nla_for_each_attr_type(attr, RDMA_COUNTERS_A_PATTERN, genlmsg_data(info->genlhdr),
			       genlmsg_len(info->genlhdr), rest)
		nla_strscpy(patterns->glob[count++], attr, sizeof(patterns->glob[0]));
	return patterns;
}

static int enable(struct rdma_counter_port *port, struct genl_info *info,
		  struct rdma_counter_moves *moves)
{
	struct nlattr *retention = info->attrs[RDMA_COUNTERS_A_RETENTION];
	struct rdma_counter_patterns *patterns;
	int ret;

	if (!IS_ENABLED(CONFIG_CGROUPS)) {
		NL_SET_ERR_MSG(info->extack, "The kernel has no cgroups");
		return -EOPNOTSUPP;
	}

	ret = rdma_counter_check_bindable(port, info->extack);
	if (ret)
		return ret;

	patterns = parse_patterns(info);
	if (IS_ERR(patterns))
		return PTR_ERR(patterns);

	return rdma_counter_enable_jobs(port, patterns,
					retention ? nla_get_u32(retention) :
						    RDMA_COUNTERS_DEFAULT_RETENTION,
					moves, info->extack);
}

static int disable(struct rdma_counter_port *port, struct genl_info *info,
		   struct rdma_counter_moves *moves)
{
	if (port)
		rdma_counter_disable_jobs(port, moves);
	return 0;
}

/* The reply is allocated first, so that nothing fails after the change. */
static int serve_switch(struct genl_info *info,
			int (*change)(struct rdma_counter_port *, struct genl_info *,
				      struct rdma_counter_moves *))
{
	struct ib_device *dev __free(put_ib_device) = get_named_device(info, info->extack);
	struct nlattr *port = info->attrs[RDMA_COUNTERS_A_PORT];
	struct rdma_counter_moves moves = {};
	struct sk_buff *reply;
	void *head;
	int ret;

	if (IS_ERR(dev))
		return PTR_ERR(dev);
	if (!port) {
		NL_SET_ERR_MSG(info->extack, "The request names no port");
		return -EINVAL;
	}

	reply = genlmsg_new(2 * nla_total_size(sizeof(u32)), GFP_KERNEL);
	head = reply ? genlmsg_iput(reply, info) : NULL;
	ret = !head ? -ENOMEM :
	      change(rdma_counter_find_port(dev, nla_get_u32(port)), info, &moves) ?:
	      nla_put_u32(reply, RDMA_COUNTERS_A_MOVED, moves.moved) ?:
	      nla_put_u32(reply, RDMA_COUNTERS_A_NOT_MOVED, moves.not_moved);
	if (ret) {
		nlmsg_free(reply);
		return rdma_counter_explain(info->extack, ret);
	}

	genlmsg_end(reply, head);
	return genlmsg_reply(reply, info);
}

int rdma_counters_nl_enable_doit(struct sk_buff *skb, struct genl_info *info)
{
	return serve_switch(info, enable);
}

int rdma_counters_nl_disable_doit(struct sk_buff *skb, struct genl_info *info)
{
	return serve_switch(info, disable);
}

enum stage { REFRESH, ACCOUNTS, UNATTRIBUTED, EXPIRED, DONE };

/* Where a dump goes on. Ids keep its place while accounts come and go. */
struct cursor {
	u64 dev_index;
	u32 ports_done;
	enum stage stage;
	unsigned long account_id;
};

struct dump {
	struct sk_buff *msg;
	const struct genl_info *info;
	struct cursor *cursor;
	const struct rdma_counter_cgroup *root;
	void *head;
};

static int begin_row(struct dump *dump)
{
	dump->head = genlmsg_put(dump->msg, dump->info->snd_portid, dump->info->snd_seq,
				 &rdma_counters_nl_family, NLM_F_MULTI,
				 dump->info->genlhdr->cmd);
	return dump->head ? 0 : -EMSGSIZE;
}

static int end_row(struct dump *dump, int error)
{
	if (error)
		genlmsg_cancel(dump->msg, dump->head);
	else
		genlmsg_end(dump->msg, dump->head);
	return error;
}

static int dump_port(struct dump *dump, struct ib_device *dev, u32 port_num)
{
	return begin_row(dump) ?:
	       end_row(dump, rdma_counter_put_port(dump->msg, dev, port_num, dump->root));
}

static int dump_next_account(struct dump *dump, struct rdma_counter_port *port)
{
	struct cursor *cursor = dump->cursor;
	struct rdma_counter_account *account;
	int ret = 0;

	guard(mutex)(&port->device->bind_lock);

	account = xa_find(&port->jobs->accounts, &cursor->account_id, ULONG_MAX,
			  XA_PRESENT);
	if (!account) {
		cursor->stage = dump->root->level ? DONE : UNATTRIBUTED;
		return 0;
	}

	if (rdma_counter_job_visible(account->job, dump->root))
		ret = begin_row(dump) ?:
		      end_row(dump, rdma_counter_put_account(dump->msg, port, account,
							     dump->root));
	cursor->account_id += !ret;
	return ret;
}

static int dump_rest(struct dump *dump, struct rdma_counter_port *port)
{
	enum rdma_counters_state state = dump->cursor->stage == EXPIRED ?
		RDMA_COUNTERS_STATE_EXPIRED : RDMA_COUNTERS_STATE_UNATTRIBUTED;
	int ret;

	ret = begin_row(dump) ?: end_row(dump, rdma_counter_put_rest(dump->msg, port, state));
	dump->cursor->stage += !ret;
	return ret;
}

static bool has_accounts(struct rdma_counter_port *port)
{
	guard(mutex)(&port->device->bind_lock);
	return port->jobs;
}

static int dump_accounts(struct dump *dump, struct ib_device *dev, u32 port_num)
{
	struct rdma_counter_port *port = rdma_counter_find_port(dev, port_num);
	struct cursor *cursor = dump->cursor;
	int ret = 0;

	if (!port || !has_accounts(port))
		return 0;

	if (cursor->stage == REFRESH) {
		rdma_counter_jobs_reap(port->jobs);
		scoped_guard(mutex, &port->snapshot_lock)
			rdma_counter_snapshot(port, 0);
		cursor->stage = ACCOUNTS;
	}

	while (!ret && cursor->stage != DONE) {
		ret = cursor->stage == ACCOUNTS ? dump_next_account(dump, port) :
						  dump_rest(dump, port);
		cond_resched();
	}
	return ret;
}

static bool wants(const struct genl_info *info, int attr, u32 value)
{
	return !info->attrs[attr] || nla_get_u32(info->attrs[attr]) == value;
}

static int dump_device(struct dump *dump,
		       int (*dump_one)(struct dump *, struct ib_device *, u32))
{
	struct ib_device *dev __free(put_ib_device) = NULL;
	struct cursor *cursor = dump->cursor;
	int ret;

	if (wants(dump->info, RDMA_COUNTERS_A_DEV_INDEX, cursor->dev_index))
		dev = ib_device_get_by_index(genl_info_net(dump->info), cursor->dev_index);

	while (dev && cursor->ports_done < rdma_end_port(dev)) {
		u32 port_num = cursor->ports_done + 1;

		ret = wants(dump->info, RDMA_COUNTERS_A_PORT, port_num) ?
		      dump_one(dump, dev, port_num) : 0;
		if (ret)
			return ret;
		*cursor = (struct cursor){ cursor->dev_index, port_num };
	}
	return 0;
}

static int dump_each_port(struct sk_buff *msg, struct netlink_callback *cb,
			  int (*dump_one)(struct dump *, struct ib_device *, u32))
{
	struct rdma_counter_cgroup *root __free(kfree) = rdma_counter_reader_root();
	struct cursor *cursor = (void *)cb->ctx;
	struct dump dump = { msg, genl_info_dump(cb), cursor, root };
	u64 index;
	int ret;

	BUILD_BUG_ON(sizeof(*cursor) > sizeof(cb->ctx));

	if (!root)
		return rdma_counter_explain(cb->extack, -ENOMEM);

	while ((index = rdma_counter_next_device_index(cursor->dev_index)) <= U32_MAX) {
		if (index != cursor->dev_index)
			*cursor = (struct cursor){ index };

		/* A full message is -EMSGSIZE, which netlink takes as "call again". */
		ret = dump_device(&dump, dump_one);
		if (ret)
			return ret == -EMSGSIZE ? ret : rdma_counter_explain(cb->extack, ret);
		*cursor = (struct cursor){ index + 1 };
	}
	return 0;
}

int rdma_counters_nl_dump_start(struct netlink_callback *cb)
{
	const struct genl_info *info = genl_info_dump(cb);
	struct ib_device *dev __free(put_ib_device) = NULL;

	cb->min_dump_alloc = SKB_WITH_OVERHEAD(RDMA_COUNTER_MESSAGE_SIZE);

	if (info->attrs[RDMA_COUNTERS_A_DEV_INDEX] || info->attrs[RDMA_COUNTERS_A_PORT])
		dev = get_named_device(info, cb->extack);
	return PTR_ERR_OR_ZERO(dev);
}

int rdma_counters_nl_port_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return dump_each_port(skb, cb, dump_port);
}

int rdma_counters_nl_account_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	return dump_each_port(skb, cb, dump_accounts);
}

int __init rdma_counter_genl_init(void)
{
	int ret = rdma_counter_events_init();

	if (ret)
		return ret;

	ret = genl_register_family(&rdma_counters_nl_family);
	if (ret)
		rdma_counter_events_exit();
	return ret;
}

void rdma_counter_genl_exit(void)
{
	genl_unregister_family(&rdma_counters_nl_family);
	rdma_counter_events_exit();
}
