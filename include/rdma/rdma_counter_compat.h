/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that differs between kernels, outside their own files. What takes more than
 * a line or two is in core/counters/compat.c.
 */
#ifndef _RDMA_COUNTER_COMPAT_H_
#define _RDMA_COUNTER_COMPAT_H_

#include <linux/bitmap.h>
#include <linux/capability.h>
#include <linux/cleanup.h>
#include <linux/fs.h>
#include <net/genetlink.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_counter_features.h>
#ifdef RDMA_HAVE_LINUX_UNALIGNED
#include <linux/unaligned.h>
#else
#include <asm/unaligned.h>
#endif

#ifndef RDMA_HAVE_BITMAP_CLEANUP
DEFINE_FREE(bitmap, unsigned long *, bitmap_free(_T))
#endif

#ifdef RDMA_HAVE_DEFAULT_WORKQUEUE
#define rdma_compat_wq system_dfl_wq
#else
#define rdma_compat_wq system_unbound_wq
#endif

static inline struct file *rdma_compat_get_file_active(struct file **file)
{
#ifdef RDMA_HAVE_GET_FILE_ACTIVE
	return get_file_active(file);
#else
	return *file && get_file_rcu(*file) ? *file : NULL;
#endif
}

/* Netlink */

#ifndef RDMA_HAVE_EXTACK_FORMAT
__printf(2, 3) void rdma_compat_format_extack(struct netlink_ext_ack *extack,
					      const char *format, ...);
void rdma_compat_exit(void);
#define NL_SET_ERR_MSG_FMT rdma_compat_format_extack
#else
static inline void rdma_compat_exit(void)
{
}
#endif

#ifndef RDMA_HAVE_EXTACK_ATTRIBUTE_FORMAT
#define NL_SET_ERR_MSG_ATTR_FMT(extack, attr, ...) do {		\
	struct netlink_ext_ack *__ack = (extack);		\
								\
	NL_SET_BAD_ATTR(__ack, attr);				\
	NL_SET_ERR_MSG_FMT(__ack, __VA_ARGS__);			\
} while (0)
#endif

#ifndef RDMA_HAVE_EXTACK_WEAK
static inline void rdma_compat_default_extack(struct netlink_ext_ack *extack, const char *text)
{
	if (extack)
		extack->_msg = extack->_msg ?: text;
}

#define NL_SET_ERR_MSG_WEAK rdma_compat_default_extack
#endif

#ifndef RDMA_HAVE_GENL_SPLIT_OPS
/* Each of our commands is a request or a dump, so the older table holds the same. */
#define genl_split_ops genl_ops
#define split_ops ops
#define n_split_ops n_ops
#endif

static inline struct nlattr **rdma_compat_dump_attrs(struct netlink_callback *cb)
{
#ifdef RDMA_HAVE_GENL_INFO_DUMP
	return genl_info_dump(cb)->attrs;
#else
	return genl_dumpit_info(cb)->attrs;
#endif
}

/* The RDMA core */

#ifdef RDMA_HAVE_STAT_DEL_REPLY
#define RDMA_COMPAT_HAS_DEL_REPLY true
#else
#define RDMA_COMPAT_HAS_DEL_REPLY false
#endif

#ifndef RDMA_HAVE_RESTRACK_BEGIN_DEL
void rdma_compat_drain_qp(struct ib_qp *qp);
void rdma_compat_restore_qp(struct ib_qp *qp);
#else
static inline void rdma_compat_drain_qp(struct ib_qp *qp)
{
}

static inline void rdma_compat_restore_qp(struct ib_qp *qp)
{
}
#endif

static inline bool rdma_compat_has_raw_cap(const struct ib_device *dev)
{
#ifdef RDMA_HAVE_DEVICE_RAW_CAP
	return rdma_dev_has_raw_cap(dev);
#else
	return capable(CAP_NET_RAW);
#endif
}

static inline size_t rdma_compat_counter_size(const struct ib_device *dev)
{
#ifdef RDMA_HAVE_COUNTER_SIZE
	return dev->ops.size_rdma_counter ?: sizeof(struct rdma_counter);
#else
	return sizeof(struct rdma_counter);
#endif
}

static inline void rdma_compat_counter_init(struct rdma_counter *counter)
{
#ifdef RDMA_HAVE_COUNTER_INIT
	if (counter->device->ops.counter_init)
		counter->device->ops.counter_init(counter);
#endif
}

#ifdef RDMA_HAVE_BIND_WITH_PORT
#define RDMA_COMPAT_WITH_PORT(...) (__VA_ARGS__, u32 port) /* for the mock driver */

static inline int rdma_compat_bind_qp(struct rdma_counter *counter, struct ib_qp *qp, u32 port)
{
	return qp->device->ops.counter_bind_qp(counter, qp, port);
}

