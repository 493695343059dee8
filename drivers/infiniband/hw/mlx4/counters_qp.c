// SPDX-License-Identifier: GPL-2.0
/*
 * Getting an index into a QP's context, which takes one only on the move from
 * INIT to RTR.
 *
 * Ethernet hardware blocks multicast loopback by comparing indices, so a QP that
 * asks for that has a private one. It feeds the tally that the QP would share.
 */
#include "counters_priv.h"

static int retarget(struct mlx4_ib_qp *qp, struct mlx4_ib_tally *tally,
		    struct netlink_ext_ack *extack)
{
	guard(mutex)(&qp->mutex);

	if (qp->counting.fixed) {
		NL_SET_ERR_MSG(extack,
			       "This hardware cannot move a QP that has reached RTR");
		return -EOPNOTSUPP;
	}

	qp->counting.bound = tally;
	return 0;
}

int mlx4_ib_counter_bind(struct rdma_counter *counter, struct ib_qp *ibqp,
			 u32 port, struct netlink_ext_ack *extack)
{
	if (ibqp->rwq_ind_tbl) {
		NL_SET_ERR_MSG(extack, "An RSS QP's traffic is that of its WQs");
		return -EOPNOTSUPP;
	}

	return retarget(to_mqp(ibqp), rdma_counter_priv(counter), extack);
}

int mlx4_ib_counter_unbind(struct rdma_counter *counter, struct ib_qp *ibqp,
			   u32 port, struct netlink_ext_ack *extack)
{
	return retarget(to_mqp(ibqp), NULL, extack);
}

static bool needs_private_index(struct mlx4_ib_dev *dev, struct mlx4_ib_qp *qp)
{
	return (qp->flags & MLX4_IB_QP_BLOCK_MULTICAST_LOOPBACK) &&
	       (dev->dev->caps.flags2 & MLX4_DEV_CAP_FLAG2_LB_SRC_CHK) &&
	       rdma_port_get_link_layer(&dev->ib_dev, qp->port) == IB_LINK_LAYER_ETHERNET;
}

/**
 * mlx4_ib_qp_counting_start() - choose the index for a move from INIT to RTR
 * @dev: the device
 * @qp: a QP or WQ
 * @path: the primary path of its new context
 * @optpar: which optional parts of that context are set
 *
 * Return: 0, or an errno if loopback cannot be blocked for want of an index
 */
int mlx4_ib_qp_counting_start(struct mlx4_ib_dev *dev, struct mlx4_ib_qp *qp,
			      struct mlx4_qp_path *path,
			      enum mlx4_qp_optpar *optpar)
{
	struct mlx4_ib_counter_table *table = &dev->counters->table;
	struct mlx4_ib_qp_counting *counting = &qp->counting;
	struct mlx4_ib_tally *tally;
	int index;

	/* The caller has claimed a current state that is not the QP's. */
	if (counting->fixed)
		return -EINVAL;

	tally = counting->bound ?: mlx4_ib_port_tally(table, qp->port);
	index = tally->index;

	if (needs_private_index(dev, qp)) {
		index = mlx4_ib_index_add(table, tally);
		if (index < 0)
			return index;

		counting->private_tally = tally;
		counting->private_index = index;
		path->fl |= MLX4_FL_ETH_SRC_CHECK_MC_LB;
		path->vlan_control |= MLX4_CTRL_ETH_SRC_CHECK_IF_COUNTER;
	}

	path->counter_index = index < 0 ? MLX4_SINK_COUNTER_INDEX(dev->dev) : index;
	if (index >= 0)
		*optpar |= MLX4_QP_OPTPAR_COUNTER_INDEX;
	return 0;
}

/* Once the context names no index: after a reset, and after a destroy. */
void mlx4_ib_qp_counting_stop(struct mlx4_ib_dev *dev, struct mlx4_ib_qp *qp)
{
	struct mlx4_ib_qp_counting *counting = &qp->counting;

	if (counting->private_tally)
		mlx4_ib_index_retire(&dev->counters->table, counting->private_tally,
				     counting->private_index);
	counting->private_tally = NULL;
	counting->fixed = false;
}

/* After any modify. The state tells what happened; the errno does not always. */
void mlx4_ib_qp_counting_modified(struct mlx4_ib_dev *dev, struct mlx4_ib_qp *qp)
{
	if (qp->state == IB_QPS_RTR)
		qp->counting.fixed = true;
	else if (qp->state == IB_QPS_RESET || qp->state == IB_QPS_INIT)
		mlx4_ib_qp_counting_stop(dev, qp);
}
