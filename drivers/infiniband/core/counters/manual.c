// SPDX-License-Identifier: GPL-2.0
/*
 * Binding and unbinding by hand: what a user may ask for, and why not.
 */
#include <linux/sched.h>

#include "binding/claim.h"
#include "binding/lookup.h"
#include "binding/owner.h"
#include "binding/standins.h"
#include "binding/walk.h"
#include "jobs/member.h"
#include "manual.h"

static int manual_no_qp(u32 qpn, struct netlink_ext_ack *extack)
{
	NL_SET_ERR_MSG_FMT(extack, "There is no QP %u", qpn);
	return -ENOENT;
}

static int manual_check_allowed(struct rdma_counter_port *port, const struct ib_qp *qp,
				struct netlink_ext_ack *extack)
{
	if (rdma_counter_port_is_by_job(port)) {
		NL_SET_ERR_MSG(extack, "Job accounting is on; disable that first");
		return -EINVAL;
	}
	if (rdma_counter_port_is_auto(port)) {
		NL_SET_ERR_MSG(extack, "The port is in auto mode; switch that off first");
		return -EINVAL;
	}
	if (qp->qp_type == IB_QPT_RAW_PACKET && !rdma_compat_has_raw_cap(qp->device)) {
		NL_SET_ERR_MSG(extack, "A raw-packet QP needs CAP_NET_RAW");
		return -EPERM;
	}
	return 0;
}

static int manual_check_port(struct rdma_counter_port *port, const struct ib_qp *qp,
			     struct netlink_ext_ack *extack)
{
	u32 qp_port = READ_ONCE(qp->port);

	if (!rdma_is_port_valid(qp->device, qp_port) || qp_port == port->hw->num)
		return 0;

	NL_SET_ERR_MSG_FMT(extack, "QP %u is on port %u", qp->qp_num, qp_port);
	return -EINVAL;
}

static int manual_check_unbound(const struct ib_qp *qp, struct netlink_ext_ack *extack)
{
	if (!qp->counter)
		return 0;

	NL_SET_ERR_MSG_FMT(extack, "QP %u is already bound to counter %u", qp->qp_num,
			   rdma_qp_counter_id(qp));
	return -EINVAL;
}

static int manual_join_existing(struct rdma_counter_port *port, struct ib_qp *qp, u32 id,
				struct netlink_ext_ack *extack)
{
	struct rdma_qp_counter *counter __free(rdma_qp_counter) =
		rdma_qp_counter_get(port, id, extack);
	int ret;

	if (IS_ERR(counter))
		return PTR_ERR(counter);

	if (counter->config.by_job) {
		NL_SET_ERR_MSG_FMT(extack, "Counter %u is a job's", id);
		return -EINVAL;
	}
	if (rdma_is_kernel_res(&rdma_counter_set_handle(counter->set)->res) !=
	    rdma_is_kernel_res(&qp->res)) {
		NL_SET_ERR_MSG(extack, "Kernel and user QPs cannot share a counter");
		return -EINVAL;
	}

	ret = rdma_qp_join(qp, counter, extack);
	return ret == RDMA_COUNTER_CHOOSE_AGAIN ? rdma_qp_counter_not_found(id, extack) : ret;
}

/* To counter *@id, or with @is_new to a new one. */
static int manual_bind_claimed(struct rdma_counter_port *port, struct ib_qp *qp, u32 *id,
			       bool is_new, struct netlink_ext_ack *extack)
{
	CLASS(rdma_qp_charge, charge)(qp);
	int ret;

	do {
		ret = manual_check_allowed(port, qp, extack) ?:
		      manual_check_port(port, qp, extack) ?:
		      manual_check_unbound(qp, extack) ?:
		      (is_new ? rdma_qp_join_new(qp, port, extack) :
				manual_join_existing(port, qp, *id, extack));
	} while (ret == RDMA_COUNTER_CHOOSE_AGAIN);
	if (ret)
		return ret;

	/* A modify to another port sees the counter, or we see that port: see counters.c. */
	smp_mb();
	*id = rdma_qp_counter_id(qp);
	ret = manual_check_port(port, qp, extack);
	return ret && !rdma_qp_dismiss(qp, NULL) ? ret : 0;
}

static int manual_bind(struct rdma_counter_port *port, u32 qpn, u32 *id, bool is_new,
		       struct netlink_ext_ack *extack)
{
	struct rdma_qp_claim claim;
	struct ib_qp *qp;
	int ret;

