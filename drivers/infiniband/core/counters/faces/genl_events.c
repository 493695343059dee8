// SPDX-License-Identifier: GPL-2.0
/*
 * Events for jobs that end. A multicast group would send everyone the same, and a
 * socket does not record its cgroup namespace, so each subscriber is remembered
 * here and gets messages of its own.
 */
#include <linux/file.h>
#include <linux/notifier.h>
#include <linux/slab.h>
#include <net/sock.h>

#include "genl_events.h"
#include "genl_format.h"
#include "genl_gen.h"
#include "genl_message.h"

struct subscriber {
	struct list_head node;
	struct sock *sk;	/* its port id is reused before we hear of its release */
	u32 portid;
	struct rdma_counter_reader *reader;
	const struct net *net;	/* the socket's, or NULL for all */
	bool wants_parts;
	u64 lost;
};

static LIST_HEAD(genl_events_subscribers);
static DEFINE_MUTEX(genl_events_lock);

static void genl_events_unsubscribe(struct subscriber *subscriber)
{
	list_del(&subscriber->node);
	sock_put(subscriber->sk);
	rdma_counter_reader_destroy(subscriber->reader);
	kfree(subscriber);
}

static struct subscriber *genl_events_find(const struct sock *sk)
{
	struct subscriber *subscriber;

	list_for_each_entry(subscriber, &genl_events_subscribers, node)
		if (subscriber->sk == sk)
			return subscriber;
	return NULL;
}

/* Some places are kept for the operator, since anyone can take the others. */
static int genl_events_check_room(bool privileged, struct netlink_ext_ack *extack)
{
	unsigned int all = 0, unprivileged = 0;
	struct subscriber *subscriber;

	list_for_each_entry(subscriber, &genl_events_subscribers, node) {
		all++;
		unprivileged += !subscriber->reader->is_admin;
	}
	if (all < RDMA_COUNTERS_MAX_SUBSCRIBERS &&
	    (privileged || unprivileged < RDMA_COUNTERS_MAX_UNPRIVILEGED_SUBSCRIBERS))
		return 0;

	NL_SET_ERR_MSG_FMT(extack, "There may be at most %d subscribers, %d without CAP_NET_ADMIN",
			   RDMA_COUNTERS_MAX_SUBSCRIBERS,
			   RDMA_COUNTERS_MAX_UNPRIVILEGED_SUBSCRIBERS);
	return -EUSERS;
}

static struct subscriber *genl_events_add(struct sk_buff *skb, struct genl_info *info)
{
	struct subscriber *subscriber __free(kfree) = NULL;
	bool privileged = netlink_capable(skb, CAP_NET_ADMIN);
	int ret;

	ret = genl_events_check_room(privileged, info->extack);
	if (ret)
		return ERR_PTR(ret);

	subscriber = kzalloc(sizeof(*subscriber), GFP_KERNEL);
	if (subscriber)
		subscriber->reader = rdma_counter_reader_create(privileged);
	if (!subscriber || !subscriber->reader)
		return ERR_PTR(rdma_counter_explain(info->extack, -ENOMEM));

	subscriber->sk = NETLINK_CB(skb).sk;
	sock_hold(subscriber->sk);
	subscriber->portid = info->snd_portid;
	list_add_tail(&subscriber->node, &genl_events_subscribers);
	return_ptr(subscriber);
}

int rdma_counters_nl_subscribe_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct subscriber *subscriber;

	guard(mutex)(&genl_events_lock);

	subscriber = genl_events_find(NETLINK_CB(skb).sk) ?: genl_events_add(skb, info);
	if (IS_ERR(subscriber))
		return PTR_ERR(subscriber);

	subscriber->net = rdma_counter_genl_scope(skb, info->attrs);
	subscriber->wants_parts = info->attrs[RDMA_COUNTERS_A_PEERS];
	return 0;
}

/* Keeps the socket open, and so its port id from any other. NULL if it is too late. */
static struct file *genl_events_hold_open(struct sock *sk)
{
	struct file *file = NULL;

	read_lock_bh(&sk->sk_callback_lock);
	if (sk->sk_socket)
		file = rdma_compat_get_file_active(&sk->sk_socket->file);
	read_unlock_bh(&sk->sk_callback_lock);
	return file;
}

static int genl_events_send(struct subscriber *subscriber, const struct rdma_account_view *view)
{
	bool with_parts = subscriber->wants_parts;
	size_t size = with_parts && view->num_parts ? RDMA_COUNTER_PEERS_MESSAGE_SIZE :
						      RDMA_COUNTER_MESSAGE_SIZE;
	struct sk_buff *msg;
	void *head;

	msg = alloc_skb(SKB_WITH_OVERHEAD(size), GFP_KERNEL | __GFP_NOWARN);
	if (!msg)
		return -ENOMEM;

	head = rdma_counter_genl_begin(msg, 0, 0, 0, RDMA_COUNTERS_CMD_JOB_ENDED);
	if (!head || rdma_counter_format_account(msg, view, subscriber->reader, with_parts) ||
	    (subscriber->lost && nla_put_u64_64bit(msg, RDMA_COUNTERS_A_LOST,
						   subscriber->lost, RDMA_COUNTERS_A_PAD))) {
		nlmsg_free(msg);
		return -EMSGSIZE;
	}

	/* Never waits: a full socket gets ENOBUFS. */
	genlmsg_end(msg, head);
	return genlmsg_unicast(sock_net(subscriber->sk), msg, subscriber->portid);
}

void rdma_counter_notify_ended(const struct rdma_account_view *view)
{
	struct subscriber *subscriber;
	struct file *file;

	guard(mutex)(&genl_events_lock);

	list_for_each_entry(subscriber, &genl_events_subscribers, node) {
		if ((subscriber->net && !rdma_dev_access_netns(view->hw->ibdev, subscriber->net)) ||
		    !rdma_account_view_is_visible(view, subscriber->reader))
			continue;

		file = genl_events_hold_open(subscriber->sk);
		if (!file)
			continue;

		if (genl_events_send(subscriber, view))
			subscriber->lost++;
		else
			subscriber->lost = 0;

		/* The release takes our lock, but fput() always leaves that for later. */
		fput(file);
	}
}

static int genl_events_socket_released(struct notifier_block *block, unsigned long event,
				       void *data)
{
	struct netlink_notify *socket = data;
	struct subscriber *subscriber, *next;

	if (event != NETLINK_URELEASE || socket->protocol != NETLINK_GENERIC)
		return NOTIFY_DONE;

	guard(mutex)(&genl_events_lock);

	list_for_each_entry_safe(subscriber, next, &genl_events_subscribers, node)
		if (sock_flag(subscriber->sk, SOCK_DEAD))
			genl_events_unsubscribe(subscriber);
	return NOTIFY_OK;
}

static struct notifier_block genl_events_notifier = {
	.notifier_call = genl_events_socket_released,
};

int __init rdma_counter_events_init(void)
{
	return netlink_register_notifier(&genl_events_notifier);
}

void rdma_counter_events_exit(void)
{
	struct subscriber *subscriber, *next;

	netlink_unregister_notifier(&genl_events_notifier);
	list_for_each_entry_safe(subscriber, next, &genl_events_subscribers, node)
		genl_events_unsubscribe(subscriber);
}
