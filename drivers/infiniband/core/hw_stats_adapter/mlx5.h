/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the stock mlx5 driver means, and its callbacks cannot say.
 */
#ifndef _RDMA_HW_STATS_MLX5_H_
#define _RDMA_HW_STATS_MLX5_H_

#include <rdma/ib_verbs.h>

/* A representor's fields are another function's aggregate, which can fall. */
static inline bool rdma_hw_stats_mlx5_is_gauge(const struct ib_device *dev, const char *name)
{
	return dev->ops.driver_id == RDMA_DRIVER_MLX5 && strstarts(name, "vport_");
}

/* The congestion fields of a bond are a sum over its members. */
static inline bool rdma_hw_stats_mlx5_is_sum(const struct ib_device *dev, const char *name)
{
	return dev->ops.driver_id == RDMA_DRIVER_MLX5 &&
	       (strstarts(name, "rp_") || strstarts(name, "np_"));
}

/* It takes sets for as long as there are any. Users' shares go by our provider's budget. */
static inline unsigned int rdma_hw_stats_mlx5_budget(struct ib_device *dev)
{
	return dev->ops.driver_id == RDMA_DRIVER_MLX5 ? 192 : 0;
}

/* Some kernels list a DC target before it has a number. The driver ignores its bind. */
static inline bool rdma_hw_stats_mlx5_is_dct(const struct ib_qp *qp)
{
	return qp->device->ops.driver_id == RDMA_DRIVER_MLX5 && qp->qp_type == IB_QPT_DRIVER &&
	       !qp->res.id;
}

/* The first bind allocates the set, and has two words for a pool that is empty. */
static inline bool rdma_hw_stats_mlx5_has_no_set(const struct rdma_counter *counter, int error)
{
	return counter->device->ops.driver_id == RDMA_DRIVER_MLX5 && !counter->id &&
	       (error == -ENOMEM || error == -EAGAIN);
}

#endif /* _RDMA_HW_STATS_MLX5_H_ */
