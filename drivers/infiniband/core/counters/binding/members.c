// SPDX-License-Identifier: GPL-2.0
/*
 * A counter's QPs, in the order of their restrack ids, so that a listing can go on
 * where it has stopped. A member's driver part may already be destroyed.
 */
#include <linux/pid.h>
#include <linux/slab.h>
#include <rdma/ib_verbs.h>

#include "members.h"

struct rdma_counter_member {
	struct rb_node node;
	struct ib_qp *qp;
};

static struct ib_qp *members_qp_at(const struct rb_node *node)
{
	return rb_entry(node, struct rdma_counter_member, node)->qp;
}

/* A destroyed QP's number can be in use again before the QP has left. */
static int members_compare(const void *key, const struct rb_node *node)
{
	const struct ib_qp *a = key, *b = members_qp_at(node);

	if (a->res.id != b->res.id)
		return a->res.id < b->res.id ? -1 : 1;
	return (a > b) - (a < b);
}

static bool members_less(struct rb_node *a, const struct rb_node *b)
{
	return members_compare(members_qp_at(a), b) < 0;
}

static int members_compare_from(const void *key, const struct rb_node *node)
{
	return members_qp_at(node)->res.id < *(const u32 *)key;
}

/* Return: NULL, or one that is for kfree() until it is added. */
struct rdma_counter_member *rdma_counter_member_alloc(struct ib_qp *qp)
{
	struct rdma_counter_member *member = kmalloc(sizeof(*member), GFP_KERNEL_ACCOUNT);

	if (member)
		member->qp = qp;
	return member;
}

void rdma_counter_members_add(struct rdma_counter_members *members,
			      struct rdma_counter_member *member)
{
	rb_add(&member->node, &members->by_id, members_less);
	members->count++;
}

void rdma_counter_members_remove(struct rdma_counter_members *members, struct ib_qp *qp)
{
	struct rb_node *node = rb_find(qp, &members->by_id, members_compare);

	if (WARN_ON(!node))
		return;

	rb_erase(node, &members->by_id);
	members->count--;
	kfree(rb_entry(node, struct rdma_counter_member, node));
}

/* Return: the first QP whose restrack id is @qp_id or more, or NULL. */
struct ib_qp *rdma_counter_members_from(struct rdma_counter_members *members, u32 qp_id)
{
	struct rb_node *node = rb_find_first(&qp_id, &members->by_id, members_compare_from);

	return node ? members_qp_at(node) : NULL;
}

/* See rdma_qp_counter_list_qpns(). */
unsigned int rdma_counter_members_list(struct rdma_counter_members *members, u32 *qp_id,
				       u32 *qpns, unsigned int max)
{
	struct rb_node *node = rb_find_first(qp_id, &members->by_id, members_compare_from);
	unsigned int count = 0;
	struct ib_qp *qp;

	for (; node; node = rb_next(node)) {
		qp = members_qp_at(node);
		if (count && qp->res.id == *qp_id)
			continue;

		*qp_id = qp->res.id;
		if (count == max)
			return count;
		qpns[count++] = qp->qp_num;
	}

	*qp_id = 0;
	return count;
}

/* Return: a reference to the process of any user QP whose creator lives, or NULL. */
struct pid *rdma_counter_members_get_process(struct rdma_counter_members *members)
{
	struct pid *process = NULL;
	struct rb_node *node;
	struct ib_qp *qp;

	for (node = rb_first(&members->by_id); node && !process; node = rb_next(node)) {
		qp = members_qp_at(node);
		if (!rdma_restrack_get(&qp->res))
			continue;
		if (qp->res.task)
			process = get_task_pid(qp->res.task, PIDTYPE_TGID);
		rdma_restrack_put(&qp->res);
	}
	return process;
}