static inline int rdma_compat_unbind_qp(struct ib_qp *qp, u32 port)
{
	return qp->device->ops.counter_unbind_qp(qp, port);
}
#else
#define RDMA_COMPAT_WITH_PORT(...) (__VA_ARGS__)

static inline int rdma_compat_bind_qp(struct rdma_counter *counter, struct ib_qp *qp, u32 port)
{
	return qp->device->ops.counter_bind_qp(counter, qp);
}

static inline int rdma_compat_unbind_qp(struct ib_qp *qp, u32 port)
{
	return qp->device->ops.counter_unbind_qp(qp);
}
#endif

/* mlx5 */

/* A rule takes a flow counter's id, or a struct mlx5_fc of its own that wraps one. */
#ifdef RDMA_HAVE_MLX5_COUNTER_DESTINATION
#define RDMA_COMPAT_MLX5_WRAP_COUNTER mlx5_fc_local_create
#define RDMA_COMPAT_MLX5_FREE_WRAPPER mlx5_fc_local_destroy
#define RDMA_COMPAT_MLX5_COUNT_IN(wrapper, id) .counter = ((void)(id), (wrapper))
#else
#define RDMA_COMPAT_MLX5_WRAP_COUNTER(...) NULL
#define RDMA_COMPAT_MLX5_FREE_WRAPPER(...) ((void)0)
#define RDMA_COMPAT_MLX5_COUNT_IN(wrapper, id) .counter_id = ((void)(wrapper), (id))
#endif

#ifdef RDMA_HAVE_MLX5_COUNTER_REFERENCES
#define RDMA_COMPAT_MLX5_RULE_FREES_WRAPPER true
#else
#define RDMA_COMPAT_MLX5_RULE_FREES_WRAPPER false
#endif

#ifdef RDMA_HAVE_MLX5_ACCELERATION_CAP
#define RDMA_COMPAT_MLX5_ALWAYS_ACCEL false
#else
#define RDMA_COMPAT_MLX5_ALWAYS_ACCEL true
#endif

#ifdef RDMA_HAVE_MLX5_FORCED_CLASS
/* If a rule changes it just now, either answer is right. */
#define RDMA_COMPAT_MLX5_TRAFFIC_CLASS(qp, ...) data_race((qp)->tclass)
#else
#define RDMA_COMPAT_MLX5_TRAFFIC_CLASS(qp, requested) ((void)(qp), (requested))
#endif

#ifdef RDMA_HAVE_MLX5_RNR_EXCEEDED
#define RDMA_COMPAT_MLX5_IF_RNR_EXCEEDED(...) __VA_ARGS__
#else
#define RDMA_COMPAT_MLX5_IF_RNR_EXCEEDED(...) {} /* ends the list early */
#endif

/* True also where that cannot be known. */
#ifdef RDMA_HAVE_MLX5_TABLE_FORWARDING
#define RDMA_COMPAT_MLX5_MAY_FORWARD_RDMA_TX(mdev) ({					\
	struct mlx5_core_dev *__mdev = (mdev);						\
											\
	!MLX5_CAP_GEN(__mdev, hca_cap_2) ||						\
	(MLX5_CAP_GEN_2(__mdev, flow_table_type_2_type) & MLX5_FT_NIC_TX_RDMA_2_NIC_TX);	\
})
#else
#define RDMA_COMPAT_MLX5_MAY_FORWARD_RDMA_TX(...) true
#endif

#ifdef RDMA_HAVE_MLX5_ERROR_SYNDROME
#define RDMA_COMPAT_MLX5_ASK_FOR_SYNDROME(mdev, in) do {				\
	struct mlx5_core_dev *__mdev = (mdev);						\
											\
	MLX5_SET(query_qp_in, in, qpc_ext, MLX5_CAP_GEN(__mdev, qpc_extension) &&	\
		 MLX5_CAP_GEN(__mdev, qp_error_syndrome));				\
} while (0)
#define RDMA_COMPAT_MLX5_SYNDROME(in, out)						\
	(MLX5_GET(query_qp_in, in, qpc_ext) ?						\
	 MLX5_GET(qpc_extension_and_pas_list_in,					\
		  MLX5_ADDR_OF(query_qp_out, out, qp_pas_or_qpc_ext_and_pas),		\
		  qpc_data_extension.error_syndrome.syndrome) : 0)
#else
#define RDMA_COMPAT_MLX5_ASK_FOR_SYNDROME(...) ((void)0)
#define RDMA_COMPAT_MLX5_SYNDROME(...) 0
#endif

#ifdef RDMA_HAVE_MLX5_VPORT_COUNTERS
#define RDMA_COMPAT_MLX5_VPORT_CAP MLX5_CAP_GEN
#define RDMA_COMPAT_MLX5_VPORT_SET MLX5_SET
#else
#define RDMA_COMPAT_MLX5_VPORT_CAP(...) false
#define RDMA_COMPAT_MLX5_VPORT_SET(...) ((void)0)
#endif

#endif /* _RDMA_COUNTER_COMPAT_H_ */
