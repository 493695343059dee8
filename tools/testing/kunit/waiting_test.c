// SPDX-License-Identifier: GPL-2.0
/* Who goes on while one operation of the provider stalls. */
#include <linux/delay.h>

#include "fixture.h"

/* Long enough for anything that is not blocked, and then for one that is. */
#define SURELY_DONE (30 * HZ)
#define SURELY_BLOCKED (HZ / 2)

struct errand {
	struct work_struct work;
	struct completion done;
	struct mock_device *mock;
	struct ib_qp *qp;
	int (*task)(struct errand *errand);
	int result;
};

static int move_to_init(struct errand *errand)
{
	return mock_init_qp(errand->qp, 1);
}

static int read_port(struct errand *errand)
{
	return port_total(port_of(errand->mock, 1), MOCK_WIDE);
}

static int bind_on_port_2(struct errand *errand)
{
	u32 id;

	return rdma_counter_bind_new(port_of(errand->mock, 2), errand->qp->qp_num, &id, NULL);
}

static void run_errand(struct work_struct *work)
{
	struct errand *errand = container_of(work, struct errand, work);

	errand->result = errand->task(errand);
	complete_all(&errand->done);
}

static void end_errand(struct kunit_resource *resource)
{
	struct errand *errand = resource->data;

	complete_all(&errand->mock->go_on);
	flush_work(&errand->work);
}

static struct errand *start(struct kunit *test, struct mock_device *mock,
			    int (*task)(struct errand *errand), struct ib_qp *qp)
{
	struct errand *errand = kunit_kzalloc(test, sizeof(*errand), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, errand);
	errand->mock = mock;
	errand->qp = qp;
	errand->task = task;
	init_completion(&errand->done);
	INIT_WORK(&errand->work, run_errand);
	undo_at_end(test, end_errand, errand);
	queue_work(rdma_compat_wq, &errand->work);
	return errand;
}

static bool all_have_stalled(struct mock_device *mock, enum mock_op op)
{
	int tries = 3000;

	while (atomic_read(&mock->stall[op]) && --tries)
		msleep(20);
	return tries;
}

static struct errand *start_stalled(struct kunit *test, struct mock_device *mock,
				    int (*task)(struct errand *errand), struct ib_qp *qp,
				    enum mock_op op)
{
	struct errand *errand;

	atomic_set(&mock->stall[op], 1);
	errand = start(test, mock, task, qp);
	KUNIT_ASSERT_TRUE(test, all_have_stalled(mock, op));
	return errand;
}

static bool ends(struct errand *errand)
{
	return wait_for_completion_timeout(&errand->done, SURELY_DONE);
}

static bool is_blocked(struct errand *errand)
{
	return !wait_for_completion_timeout(&errand->done, SURELY_BLOCKED);
}

static struct mock_device *by_type(struct kunit *test, bool concurrent)
{
	struct mock_config config = { .concurrent = concurrent, .narrow_bits = 64 };
	struct mock_device *mock = add_device(test, config);

	KUNIT_ASSERT_EQ(test, rdma_counter_set_auto(port_of(mock, 1), BY_TYPE, false, NULL), 0);
	return mock;
}

static struct ib_qp *new_qp(struct kunit *test, struct mock_device *mock, enum ib_qp_type type)
{
	return add_qp(test, mock, type, true, 0);
}

