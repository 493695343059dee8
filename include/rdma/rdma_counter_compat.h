/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDMA_COUNTER_COMPAT_H_
#define _RDMA_COUNTER_COMPAT_H_

/* All that differs between the supported kernels, outside their own files. */

#include <linux/capability.h>
#include <linux/version.h>
#include <rdma/ib_verbs.h>

#if LINUX_VERSION_MAJOR >= 7
#define rdma_compat_wq system_dfl_wq
#define RDMA_COMPAT_WITH_PORT(...) (__VA_ARGS__, u32 port) /* for the mock driver */
#define RDMA_COMPAT_MLX5_COUNTER(fc) .counter = (fc)
#define RDMA_COMPAT_MLX5_ALWAYS_ACCEL true

static inline bool rdma_compat_has_raw_cap(const struct ib_device *dev)
{
	return rdma_dev_has_raw_cap(dev);
}

static inline size_t rdma_compat_counter_size(const struct ib_device *dev)
{
	return dev->ops.size_rdma_counter ?: sizeof(struct rdma_counter);
}

static inline void rdma_compat_counter_init(struct rdma_counter *counter)
{
	if (counter->device->ops.counter_init)
		counter->device->ops.counter_init(counter);
}

static inline int rdma_compat_bind_qp(struct rdma_counter *counter, struct ib_qp *qp, u32 port)
{
	return qp->device->ops.counter_bind_qp(counter, qp, port);
}

static inline int rdma_compat_unbind_qp(struct ib_qp *qp, u32 port)
{
	return qp->device->ops.counter_unbind_qp(qp, port);
}
#else
#define rdma_compat_wq system_unbound_wq
#define RDMA_COMPAT_WITH_PORT(...) (__VA_ARGS__)
#define RDMA_COMPAT_MLX5_COUNTER(fc) .counter_id = mlx5_fc_id(fc)
#define RDMA_COMPAT_MLX5_ALWAYS_ACCEL false

static inline bool rdma_compat_has_raw_cap(const struct ib_device *dev)
{
	return capable(CAP_NET_RAW);
}

static inline size_t rdma_compat_counter_size(const struct ib_device *dev)
{
	return sizeof(struct rdma_counter);
}

static inline void rdma_compat_counter_init(struct rdma_counter *counter)
{
}

static inline int rdma_compat_bind_qp(struct rdma_counter *counter, struct ib_qp *qp, u32 port)
{
	return qp->device->ops.counter_bind_qp(counter, qp);
}

static inline int rdma_compat_unbind_qp(struct ib_qp *qp, u32 port)
{
	return qp->device->ops.counter_unbind_qp(qp);
}
#endif

#endif /* _RDMA_COUNTER_COMPAT_H_ */
