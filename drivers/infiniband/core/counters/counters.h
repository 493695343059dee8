/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the rest of ib_core calls. The kernel's types are only declared here: an
 * exporting file that sees one more of them defined changes its symbols' CRCs.
 */
#ifndef _RDMA_COUNTERS_COUNTERS_H_
#define _RDMA_COUNTERS_COUNTERS_H_

#include <linux/types.h>

/**
 * DOC: Lock order
 *
 * Outermost first. These sleep, and are held across firmware commands. A QP's verbs
 * take none that another job's do, but for the third:
 *
 * 1. ``hw->switch_lock``: one switch of accounting or of optional fields at a time on a
 *    port. Only operators take it.
 * 2. A QP's claim: ``qp->counter``, its account and its side set. Inside it, ``split->lock``:
 *    one job's parts.
 * 3. ``device->serial_lock``, for a provider that is not concurrent.
 * 4. A driver's lock on a QP.
 * 5. ``reading->lock``: one set's query. Of a QP's verbs, only the one that releases
 *    the set takes it, and the teardown of a connected QP of that set.
 * 6. A provider's locks on a counter. The adapter's is held around a stock driver's
 *    callbacks, which may take that driver's lock on a QP: it never holds that
 *    further out.
 *
 * What jobs share is guarded by two spinlocks, so it cannot be held across a command:
 *
 * 7. ``device->lock``: a device's modes, counters, members, accounts and shares.
 * 8. ``hw->lock``: a port's list of sets, its totals and its shared work.
 *
 * Nothing is taken under the bit lock of a QP's path, or of a bucket of claims. Readers of
 * totals take only spinlocks. A listing of QPs takes each one's claim, and can be killed.
 */

struct ib_device;
struct ib_qp;
struct ib_qp_attr;
struct netlink_callback;
struct netlink_ext_ack;
struct nlmsghdr;
struct rdma_counter;
struct rdma_hw_stats;
struct sk_buff;

/* counters.c, for the kernel's device.c */
int rdma_counter_init(struct ib_device *dev);
void rdma_counter_start(struct ib_device *dev);
void rdma_counter_stop(struct ib_device *dev);
void rdma_counter_release(struct ib_device *dev);

/* counters.c, for verbs.c */

/**
 * struct rdma_counter_undo - what was done to a QP ahead of a modify
 * @joined: the id of the counter that it joined, or 0
 * @left: it left a counter on its old port
 * @split: it got a set for its peer
 * @missed: accounting is on, and has failed to bind it
 */
struct rdma_counter_undo {
	u32 joined;
	bool left;
	bool split;
	bool missed;
};

struct rdma_counter_undo
rdma_counter_modify_qp_begin(struct ib_qp *qp, const struct ib_qp_attr *attr,
			     int attr_mask);
void rdma_counter_modify_qp_abort(struct ib_qp *qp, struct rdma_counter_undo undo);
void rdma_counter_modify_qp_end(struct ib_qp *qp, const struct ib_qp_attr *attr,
				int attr_mask, struct rdma_counter_undo undo);
struct rdma_counter *rdma_counter_destroy_qp_begin(struct ib_qp *qp);
void rdma_counter_destroy_qp_abort(struct ib_qp *qp, struct rdma_counter *handle);
void rdma_counter_destroy_qp_restored(struct ib_qp *qp);
void rdma_counter_destroy_qp_end(struct ib_qp *qp, struct rdma_counter *handle);

/* faces/genl_family.c, for device.c */
int rdma_counter_genl_init(void);
void rdma_counter_genl_exit(void);

/* faces/sysfs.c, for device.c and sysfs.c */
int rdma_counter_sysfs_add(struct ib_device *dev);
void rdma_counter_sysfs_remove(struct ib_device *dev);
void rdma_counter_sysfs_set_lifespan(struct ib_device *dev, u32 port_num, unsigned long lifespan);
struct rdma_hw_stats *rdma_counter_sysfs_alloc(struct ib_device *dev,
					       u32 port_num);
ssize_t rdma_counter_sysfs_show(struct ib_device *dev,
				struct rdma_hw_stats *stats, unsigned int index,
				unsigned int port_num, char *buf);

/* faces/nldev.c, for nldev.c */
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

#endif /* _RDMA_COUNTERS_COUNTERS_H_ */