static void only_its_own_key_waits_for_an_allocation(struct kunit *test)
{
	struct mock_device *mock = by_type(test, true);
	struct ib_qp *first = new_qp(test, mock, IB_QPT_RC);
	struct ib_qp *second = new_qp(test, mock, IB_QPT_RC);
	struct ib_qp *other = new_qp(test, mock, IB_QPT_UD);
	struct errand *opener = start_stalled(test, mock, move_to_init, first, MOCK_ALLOC);
	struct errand *follower = start(test, mock, move_to_init, second);

	KUNIT_ASSERT_TRUE(test, ends(start(test, mock, move_to_init, other)));
	KUNIT_ASSERT_TRUE(test, ends(start(test, mock, read_port, NULL)));
	KUNIT_EXPECT_TRUE(test, is_blocked(follower));

	complete_all(&mock->go_on);
	KUNIT_ASSERT_TRUE(test, ends(opener) && ends(follower));
	KUNIT_EXPECT_NE(test, counter_of(first), 0);
	KUNIT_EXPECT_EQ(test, counter_of(second), counter_of(first));
	KUNIT_EXPECT_EQ(test, mock->num_sets, 2);
}

static void follower_of_a_failed_allocation_tries_itself(struct kunit *test)
{
	struct mock_device *mock = by_type(test, true);
	struct ib_qp *first = new_qp(test, mock, IB_QPT_RC);
	struct ib_qp *second = new_qp(test, mock, IB_QPT_RC);
	struct errand *opener = start_stalled(test, mock, move_to_init, first, MOCK_ALLOC);
	struct errand *follower = start(test, mock, move_to_init, second);

	KUNIT_EXPECT_TRUE(test, is_blocked(follower));
	mock->fail_in[MOCK_ALLOC] = 1;
	complete_all(&mock->go_on);
	KUNIT_ASSERT_TRUE(test, ends(opener) && ends(follower));
	KUNIT_EXPECT_EQ(test, counter_of(first), 0);
	KUNIT_EXPECT_NE(test, counter_of(second), 0);
	KUNIT_EXPECT_EQ(test, misses_of(port_of(mock, 1)), 1);
}

static void counter_stays_for_a_bind_under_way(struct kunit *test)
{
	struct mock_device *mock = by_type(test, true);
	struct ib_qp *leaves = add_qp(test, mock, IB_QPT_RC, true, 1);
	struct ib_qp *joins = new_qp(test, mock, IB_QPT_RC);
	struct errand *joiner = start_stalled(test, mock, move_to_init, joins, MOCK_BIND);
	u32 id = counter_of(leaves);

	destroy_qp(test, leaves);
	complete_all(&mock->go_on);
	KUNIT_ASSERT_TRUE(test, ends(joiner));
	KUNIT_EXPECT_EQ(test, counter_of(joins), id);
	KUNIT_EXPECT_EQ(test, atomic_read(&mock->calls[MOCK_FREE]), 0);
}

static void mode_cannot_change_under_an_allocation(struct kunit *test)
{
	struct mock_device *mock = by_type(test, true);
	struct rdma_counter_port *port = port_of(mock, 1);

	start_stalled(test, mock, move_to_init, new_qp(test, mock, IB_QPT_RC), MOCK_ALLOC);
	EXPECT_REFUSAL(test, rdma_counter_set_auto(port, BY_PID, false, &extack), -EBUSY,
		       "while counters exist");
}

static void provider_that_is_not_concurrent_gets_one_call_at_a_time(struct kunit *test)
{
	struct mock_device *mock = by_type(test, false);
	struct errand *other;

	start_stalled(test, mock, move_to_init, new_qp(test, mock, IB_QPT_RC), MOCK_BIND);
	other = start(test, mock, move_to_init, new_qp(test, mock, IB_QPT_UD));
	KUNIT_EXPECT_TRUE(test, is_blocked(other));
	KUNIT_EXPECT_EQ(test, atomic_read(&mock->calls[MOCK_ALLOC]), 1);

	complete_all(&mock->go_on);
	KUNIT_EXPECT_TRUE(test, ends(other));
}

