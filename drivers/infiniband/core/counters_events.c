// SPDX-License-Identifier: GPL-2.0
/*
 * Events for jobs that end. A multicast group would send everyone the same, and a
 * socket does not record its cgroup namespace, so each subscriber is remembered
 * here and gets messages of its own.
 */
#include <linux/notifier.h>
#include <linux/slab.h>
#include <net/sock.h>

#include "counters_genl_gen.h"
#include "counters_jobs.h"

struct subscriber {
	struct list_head node;
	struct sock *sk;	/* its port id is reused before we hear of its release */
	u32 portid;
	bool privileged;
	struct rdma_counter_cgroup *root;
	u64 lost;
};

static LIST_HEAD(subscribers);
static DEFINE_MUTEX(subscribers_lock);

static void remove_subscriber(struct subscriber *subscriber)
{
	list_del(&subscriber->node);
	sock_put(subscriber->sk);
	kfree(subscriber->root);
	kfree(subscriber);
}

static bool is_subscribed(const struct sock *sk)
{
	struct subscriber *subscriber;

	list_for_each_entry(subscriber, &subscribers, node)
		if (subscriber->sk == sk)
			return true;
	return false;
}

/* Some places are kept for the operator, since anyone can take the others. */
static int check_room(bool privileged, struct netlink_ext_ack *extack)
{
	unsigned int all = 0, unprivileged = 0;
	struct subscriber *subscriber;

	list_for_each_entry(subscriber, &subscribers, node) {
		all++;
		unprivileged += !subscriber->privileged;
	}
	if (all < RDMA_COUNTERS_MAX_SUBSCRIBERS &&
	    (privileged || unprivileged < RDMA_COUNTERS_MAX_UNPRIVILEGED_SUBSCRIBERS))
		return 0;

	NL_SET_ERR_MSG_FMT(extack, "There may be at most %d subscribers, %d without CAP_NET_ADMIN",
			   RDMA_COUNTERS_MAX_SUBSCRIBERS,
			   RDMA_COUNTERS_MAX_UNPRIVILEGED_SUBSCRIBERS);
	return -EUSERS;
}

int rdma_counters_nl_subscribe_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct subscriber *subscriber __free(kfree) = NULL;
	bool privileged = netlink_capable(skb, CAP_NET_ADMIN);
	int ret;

	guard(mutex)(&subscribers_lock);

	if (is_subscribed(NETLINK_CB(skb).sk))
		return 0;

	ret = check_room(privileged, info->extack);
	if (ret)
		return ret;

	subscriber = kzalloc(sizeof(*subscriber), GFP_KERNEL);
	if (subscriber)
		subscriber->root = rdma_counter_reader_root();
	if (!subscriber || !subscriber->root)
		return rdma_counter_explain(info->extack, -ENOMEM);

	subscriber->sk = NETLINK_CB(skb).sk;
	sock_hold(subscriber->sk);
	subscriber->portid = info->snd_portid;
	subscriber->privileged = privileged;
	list_add_tail(&no_free_ptr(subscriber)->node, &subscribers);
	return 0;
}

static int send_event(struct subscriber *subscriber, struct rdma_counter_port *port,
		      const struct rdma_counter_account *account)
{
	struct sk_buff *msg;
	void *head;

	msg = alloc_skb(SKB_WITH_OVERHEAD(RDMA_COUNTER_MESSAGE_SIZE),
			GFP_KERNEL | __GFP_NOWARN);
	if (!msg)
		return -ENOMEM;

	head = genlmsg_put(msg, 0, 0, &rdma_counters_nl_family, 0,
			   RDMA_COUNTERS_CMD_JOB_ENDED);
	if (!head || rdma_counter_put_account(msg, port, account, subscriber->root) ||
	    (subscriber->lost && nla_put_u64_64bit(msg, RDMA_COUNTERS_A_LOST,
						   subscriber->lost, RDMA_COUNTERS_A_PAD))) {
		nlmsg_free(msg);
		return -EMSGSIZE;
	}

	/* Never waits: a full socket gets ENOBUFS. */
	genlmsg_end(msg, head);
	return genlmsg_unicast(sock_net(subscriber->sk), msg, subscriber->portid);
}

void rdma_counter_notify_ended(struct rdma_counter_port *port,
			       const struct rdma_counter_account *account)
{
	struct subscriber *subscriber;

	guard(mutex)(&subscribers_lock);

	list_for_each_entry(subscriber, &subscribers, node) {
		if (sock_flag(subscriber->sk, SOCK_DEAD) ||
		    !rdma_dev_access_netns(port->device->ibdev, sock_net(subscriber->sk)) ||
		    !rdma_counter_job_visible(account->job, subscriber->root))
			continue;

		if (send_event(subscriber, port, account))
			subscriber->lost++;
		else
			subscriber->lost = 0;
	}
}

static int socket_released(struct notifier_block *block, unsigned long event, void *data)
{
	struct netlink_notify *socket = data;
	struct subscriber *subscriber, *next;

	if (event != NETLINK_URELEASE || socket->protocol != NETLINK_GENERIC)
		return NOTIFY_DONE;

	guard(mutex)(&subscribers_lock);

	list_for_each_entry_safe(subscriber, next, &subscribers, node)
		if (sock_flag(subscriber->sk, SOCK_DEAD))
			remove_subscriber(subscriber);
	return NOTIFY_OK;
}

static struct notifier_block release_notifier = {
	.notifier_call = socket_released,
};

int __init rdma_counter_events_init(void)
{
	return netlink_register_notifier(&release_notifier);
}

void rdma_counter_events_exit(void)
{
	struct subscriber *subscriber, *next;

	netlink_unregister_notifier(&release_notifier);
	list_for_each_entry_safe(subscriber, next, &subscribers, node)
		remove_subscriber(subscriber);
}