	ret = rdma_counter_check_bindable(port->hw, extack);
	if (ret)
		return ret;

	qp = rdma_counter_get_qp(port->hw->ibdev, port->hw->num, qpn);
	if (!qp)
		return manual_no_qp(qpn, extack);

	ret = -EINTR;
	if (rdma_qp_claim_killable(&claim, qp)) {
		ret = manual_bind_claimed(port, qp, id, is_new, extack);
		rdma_qp_unclaim(&claim);
	}
	rdma_restrack_put(&qp->res);
	return ret;
}

/* Allocate a counter, bind a QP to it, and store the counter's id in *@id. */
int rdma_counter_bind_new(struct rdma_counter_port *port, u32 qpn, u32 *id,
			  struct netlink_ext_ack *extack)
{
	return manual_bind(port, qpn, id, true, extack);
}
EXPORT_SYMBOL_IF_KUNIT(rdma_counter_bind_new);

int rdma_counter_bind(struct rdma_counter_port *port, u32 qpn, u32 id,
		      struct netlink_ext_ack *extack)
{
	return manual_bind(port, qpn, &id, false, extack);
}
EXPORT_SYMBOL_IF_KUNIT(rdma_counter_bind);

/* Gives back the reference on @qp. Return: 0, 1 if it is not in that counter, or an errno. */
static int manual_unbind(struct rdma_counter_port *port, struct ib_qp *qp, u32 id,
			 struct netlink_ext_ack *extack)
{
	struct rdma_qp_claim claim;
	int ret = -EINTR;

	if (rdma_qp_claim_killable(&claim, qp)) {
		bool is_member = qp->counter && rdma_qp_counter_id(qp) == id &&
				 qp->counter->port == port->hw->num;

		ret = manual_check_allowed(port, qp, extack) ?:
		      (is_member ? rdma_qp_dismiss(qp, extack) : 1);
		rdma_qp_unclaim(&claim);
	}
	rdma_restrack_put(&qp->res);
	return ret;
}

static int manual_unbind_all(struct rdma_counter_port *port, u32 id,
			     struct netlink_ext_ack *extack)
{
	struct rdma_qp_counter *counter __free(rdma_qp_counter) =
		rdma_qp_counter_get(port, id, extack);
	struct netlink_ext_ack first = {}, *why = &first;
	unsigned int done = 0, failed = 0;
	int ret, first_ret = 0;
	struct ib_qp *qp;
	u32 qp_id, qpn;

	if (IS_ERR(counter))
		return PTR_ERR(counter);

	for (qp_id = 0; (qp = rdma_qp_counter_get_next_qp(counter, &qp_id, &qpn)); qp_id++) {
		/* Not skipped, since the destroy may yet fail. */
		if (IS_ERR(qp))
			NL_SET_ERR_MSG_FMT(why, "QP %u is being destroyed", qpn);

		ret = PTR_ERR_OR_ZERO(qp) ?: manual_unbind(port, qp, id, why);
		done += !ret;
		if (ret < 0 && !failed++) {
			first_ret = ret;
			why = NULL;
		}
		cond_resched();
	}

	if (failed)
		NL_SET_ERR_MSG_FMT(extack, "Unbound %u of %u: %.50s", done, done + failed,
				   first._msg);
	return first_ret;
}

/* Unbind a QP from counter @id, or with RDMA_COUNTER_ALL_QPS all of them. */
int rdma_counter_unbind(struct rdma_counter_port *port, u32 qpn, u32 id,
			struct netlink_ext_ack *extack)
{
	struct ib_qp *qp;
	int ret;

	if (qpn == RDMA_COUNTER_ALL_QPS)
		return manual_unbind_all(port, id, extack);

	qp = rdma_counter_get_qp(port->hw->ibdev, port->hw->num, qpn) ?:
	     rdma_standins_get_by_number(port->device, qpn);
	ret = qp ? manual_unbind(port, qp, id, extack) : manual_no_qp(qpn, extack);
	if (ret <= 0)
		return ret;

	NL_SET_ERR_MSG_FMT(extack, "QP %u is not bound to counter %u on this port", qpn, id);
	return -EINVAL;
}
EXPORT_SYMBOL_IF_KUNIT(rdma_counter_unbind);
