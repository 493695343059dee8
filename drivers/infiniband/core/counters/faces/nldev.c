// SPDX-License-Identifier: GPL-2.0
/*
 * nldev's statistics requests, except those about MRs. A refusal keeps the
 * errno that nldev has always given where that names the cause, and has a text.
 */
#include <linux/bitmap.h>
#include <net/netlink.h>
#include <net/sock.h>

#include "../../core_priv.h"
#include "../binding/mode.h"
#include "../manual.h"
#include "../sets/optional.h"
#include "../sets/sweep.h"
#include "extack.h"
#include "nldev_format.h"

/* Upstream's RDMA_NLDEV_ATTR_STAT_OPCOUNTER_ENABLED, which older kernels lack. */
#define ATTR_OPTIONAL_COUNTERS 104
#define ATTR_LAST (RDMA_NLDEV_ATTR_MAX - 1 > ATTR_OPTIONAL_COUNTERS ? \
		   RDMA_NLDEV_ATTR_MAX - 1 : ATTR_OPTIONAL_COUNTERS)

/* Changes are parsed strictly, but may carry nldev's other attributes. */
#define VALIDATE_CHANGE (NL_VALIDATE_STRICT & ~NL_VALIDATE_UNSPEC)

static const struct nla_policy nldev_stat_policy[ATTR_LAST + 1] = {
	[RDMA_NLDEV_ATTR_DEV_INDEX] = { .type = NLA_U32 },
	[RDMA_NLDEV_ATTR_PORT_INDEX] = { .type = NLA_U32 },
	[RDMA_NLDEV_ATTR_RES_LQPN] = { .type = NLA_U32 },
	[RDMA_NLDEV_ATTR_STAT_AUTO_MODE_MASK] = { .type = NLA_U32 },
	[RDMA_NLDEV_ATTR_STAT_COUNTER_ID] = { .type = NLA_U32 },
	[RDMA_NLDEV_ATTR_STAT_HWCOUNTERS] = { .type = NLA_NESTED },
	[RDMA_NLDEV_ATTR_STAT_MODE] = { .type = NLA_U32 },
	[RDMA_NLDEV_ATTR_STAT_RES] = { .type = NLA_U32 },
	[ATTR_OPTIONAL_COUNTERS] = NLA_POLICY_MAX(NLA_U8, 1),
};

/**
 * struct stat_request - a parsed request
 * @skb: the request
 * @extack: for the reason of a refusal
 * @dev: referenced
 * @port_num: 0 in a dump of every port
 * @port: NULL if the port has no statistics
 * @reply: so far it names the device, and the port unless it is a dump's
 * @tb: the attributes
 */
struct stat_request {
	struct sk_buff *skb;
	struct netlink_ext_ack *extack;
	struct ib_device *dev;
	u32 port_num;
	struct rdma_counter_port *port;
	struct sk_buff *reply;
	struct nlattr *tb[ATTR_LAST + 1];
};

static int nldev_need(struct stat_request *req, int attr, const char *what, u32 *value)
{
	if (!req->tb[attr]) {
		NL_SET_ERR_ATTR_MISS(req->extack, NULL, attr);
		NL_SET_ERR_MSG_FMT(req->extack, "The request names no %s", what);
		return -EINVAL;
	}

	*value = nla_get_u32(req->tb[attr]);
	return 0;
}

static int nldev_need_qp_resource(struct stat_request *req)
{
	u32 res;

	if (nldev_need(req, RDMA_NLDEV_ATTR_STAT_RES, "resource type", &res))
		return -EINVAL;
	if (res == RDMA_NLDEV_ATTR_RES_QP)
		return 0;

	NL_SET_ERR_MSG_ATTR(req->extack, req->tb[RDMA_NLDEV_ATTR_STAT_RES],
			    "Only QPs have counters");
	return -EINVAL;
}

