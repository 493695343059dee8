// SPDX-License-Identifier: GPL-2.0
/*
 * Finding QPs and counters: those of restrack, and then the stand-ins. A reference from
 * there holds up the resource's removal until rdma_restrack_put().
 */
#include <linux/sched.h>
#include <rdma/ib_verbs.h>

#include "../../restrack.h"
#include "claim.h"
#include "standins.h"
#include "walk.h"

#define WALK_STANDINS BIT_ULL(32)

/* Return: a reference to the first resource from *@id on, or NULL. */
struct rdma_restrack_entry *rdma_counter_next_resource(struct ib_device *dev,
						       enum rdma_restrack_type type,
						       unsigned long *id)
{
	struct xarray *resources = &dev->res[type].xa;
	struct rdma_restrack_entry *res;

	xa_lock(resources);
	xa_for_each_start(resources, *id, res, *id)
		if (rdma_restrack_get(res))
			break;
	xa_unlock(resources);
	return res;
}

/* Return: a reference to the QP with that number, or NULL. */
struct ib_qp *rdma_counter_get_qp(struct ib_device *dev, u32 port_num, u32 qpn)
{
	struct rdma_restrack_entry *res;
	u32 id = qpn;

	/* Each port has its own QP 0 and QP 1; restrack adds the port. */
	if (qpn <= 1 && port_num <= U8_MAX)
		id |= port_num << 24;

	res = rdma_restrack_get_byid(dev, RDMA_RESTRACK_QP, id);
	if (IS_ERR(res) && id != qpn)
		res = rdma_restrack_get_byid(dev, RDMA_RESTRACK_QP, qpn);
	return IS_ERR(res) ? NULL : container_of(res, struct ib_qp, res);
}

/* *@place is 0 at first. Return: a restrack reference to the first QP from there on, or NULL. */
struct ib_qp *rdma_counter_get_next_qp(struct rdma_counter_device *device, u64 *place)
{
	struct rdma_restrack_entry *res = NULL;
	unsigned long id = *place;
	struct ib_qp *qp;
	u32 standin;

	if (*place < WALK_STANDINS)
		res = rdma_counter_next_resource(device->ibdev, RDMA_RESTRACK_QP, &id);
	if (res) {
		*place = id;
		return container_of(res, struct ib_qp, res);
	}

	standin = max(*place, WALK_STANDINS) - WALK_STANDINS;
	qp = rdma_standins_get_next(device, &standin);
	*place = WALK_STANDINS + standin;
	return qp;
}

/*
 * For a set that a QP is about to leave during a walk. A final read may wait for RCU, and
 * at the end they all share one wait. Sets that are scarce go at once, since the walk may
 * hang. @kept is an allocating xarray.
 */
void rdma_counter_keep_set(struct xarray *kept, struct rdma_counter *handle)
{
	struct rdma_counter_port *port = rdma_counter_find_port(handle->device, handle->port);
	u32 index;

	if (!rdma_counter_budget(port->hw) &&
	    !xa_alloc(kept, &index, handle, xa_limit_32b, GFP_KERNEL))
		rdma_counter_pin_set(handle);
}

void rdma_counter_release_kept(struct xarray *kept)
{
	struct rdma_counter *handle;
	unsigned long index;

	xa_for_each(kept, index, handle) {
		rdma_counter_unpin_set(handle);
		cond_resched();
	}
	xa_destroy(kept);
}

/**
 * rdma_counter_walk_qps() - visit a device's QPs, each under its claim
 * @port: any of the device
 * @is_wanted: is asked without the claim, and spares the others that; NULL for all
 * @visit: is not called for a QP that is stuck, if the caller has been killed
 * @data: for @visit
 */
void rdma_counter_walk_qps(struct rdma_counter_port *port,
			   bool (*is_wanted)(struct rdma_counter_port *port, struct ib_qp *qp),
			   void (*visit)(void *data, struct ib_qp *qp), void *data)
{
	struct rdma_qp_claim claim;
	struct ib_qp *qp;
	u64 place;

	/* A modify sees what the caller has switched, or we see the QP's port: see counters.c. */
	smp_mb();

	for (place = 0; (qp = rdma_counter_get_next_qp(port->device, &place)); place++) {
		if ((!is_wanted || is_wanted(port, qp)) && rdma_qp_claim_killable(&claim, qp)) {
			visit(data, qp);
			rdma_qp_unclaim(&claim);
		}
		rdma_restrack_put(&qp->res);
		cond_resched();
	}
}