/* With counting off, a move to INIT does not even wait for a bind of that very QP. */
static void bind_that_loses_a_race_with_a_modify_is_refused(struct kunit *test)
{
	struct mock_device *mock = add_device(test, (struct mock_config){ .ports = 2 });
	struct ib_qp *qp = new_qp(test, mock, IB_QPT_RC), *other = new_qp(test, mock, IB_QPT_RC);
	struct errand *binder = start_stalled(test, mock, bind_on_port_2, qp, MOCK_ALLOC);

	KUNIT_ASSERT_TRUE(test, ends(start(test, mock, move_to_init, qp)));
	KUNIT_ASSERT_TRUE(test, ends(start(test, mock, move_to_init, other)));

	complete_all(&mock->go_on);
	KUNIT_ASSERT_TRUE(test, ends(binder));
	KUNIT_EXPECT_EQ(test, binder->result, -EINVAL);
	KUNIT_EXPECT_EQ(test, counter_of(qp), 0);
	KUNIT_EXPECT_EQ(test, mock->num_sets, 0);
}

static void two_modifies_of_one_qp_bind_it_once(struct kunit *test)
{
	struct mock_device *mock = by_type(test, true);
	struct ib_qp *qp = new_qp(test, mock, IB_QPT_RC);
	struct errand *first = start_stalled(test, mock, move_to_init, qp, MOCK_BIND);
	struct errand *second = start(test, mock, move_to_init, qp);

	KUNIT_EXPECT_TRUE(test, is_blocked(second));
	complete_all(&mock->go_on);
	KUNIT_ASSERT_TRUE(test, ends(first) && ends(second));
	KUNIT_EXPECT_EQ(test, atomic_read(&mock->calls[MOCK_BIND]), 1);
}

static void reader_does_not_take_a_sweep_that_began_before_it(struct kunit *test)
{
	struct mock_device *mock = by_type(test, true);
	struct ib_qp *unbound = add_qp(test, mock, IB_QPT_RC, false, 1);
	struct errand *early, *late;

	add_qp(test, mock, IB_QPT_RC, true, 1);
	early = start_stalled(test, mock, read_port, NULL, MOCK_READ);
	mock_event(unbound, MOCK_WIDE, 9);
	late = start(test, mock, read_port, NULL);
	KUNIT_EXPECT_TRUE(test, is_blocked(late));

	complete_all(&mock->go_on);
	KUNIT_ASSERT_TRUE(test, ends(early) && ends(late));
	KUNIT_EXPECT_EQ(test, late->result, 9);
}

/* The poll of each port stalls, and up to Linux 6.12 a workqueue runs no more items at once. */
static void device_whose_every_query_hangs_holds_up_no_other(struct kunit *test)
{
	struct mock_device *stuck = add_device(test, (struct mock_config){ .ports = 256 });
	struct mock_device *healthy = by_type(test, true);

	atomic_set(&stuck->stall[MOCK_READ_PORT], stuck->config.ports);
	KUNIT_EXPECT_TRUE(test, all_have_stalled(stuck, MOCK_READ_PORT));
	KUNIT_EXPECT_TRUE(test, ends(start(test, healthy, read_port, NULL)));
	complete_all(&stuck->go_on);
}

static struct kunit_case waiting_cases[] = {
	KUNIT_CASE(only_its_own_key_waits_for_an_allocation),
	KUNIT_CASE(follower_of_a_failed_allocation_tries_itself),
	KUNIT_CASE(counter_stays_for_a_bind_under_way),
	KUNIT_CASE(mode_cannot_change_under_an_allocation),
	KUNIT_CASE(provider_that_is_not_concurrent_gets_one_call_at_a_time),
	KUNIT_CASE(bind_that_loses_a_race_with_a_modify_is_refused),
	KUNIT_CASE(two_modifies_of_one_qp_bind_it_once),
	KUNIT_CASE(reader_does_not_take_a_sweep_that_began_before_it),
	KUNIT_CASE_SLOW(device_whose_every_query_hangs_holds_up_no_other),
	{}
};

static struct kunit_suite waiting_suite = {
	.name = "waiting",
	.test_cases = waiting_cases,
};

kunit_test_suite(waiting_suite);