static int nldev_need_statistics(struct stat_request *req, int error)
{
	if (req->port)
		return 0;

	NL_SET_ERR_MSG(req->extack, "The driver keeps no statistics on this port");
	return error;
}

/* On success the caller owes an ib_device_put(). */
static int nldev_parse(struct stat_request *req, struct sk_buff *skb,
		       const struct nlmsghdr *nlh, unsigned int validate)
{
	struct nlattr *port_attr;
	u32 index;

	if (__nlmsg_parse(nlh, 0, req->tb, ATTR_LAST, nldev_stat_policy, validate,
			  req->extack)) {
		NL_SET_ERR_MSG_WEAK(req->extack, "The request is malformed");
		return -EINVAL;
	}
	if (nldev_need(req, RDMA_NLDEV_ATTR_DEV_INDEX, "device", &index))
		return -EINVAL;

	req->dev = ib_device_get_by_index(sock_net(skb->sk), index);
	if (!req->dev) {
		NL_SET_ERR_MSG_FMT(req->extack,
				   "There is no device %u in this network namespace",
				   index);
		return -EINVAL;
	}

	port_attr = req->tb[RDMA_NLDEV_ATTR_PORT_INDEX];
	if (!port_attr)
		return 0;

	req->port_num = nla_get_u32(port_attr);
	if (!rdma_is_port_valid(req->dev, req->port_num)) {
		NL_SET_ERR_MSG_FMT(req->extack, "The device has no port %u",
				   req->port_num);
		ib_device_put(req->dev);
		return -EINVAL;
	}

	req->port = rdma_counter_find_port(req->dev, req->port_num);
	if (req->port && !rdma_counter_has_fields(req->port->hw))
		req->port = NULL;
	return 0;
}

static struct nlmsghdr *nldev_begin_reply(struct stat_request *req, struct sk_buff *skb,
					  const struct nlmsghdr *nlh, int cmd, int flags)
{
	struct nlmsghdr *head;

	head = nlmsg_put(req->reply, NETLINK_CB(skb).portid, nlh->nlmsg_seq,
			 RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, cmd), 0, flags);
	if (head &&
	    (nla_put_u32(req->reply, RDMA_NLDEV_ATTR_DEV_INDEX, req->dev->index) ||
	     nla_put_string(req->reply, RDMA_NLDEV_ATTR_DEV_NAME,
			    dev_name(&req->dev->dev)))) {
		nlmsg_cancel(req->reply, head);
		return NULL;
	}
	return head;
}

/* The reply is allocated first, so that nothing fails after a change. */
static int nldev_serve(struct sk_buff *skb, struct nlmsghdr *nlh,
		       struct netlink_ext_ack *extack, unsigned int validate,
		       int reply_cmd, int (*handle)(struct stat_request *req))
{
	struct stat_request req = { .skb = skb, .extack = extack };
	struct nlmsghdr *head;
	int ret;

	ret = nldev_parse(&req, skb, nlh, validate);
	if (ret)
		return ret;

	ret = nldev_need(&req, RDMA_NLDEV_ATTR_PORT_INDEX, "port", &req.port_num);
	if (ret)
		goto err;

	req.reply = nlmsg_new(NLMSG_DEFAULT_SIZE, GFP_KERNEL);
	if (!req.reply) {
		ret = -ENOMEM;
		goto err;
	}

	head = nldev_begin_reply(&req, skb, nlh, reply_cmd, 0);
	ret = !head ? -EMSGSIZE :
	      nla_put_u32(req.reply, RDMA_NLDEV_ATTR_PORT_INDEX, req.port_num) ?: handle(&req);
	if (ret)
		goto err;

	nlmsg_end(req.reply, head);
	ib_device_put(req.dev);
	return rdma_nl_unicast(sock_net(skb->sk), req.reply,
			       NETLINK_CB(skb).portid);

err:
	nlmsg_free(req.reply);
	ib_device_put(req.dev);
	return rdma_counter_explain(extack, ret);
}

