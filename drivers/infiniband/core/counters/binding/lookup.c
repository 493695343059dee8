// SPDX-License-Identifier: GPL-2.0
/*
 * Finding a counter by its id, and reading who is in it. A reference keeps only the
 * counter's memory: it may lose its last QP at any time.
 */
#include "lookup.h"
#include "walk.h"

/* Trade a restrack reference, which holds up removal, for one that does not. */
static struct rdma_qp_counter *lookup_from_restrack(struct rdma_restrack_entry *res)
{
	struct rdma_qp_counter *counter =
		rdma_counter_set_owner(container_of(res, struct rdma_counter, res));

	rdma_counter_set_ref(counter->set);
	rdma_restrack_put(res);
	return counter;
}

/* @counter may be NULL or an error pointer. */
void rdma_qp_counter_unref(struct rdma_qp_counter *counter)
{
	if (!IS_ERR_OR_NULL(counter))
		rdma_counter_set_unref(counter->set);
}
EXPORT_SYMBOL_IF_KUNIT(rdma_qp_counter_unref);

int rdma_qp_counter_not_found(u32 id, struct netlink_ext_ack *extack)
{
	NL_SET_ERR_MSG_FMT(extack, "There is no counter %u", id);
	return -ENOENT;
}

/* Return: a reference to a counter of that port, or an error pointer. */
struct rdma_qp_counter *rdma_qp_counter_get(struct rdma_counter_port *port, u32 id,
					    struct netlink_ext_ack *extack)
{
	struct rdma_restrack_entry *res;
	struct rdma_qp_counter *counter;

	res = rdma_restrack_get_byid(port->hw->ibdev, RDMA_RESTRACK_COUNTER, id);
	if (IS_ERR(res))
		return ERR_PTR(rdma_qp_counter_not_found(id, extack));

	counter = lookup_from_restrack(res);
	if (counter->port != port) {
		NL_SET_ERR_MSG_FMT(extack, "Counter %u is on port %u", id, counter->port->hw->num);
		rdma_qp_counter_unref(counter);
		return ERR_PTR(-EINVAL);
	}
	return counter;
}
EXPORT_SYMBOL_IF_KUNIT(rdma_qp_counter_get);

/* Return: a reference to the device's first counter from *@id on, or NULL. */
struct rdma_qp_counter *rdma_qp_counter_get_next(struct ib_device *dev, unsigned long *id)
{
	struct rdma_restrack_entry *res;

	res = rdma_counter_next_resource(dev, RDMA_RESTRACK_COUNTER, id);
	return res ? lookup_from_restrack(res) : NULL;
}

/* Return: 0 if users are not to see it. */
unsigned int rdma_qp_counter_num_qps(struct rdma_qp_counter *counter)
{
	guard(spinlock)(&counter->port->device->lock);
	return counter->members.count;
}

/* Exporters such as CEEMS go from a pid to its cgroup, so any member's will do. */
struct pid *rdma_qp_counter_get_process(struct rdma_qp_counter *counter)
{
	guard(spinlock)(&counter->port->device->lock);

	if (!counter->config.by_job && counter->members.count)
		return get_pid(counter->key.subject);
	return rdma_counter_members_get_process(&counter->members);
}

/**
 * rdma_qp_counter_list_qpns() - list some members, in the order of their restrack ids
 * @counter: the counter
 * @qp_id: the restrack id to begin at; becomes the first of the rest, or 0 if there is none
 * @qpns: for the QPs' numbers
 * @max: its length, at least 1
 *
 * Return: how many were listed
 */
unsigned int rdma_qp_counter_list_qpns(struct rdma_qp_counter *counter, u32 *qp_id, u32 *qpns,
				       unsigned int max)
{
	guard(spinlock)(&counter->port->device->lock);
	return rdma_counter_members_list(&counter->members, qp_id, qpns, max);
}

/*
 * Find the first member whose restrack id is *@qp_id or more.
 * Return: a restrack reference, NULL, or -EBUSY if it is being destroyed.
 */
struct ib_qp *rdma_qp_counter_get_next_qp(struct rdma_qp_counter *counter, u32 *qp_id,
					  u32 *qpn)
{
	struct ib_qp *qp;

	guard(spinlock)(&counter->port->device->lock);
	qp = rdma_counter_members_from(&counter->members, *qp_id);
	if (!qp)
		return NULL;

	*qp_id = qp->res.id;
	*qpn = qp->qp_num;
	return rdma_restrack_get(&qp->res) ? qp : ERR_PTR(-EBUSY);
}
