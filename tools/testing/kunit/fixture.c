// SPDX-License-Identifier: GPL-2.0
#include <linux/kthread.h>
#include <linux/module.h>

#include "fixture.h"

KUNIT_DEFINE_ACTION_WRAPPER(remove_device, mock_remove, struct mock_device *);
KUNIT_DEFINE_ACTION_WRAPPER(stop_process, kthread_stop, struct task_struct *);

static void remove_qp(void *data)
{
	struct ib_qp *qp = data;

	to_mock(qp->device)->fail_in[MOCK_DESTROY_QP] = 0;
	ib_destroy_qp(qp);
}

struct mock_device *add_device(struct kunit *test, struct mock_config config)
{
	struct mock_device *mock = mock_add(&config);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, mock);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, remove_device, mock), 0);
	return mock;
}

/* With port 0 the QP stays in RESET. */
struct ib_qp *add_qp(struct kunit *test, struct mock_device *mock,
		     enum ib_qp_type type, bool user, u32 port)
{
	struct ib_qp *qp = mock_create_qp(mock, type, user);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, qp);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, remove_qp, qp), 0);
	if (port)
		KUNIT_ASSERT_EQ(test, mock_init_qp(qp, port), 0);
	return qp;
}

int destroy_qp(struct kunit *test, struct ib_qp *qp)
{
	int ret = ib_destroy_qp(qp);

	if (!ret)
		kunit_remove_action(test, remove_qp, qp);
	return ret;
}

static int never_runs(void *data)
{
	return 0;
}

struct task_struct *add_process(struct kunit *test)
{
	struct task_struct *task = kthread_create(never_runs, NULL, "qp-owner");

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, task);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, stop_process, task), 0);
	return task;
}

void give_qp_to(struct ib_qp *qp, struct task_struct *task)
{
	put_task_struct(qp->res.task);
	qp->res.task = get_task_struct(task);
}

struct rdma_counter_port *port_of(struct mock_device *mock, u32 port)
{
	return rdma_counter_find_port(&mock->ibdev, port);
}

enum rdma_nl_counter_mode mode_of(struct rdma_counter_port *port)
{
	struct rdma_counter_config config;

	return rdma_counter_get_mode(port, &config);
}

/* Return: 0 for an unbound QP. */
u32 counter_of(struct ib_qp *qp)
{
	return qp->counter ? to_core_counter(qp->counter)->id : 0;
}

u32 bind_new(struct kunit *test, struct rdma_counter_port *port, struct ib_qp *qp)
{
	u32 id;

	KUNIT_ASSERT_EQ(test, rdma_counter_bind_new(port, qp->qp_num, &id, NULL), 0);
	return id;
}

int choose_optional(struct rdma_counter_port *port, unsigned long fields,
		    struct netlink_ext_ack *extack)
{
	guard(mutex)(&port->switch_lock);
	return rdma_counter_set_optional(port, &fields, extack);
}

u64 port_total(struct rdma_counter_port *port, enum mock_field field)
{
	guard(mutex)(&port->snapshot_lock);
	return rdma_counter_snapshot(port, 0)[field];
}

u64 counter_total(struct ib_qp *qp, enum mock_field field)
{
	struct rdma_core_counter *counter = to_core_counter(qp->counter);

	guard(mutex)(&counter->set.lock);
	rdma_counter_refresh(counter);
	return counter->set.total[field];
}

void expect_reason(struct kunit *test, struct netlink_ext_ack *extack,
		   const char *text)
{
	KUNIT_EXPECT_TRUE_MSG(test, extack->_msg && strstr(extack->_msg, text),
			      "wanted \"%s\" in \"%s\"", text, extack->_msg ?: "");
}

MODULE_DESCRIPTION("KUnit tests of the RDMA counters core");
/* MODULE_IMPORT_NS() takes a name on some kernels and a string on others. */
MODULE_INFO(import_ns, "EXPORTED_FOR_KUNIT_TESTING");
MODULE_LICENSE("GPL");