static int nldev_put_binding(struct stat_request *req, u32 id, u32 qpn)
{
	return nla_put_u32(req->reply, RDMA_NLDEV_ATTR_STAT_COUNTER_ID, id) ?:
	       nla_put_u32(req->reply, RDMA_NLDEV_ATTR_RES_LQPN, qpn);
}

static int nldev_set_mode(void *request)
{
	struct stat_request *req = request;
	struct nlattr *mask = req->tb[RDMA_NLDEV_ATTR_STAT_AUTO_MODE_MASK];
	struct nlattr *id_attr = req->tb[RDMA_NLDEV_ATTR_STAT_COUNTER_ID];
	struct nlattr *optional = req->tb[ATTR_OPTIONAL_COUNTERS];
	u32 qpn, id;
	int ret;

	ret = nldev_need_qp_resource(req) ?: nldev_need_statistics(req, -EOPNOTSUPP);
	if (ret)
		return ret;

	if (nla_get_u32(req->tb[RDMA_NLDEV_ATTR_STAT_MODE]) == RDMA_COUNTER_MODE_AUTO)
		return rdma_counter_set_auto(req->port, mask ? nla_get_u32(mask) : 0,
					     optional && nla_get_u8(optional),
					     req->extack);

	ret = nldev_need(req, RDMA_NLDEV_ATTR_RES_LQPN, "QP", &qpn);
	if (ret)
		return ret;

	if (id_attr) {
		id = nla_get_u32(id_attr);
		ret = rdma_counter_bind(req->port, qpn, id, req->extack);
	} else {
		ret = rdma_counter_bind_new(req->port, qpn, &id, req->extack);
	}
	return ret ?: nldev_put_binding(req, id, qpn);
}

static int nldev_parse_optional(struct stat_request *req, unsigned long *wanted)
{
	struct nlattr *entry;
	u32 index;
	int rest;

	nla_for_each_nested(entry, req->tb[RDMA_NLDEV_ATTR_STAT_HWCOUNTERS], rest) {
		if (nla_len(entry) != sizeof(index))
			break;

		index = nla_get_u32(entry);
		if (index >= req->port->hw->layout.num_fields ||
		    !rdma_counter_field_is(req->port->hw, index, RDMA_COUNTER_FIELD_OPTIONAL)) {
			NL_SET_ERR_MSG_ATTR_FMT(req->extack, entry,
						"Field %u is not an optional counter",
						index);
			return -EINVAL;
		}
		__set_bit(index, wanted);
	}

	if (rest > 0) {
		NL_SET_ERR_MSG(req->extack,
			       "Optional counters must be listed as 32-bit indices");
		return -EINVAL;
	}
	return 0;
}

/* A request may set the mode too, which goes last as it is harder to undo. */
static int nldev_set_optional(struct stat_request *req)
{
	unsigned long *wanted __free(bitmap) = NULL;
	bool has_mode = req->tb[RDMA_NLDEV_ATTR_STAT_MODE];
	struct rdma_counter_hw_port *hw = req->port->hw;

	wanted = bitmap_zalloc(hw->layout.num_fields, GFP_KERNEL);
	if (!wanted)
		return -ENOMEM;

	return nldev_parse_optional(req, wanted) ?:
	       rdma_counter_choose_optional(hw, wanted, has_mode ? nldev_set_mode : NULL, req,
					    req->extack);
}

static int nldev_handle_set(struct stat_request *req)
{
	if (req->tb[RDMA_NLDEV_ATTR_STAT_HWCOUNTERS])
		return nldev_need_statistics(req, -EINVAL) ?: nldev_set_optional(req);
	if (req->tb[RDMA_NLDEV_ATTR_STAT_MODE])
		return nldev_set_mode(req);

	NL_SET_ERR_MSG(req->extack,
		       "The request names neither a mode nor optional counters");
	return -EINVAL;
}

