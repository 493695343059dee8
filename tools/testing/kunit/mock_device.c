// SPDX-License-Identifier: GPL-2.0
#include <linux/module.h>
#include <rdma/uverbs_ioctl.h>

#include "../../../drivers/infiniband/core/core_priv.h"
#include "mock.h"

static bool standing;
module_param(standing, bool, 0);
MODULE_PARM_DESC(standing,
		 "Keep a device for netlink tests: two ports, QPs 2 and 3 on port 1, 4 and 5 on port 2");

static struct mock_device *standing_device;
static struct ib_qp *standing_qps[4];

int mock_call(struct mock_device *mock, enum mock_op op)
{
	atomic_inc(&mock->calls[op]);
	if (atomic_dec_if_positive(&mock->stall[op]) >= 0)
		wait_for_completion(&mock->go_on);
	return mock->fail_in[op] && !--mock->fail_in[op] ? MOCK_ERROR : 0;
}

static int mock_query_device(struct ib_device *dev, struct ib_device_attr *attr,
			     struct ib_udata *udata)
{
	return 0;
}

static int mock_query_port(struct ib_device *dev, u32 port,
			   struct ib_port_attr *attr)
{
	return 0;
}

static int mock_port_immutable(struct ib_device *dev, u32 port,
			       struct ib_port_immutable *immutable)
{
	return 0;
}

static int mock_create(struct ib_qp *qp, struct ib_qp_init_attr *attr,
		       struct ib_udata *udata)
{
	qp->qp_num = ++to_mock(qp->device)->last_qpn;
	return 0;
}

static int mock_modify(struct ib_qp *qp, struct ib_qp_attr *attr, int mask,
		       struct ib_udata *udata)
{
	int ret = mock_call(to_mock(qp->device), MOCK_MODIFY_QP);

	if (to_mock_qp(qp)->set)
		to_mock(qp->device)->set_port_at_modify = to_mock_qp(qp)->set->port;
	if (!ret && to_mock_qp(qp)->held)
		mock_point_context(qp, NULL);
	return ret;
}

static int mock_destroy(struct ib_qp *qp, struct ib_udata *udata)
{
	struct mock_device *mock = to_mock(qp->device);
	int ret = mock_call(mock, MOCK_DESTROY_QP);

	mock->bound_at_destroy = to_mock_qp(qp)->set;
	if (mock->during_destroy)
		mock->during_destroy(qp);
	if (!ret)
		mock_point_context(qp, NULL);
	return ret;
}

static const struct ib_device_ops mock_ops = {
	.owner = THIS_MODULE,
	.query_device = mock_query_device,
	.query_port = mock_query_port,
	.get_port_immutable = mock_port_immutable,
	.create_qp = mock_create,
	.modify_qp = mock_modify,
	.destroy_qp = mock_destroy,
	INIT_RDMA_OBJ_SIZE(ib_qp, mock_qp, ibqp),
};

static void mock_free(struct mock_device *mock)
{
	kfree(mock->ports);
	ib_dealloc_device(&mock->ibdev);
}

struct mock_device *mock_add(const struct mock_config *config)
{
	struct mock_device *mock = ib_alloc_device(mock_device, ibdev);
	int ret = -ENOMEM;

	if (!mock)
		return ERR_PTR(ret);

	mock->config = *config;
	mock->pd.device = &mock->ibdev;
	mock->last_qpn = 1;
	mock->fail_in[MOCK_DESCRIBE] = config->fail_describe ? 2 : 0;
	INIT_LIST_HEAD(&mock->sets);
	init_completion(&mock->go_on);
	mock->ibdev.node_type = RDMA_NODE_IB_CA;
	mock->ibdev.phys_port_cnt = config->ports ?: 1;
	ib_set_device_ops(&mock->ibdev, &mock_ops);

	mock->ports = kcalloc(mock->ibdev.phys_port_cnt + 1,
			      sizeof(*mock->ports), GFP_KERNEL);
	if (mock->ports)
		ret = mock_provide(mock) ?:
		      ib_register_device(&mock->ibdev, "mock%d", NULL);
	if (!ret)
		return mock;

	mock_free(mock);
	return ERR_PTR(ret);
}
EXPORT_SYMBOL_GPL(mock_add);

void mock_remove(struct mock_device *mock)
{
	ib_unregister_device(&mock->ibdev);
	WARN(mock->num_sets, "%u sets were never freed\n", mock->num_sets);
	mock_free(mock);
}
EXPORT_SYMBOL_GPL(mock_remove);

/* A user QP belongs to the calling task. */
struct ib_qp *mock_create_qp(struct mock_device *mock, enum ib_qp_type type,
			     bool user)
{
	struct ib_qp_init_attr attr = { .qp_type = type };
	struct uverbs_attr_bundle bundle = {};

	if (!user)
		return ib_create_qp(&mock->pd, &attr);

	/* Older kernels take only the bundle's first member. */
	return ib_create_qp_user(&mock->ibdev, NULL, &attr, (void *)&bundle, NULL, NULL);
}
EXPORT_SYMBOL_GPL(mock_create_qp);

int mock_init_qp(struct ib_qp *qp, u32 port)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_INIT, .port_num = port };

	return ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PORT);
}
EXPORT_SYMBOL_GPL(mock_init_qp);

static void mock_exit(void)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(standing_qps); i++)
		if (!IS_ERR_OR_NULL(standing_qps[i]))
			ib_destroy_qp(standing_qps[i]);
	if (standing_device)
		mock_remove(standing_device);
}

static int __init mock_init(void)
{
	struct mock_config config = { .ports = 2 };
	unsigned int i;
	int ret = 0;

	if (!standing)
		return 0;

	standing_device = mock_add(&config);
	if (IS_ERR(standing_device))
		return PTR_ERR(standing_device);

	for (i = 0; i < ARRAY_SIZE(standing_qps) && !ret; i++) {
		standing_qps[i] = mock_create_qp(standing_device,
						 i == 3 ? IB_QPT_RAW_PACKET : IB_QPT_RC,
						 false);
		ret = PTR_ERR_OR_ZERO(standing_qps[i]) ?:
		      mock_init_qp(standing_qps[i], 1 + i / 2);
	}
	if (ret)
		mock_exit();
	return ret;
}

module_init(mock_init);
module_exit(mock_exit);
MODULE_DESCRIPTION("Mock RDMA device for testing the counters core");
MODULE_LICENSE("GPL");
