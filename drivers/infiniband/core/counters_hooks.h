/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the rest of ib_core calls. The kernel's types are only declared here: an
 * exporting file that sees one more of them defined changes its symbols' CRCs.
 */
#ifndef _RDMA_CORE_COUNTERS_HOOKS_H_
#define _RDMA_CORE_COUNTERS_HOOKS_H_

#include <linux/types.h>

struct ib_device;
struct ib_qp;
struct ib_qp_attr;
struct netlink_callback;
struct netlink_ext_ack;
struct nlmsghdr;
struct rdma_counter;
struct rdma_hw_stats;
struct sk_buff;

/* device.c */
int rdma_counter_genl_init(void);
void rdma_counter_genl_exit(void);
int rdma_counter_init(struct ib_device *dev);
int rdma_counter_start(struct ib_device *dev);
void rdma_counter_stop(struct ib_device *dev);
void rdma_counter_release(struct ib_device *dev);

/* verbs.c */

/**
 * struct rdma_counter_undo - what was done to a QP ahead of a modify
 * @joined: the id of the counter that it joined, or 0
 * @left: it left a counter on its old port
 * @missed: accounting was on, and failed to bind it
 */
struct rdma_counter_undo {
	u32 joined;
	bool left;
	bool missed;
};

struct rdma_counter_undo
rdma_counter_modify_qp_begin(struct ib_qp *qp, const struct ib_qp_attr *attr,
			     int attr_mask);
void rdma_counter_modify_qp_abort(struct ib_qp *qp, struct rdma_counter_undo undo);
void rdma_counter_modify_qp_end(struct ib_qp *qp, const struct ib_qp_attr *attr,
				int attr_mask, struct rdma_counter_undo undo);
struct rdma_counter *rdma_counter_destroy_qp_begin(struct ib_qp *qp);
void rdma_counter_destroy_qp_abort(struct ib_qp *qp,
				   struct rdma_counter *counter);
void rdma_counter_destroy_qp_end(struct ib_qp *qp,
				 struct rdma_counter *counter);

/* sysfs.c */
struct rdma_hw_stats *rdma_counter_sysfs_alloc(struct ib_device *dev,
					       u32 port_num);
ssize_t rdma_counter_sysfs_show(struct ib_device *dev,
				struct rdma_hw_stats *stats, unsigned int index,
				unsigned int port_num, char *buf);

/* nldev.c */
bool rdma_counter_nl_is_for_mr(const struct nlmsghdr *nlh);
int rdma_counter_nl_set_doit(struct sk_buff *skb, struct nlmsghdr *nlh,
			     struct netlink_ext_ack *extack);
int rdma_counter_nl_del_doit(struct sk_buff *skb, struct nlmsghdr *nlh,
			     struct netlink_ext_ack *extack);
int rdma_counter_nl_get_doit(struct sk_buff *skb, struct nlmsghdr *nlh,
			     struct netlink_ext_ack *extack);
int rdma_counter_nl_get_dumpit(struct sk_buff *skb,
			       struct netlink_callback *cb);
int rdma_counter_nl_status_doit(struct sk_buff *skb, struct nlmsghdr *nlh,
				struct netlink_ext_ack *extack);

#endif /* _RDMA_CORE_COUNTERS_HOOKS_H_ */