int rdma_counter_nl_set_doit(struct sk_buff *skb, struct nlmsghdr *nlh,
			     struct netlink_ext_ack *extack)
{
	return nldev_serve(skb, nlh, extack, VALIDATE_CHANGE, RDMA_NLDEV_CMD_STAT_SET,
			   nldev_handle_set);
}

static int nldev_handle_del(struct stat_request *req)
{
	u32 id, qpn;

	return nldev_need_qp_resource(req) ?:
	       nldev_need(req, RDMA_NLDEV_ATTR_STAT_COUNTER_ID, "counter", &id) ?:
	       nldev_need(req, RDMA_NLDEV_ATTR_RES_LQPN, "QP", &qpn) ?:
	       nldev_need_statistics(req, -EINVAL) ?:
	       nldev_put_binding(req, id, qpn) ?:
	       rdma_counter_unbind(req->port, qpn, id, req->extack);
}

/* The reply has the type that this kernel gives it, which in most is SET. */
int rdma_counter_nl_del_doit(struct sk_buff *skb, struct nlmsghdr *nlh,
			     struct netlink_ext_ack *extack)
{
	int cmd = RDMA_COMPAT_HAS_DEL_REPLY ? RDMA_NLDEV_CMD_STAT_DEL : RDMA_NLDEV_CMD_STAT_SET;

	return nldev_serve(skb, nlh, extack, VALIDATE_CHANGE, cmd, nldev_handle_del);
}

static struct rdma_counter_reader *nldev_create_reader(struct stat_request *req)
{
	return rdma_counter_reader_create(netlink_capable(req->skb, CAP_NET_ADMIN));
}

static int nldev_get_one(struct stat_request *req, u32 id)
{
	struct rdma_counter_reader *reader __free(rdma_counter_reader) = nldev_create_reader(req);
	struct rdma_qp_counter *counter __free(rdma_qp_counter) = NULL;
	int ret;

	if (!reader)
		return -ENOMEM;
	if (!req->port)
		return rdma_qp_counter_not_found(id, req->extack);

	counter = rdma_qp_counter_get(req->port, id, req->extack);
	if (IS_ERR(counter))
		return PTR_ERR(counter);
	if (!rdma_qp_counter_is_visible(counter, reader))
		return rdma_qp_counter_not_found(id, req->extack);

	ret = rdma_counter_await_query(req->port->hw, counter->set) ?:
	      rdma_counter_format_one(req->reply, counter);
	return ret == -ENOENT ? rdma_qp_counter_not_found(id, req->extack) : ret;
}

static int nldev_get_mode(struct stat_request *req)
{
	enum rdma_nl_counter_mode mode = RDMA_COUNTER_MODE_NONE;
	struct rdma_counter_config config;

	if (req->port && req->port->hw->layout.bindable)
		mode = rdma_counter_get_mode(req->port, &config);

	if (nla_put_u32(req->reply, RDMA_NLDEV_ATTR_STAT_MODE, mode))
		return -EMSGSIZE;
	if (mode != RDMA_COUNTER_MODE_AUTO)
		return 0;

	return nla_put_u32(req->reply, RDMA_NLDEV_ATTR_STAT_AUTO_MODE_MASK,
			   config.mask) ?:
	       nla_put_u8(req->reply, ATTR_OPTIONAL_COUNTERS, config.optional);
}

static int nldev_handle_get(struct stat_request *req)
{
	struct nlattr *id = req->tb[RDMA_NLDEV_ATTR_STAT_COUNTER_ID];

	if (!req->tb[RDMA_NLDEV_ATTR_STAT_RES])
		return nldev_need_statistics(req, -EINVAL) ?:
		       rdma_counter_await_sweep(req->port->hw, RDMA_COUNTER_SWEEP_PORT) ?:
		       rdma_counter_format_totals(req->reply, req->port->hw, NULL);

	if (nldev_need_qp_resource(req))
		return -EINVAL;
	if (id)
		return nldev_get_one(req, nla_get_u32(id));
	if (req->tb[RDMA_NLDEV_ATTR_STAT_MODE])
		return nldev_get_mode(req);

	NL_SET_ERR_MSG(req->extack,
		       "The request names neither a counter nor the mode");
	return -EINVAL;
}

int rdma_counter_nl_get_doit(struct sk_buff *skb, struct nlmsghdr *nlh,
			     struct netlink_ext_ack *extack)
{
	return nldev_serve(skb, nlh, extack, NL_VALIDATE_LIBERAL,
			   RDMA_NLDEV_CMD_STAT_GET, nldev_handle_get);
}

/* One sweep at the start serves a whole listing. */
static int nldev_sweep_counters(struct stat_request *req)
{
	struct rdma_counter_port *port;
	u32 port_num;
	int ret = 0;

	rdma_for_each_port(req->dev, port_num) {
		port = rdma_counter_find_port(req->dev, port_num);
		if (!ret && port && (!req->port_num || req->port_num == port_num) &&
		    port->hw->layout.bindable && atomic_read(&port->num_shown))
			ret = rdma_counter_await_sweep(port->hw, RDMA_COUNTER_SWEEP_COUNTERS);
	}
	return ret;
}

static int nldev_dump_rows(struct stat_request *req, struct netlink_callback *cb)
{
	struct rdma_counter_reader *reader __free(rdma_counter_reader) = nldev_create_reader(req);
	struct {
		struct rdma_counter_cursor cursor;
		bool has_swept;
	} *progress = (void *)cb->ctx;
	struct nlmsghdr *head;
	int ret, rows;

	BUILD_BUG_ON(sizeof(*progress) > sizeof(cb->ctx));

	if (!reader)
		return -ENOMEM;

	ret = progress->has_swept ? 0 : nldev_sweep_counters(req);
	if (ret)
		return ret;
	progress->has_swept = true;

	head = nldev_begin_reply(req, cb->skb, cb->nlh, RDMA_NLDEV_CMD_STAT_GET, NLM_F_MULTI);
	if (!head)
		return -EMSGSIZE;

	rows = rdma_counter_format_many(req->reply, req->dev, req->port_num, reader,
					&progress->cursor);
	if (rows <= 0) {
		nlmsg_cancel(req->reply, head);
		return rows;
	}

	nlmsg_end(req->reply, head);
	return req->reply->len;
}

int rdma_counter_nl_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct stat_request req = { .skb = cb->skb, .extack = cb->extack, .reply = skb };
	int ret;

	ret = nldev_parse(&req, cb->skb, cb->nlh, NL_VALIDATE_LIBERAL);
	if (ret)
		return ret;

	ret = nldev_need_qp_resource(&req) ?: nldev_dump_rows(&req, cb);
	ib_device_put(req.dev);
	return rdma_counter_explain(cb->extack, ret);
}

static int nldev_handle_status(struct stat_request *req)
{
	return nldev_need_statistics(req, -EINVAL) ?:
	       rdma_counter_format_status(req->reply, req->port->hw);
}

int rdma_counter_nl_status_doit(struct sk_buff *skb, struct nlmsghdr *nlh,
				struct netlink_ext_ack *extack)
{
	return nldev_serve(skb, nlh, extack, NL_VALIDATE_LIBERAL,
			   RDMA_NLDEV_CMD_STAT_GET_STATUS, nldev_handle_status);
}

/* MR statistics share the GET command, and stay with nldev.c. */
bool rdma_counter_nl_is_for_mr(const struct nlmsghdr *nlh)
{
	const struct nlattr *res = nlmsg_find_attr(nlh, 0, RDMA_NLDEV_ATTR_STAT_RES);

	return res && nla_len(res) >= sizeof(u32) &&
	       nla_get_u32(res) == RDMA_NLDEV_ATTR_RES_MR;
}
