// SPDX-License-Identifier: GPL-2.0
/* Widening, history, freshness and optional fields. */
#include <linux/delay.h>

#include "fixture.h"

#define OPT_A BIT(MOCK_OPTIONAL_A)
#define OPT_B BIT(MOCK_OPTIONAL_B)

struct rig {
	struct mock_device *mock;
	struct rdma_counter_port *port;
	struct ib_qp *bound;
	struct ib_qp *unbound;
};

static struct rig make_rig(struct kunit *test, struct mock_config config)
{
	struct rig rig = { .mock = add_device(test, config) };

	rig.port = port_of(rig.mock, 1);
	rig.bound = add_qp(test, rig.mock, IB_QPT_RC, true, 1);
	rig.unbound = add_qp(test, rig.mock, IB_QPT_RC, true, 1);
	bind_new(test, rig.port, rig.bound);
	return rig;
}

static struct rig plain_rig(struct kunit *test)
{
	return make_rig(test, (struct mock_config){});
}

static void narrow_fields_are_widened(struct kunit *test)
{
	struct rig rig = plain_rig(test);

	mock_event(rig.bound, MOCK_NARROW, 4294967290);
	mock_event(rig.unbound, MOCK_NARROW, 4294967295);
	KUNIT_EXPECT_EQ(test, port_total(rig.port, MOCK_NARROW), 8589934585);
	mock_event(rig.bound, MOCK_NARROW, 10);
	mock_event(rig.unbound, MOCK_NARROW, 1);
	KUNIT_EXPECT_EQ(test, counter_total(rig.bound, MOCK_NARROW), 4294967300);
	KUNIT_EXPECT_EQ(test, port_total(rig.port, MOCK_NARROW), 8589934596);
}

static void fall_that_no_wrap_explains_is_a_restart(struct kunit *test)
{
	struct rig rig = plain_rig(test);

	mock_event(rig.bound, MOCK_NARROW, 1000);
	KUNIT_EXPECT_EQ(test, counter_total(rig.bound, MOCK_NARROW), 1000);
	mock_event(rig.bound, MOCK_NARROW, -1000 + 3);
	KUNIT_EXPECT_EQ(test, counter_total(rig.bound, MOCK_NARROW), 1003);
}

static void prefetched_read_follows_a_prefetch(struct kunit *test)
{
	struct rig rig = make_rig(test, (struct mock_config){ .narrow_bits = 64 });
	atomic_t *calls = rig.mock->calls;

	counter_total(rig.bound, MOCK_WIDE);
	KUNIT_EXPECT_TRUE(test, rdma_counter_set_is_free_of_errors(rig.bound->counter));
	KUNIT_EXPECT_EQ(test, atomic_read(&calls[MOCK_READ_PREFETCHED]), 0);
	port_total(rig.port, MOCK_WIDE);
	KUNIT_EXPECT_EQ(test, atomic_read(&calls[MOCK_PREFETCH]), 1);
	KUNIT_EXPECT_EQ(test, atomic_read(&calls[MOCK_READ_PREFETCHED]), 1);
}

static void wait_for_two_reads(struct kunit *test, struct mock_device *mock)
{
	int target = atomic_read(&mock->calls[MOCK_READ]) + 2, tries = 3000;

	while (atomic_read(&mock->calls[MOCK_READ]) < target && --tries)
		msleep(20);
	KUNIT_ASSERT_GT(test, tries, 0);
}

static void wraps_are_seen_with_no_reader(struct kunit *test)
{
	struct rig rig = make_rig(test, (struct mock_config){ .narrow_bits = 24 });
	int i;

	for (i = 0; i < 4; i++) {
		mock_event(rig.bound, MOCK_NARROW, 10000000);
		wait_for_two_reads(test, rig.mock);
	}
	KUNIT_EXPECT_EQ(test, counter_total(rig.bound, MOCK_NARROW), 40000000);
}

/* Return: the jiffies until the port's worker runs unasked, or 0 for never. */
static unsigned long next_poll_of(struct rdma_counter_hw_port *hw)
{
	struct delayed_work *work = &hw->worker.work;

	flush_delayed_work(work);
	return delayed_work_pending(work) ? work->timer.expires - jiffies : 0;
}

static void only_narrow_fields_are_polled(struct kunit *test)
{
	struct rig wide = make_rig(test, (struct mock_config){ .narrow_bits = 64 });
	struct rig narrow = plain_rig(test);

	KUNIT_EXPECT_EQ(test, next_poll_of(wide.port->hw), 0);
	/* 2^32 events at 200 million a second */
	KUNIT_EXPECT_GT(test, next_poll_of(narrow.port->hw), 0);
	KUNIT_EXPECT_LT(test, jiffies_to_msecs(next_poll_of(narrow.port->hw)), 21474);
}

static void wide_field_that_falls_starts_anew(struct kunit *test)
{
	struct rig rig = plain_rig(test);

	mock_event(rig.bound, MOCK_PORT_WIDE, 100);
	KUNIT_EXPECT_EQ(test, port_total(rig.port, MOCK_PORT_WIDE), 100);
	mock_event(rig.bound, MOCK_PORT_WIDE, -60);
	KUNIT_EXPECT_EQ(test, port_total(rig.port, MOCK_PORT_WIDE), 100);
	mock_event(rig.bound, MOCK_PORT_WIDE, 5);
	KUNIT_EXPECT_EQ(test, port_total(rig.port, MOCK_PORT_WIDE), 105);
	KUNIT_EXPECT_EQ(test, counter_total(rig.bound, MOCK_PORT_WIDE), 0);
}

static void history_has_the_final_read(struct kunit *test)
{
	struct rig rig = plain_rig(test);

	mock_event(rig.bound, MOCK_WIDE, 5);
	mock_event(rig.unbound, MOCK_WIDE, 30);
	KUNIT_EXPECT_EQ(test, destroy_qp(test, rig.bound), 0);
	KUNIT_EXPECT_TRUE(test, rig.mock->bound_at_destroy);
	KUNIT_EXPECT_EQ(test, rig.mock->num_sets, 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&rig.mock->calls[MOCK_READ]), 1);
	KUNIT_EXPECT_EQ(test, port_total(rig.port, MOCK_WIDE), 35);
}

static void failed_destroy_keeps_the_binding(struct kunit *test)
{
	struct rig rig = plain_rig(test);

	rig.mock->fail_in[MOCK_DESTROY_QP] = 1;
	KUNIT_EXPECT_EQ(test, destroy_qp(test, rig.bound), MOCK_ERROR);
	KUNIT_ASSERT_NE(test, counter_of(rig.bound), 0);
	mock_event(rig.bound, MOCK_WIDE, 2);
	KUNIT_EXPECT_EQ(test, counter_total(rig.bound, MOCK_WIDE), 2);
}

static int bind_result;

static void try_to_bind(struct ib_qp *qp)
{
	u32 id;

	bind_result = rdma_counter_bind_new(rdma_counter_find_port(qp->device, 1), qp->qp_num,
					    &id, NULL);
}

static void qp_cannot_be_bound_while_it_is_destroyed(struct kunit *test)
{
	struct rig rig = plain_rig(test);

	rig.mock->during_destroy = try_to_bind;
	rig.mock->fail_in[MOCK_DESTROY_QP] = 1;
	KUNIT_EXPECT_EQ(test, destroy_qp(test, rig.unbound), MOCK_ERROR);
	rig.mock->during_destroy = NULL;
	KUNIT_EXPECT_EQ(test, bind_result, -ENOENT);

	try_to_bind(rig.unbound);
	KUNIT_EXPECT_EQ(test, bind_result, 0);
}

static void failed_query_leaves_the_totals(struct kunit *test)
{
	struct rig rig = plain_rig(test);

	mock_event(rig.bound, MOCK_WIDE, 1);
	mock_event(rig.unbound, MOCK_WIDE, 10);
	KUNIT_EXPECT_EQ(test, port_total(rig.port, MOCK_WIDE), 11);

	mock_event(rig.bound, MOCK_WIDE, 100);
	mock_event(rig.unbound, MOCK_WIDE, 1000);
	rig.mock->fail_in[MOCK_READ] = 1;
	rig.mock->fail_in[MOCK_READ_PORT] = 1;
	KUNIT_EXPECT_EQ(test, port_total(rig.port, MOCK_WIDE), 11);
	KUNIT_EXPECT_EQ(test, port_total(rig.port, MOCK_WIDE), 1111);

	rig.mock->fail_in[MOCK_READ] = 1;
	destroy_qp(test, rig.bound);
	KUNIT_EXPECT_EQ(test, port_total(rig.port, MOCK_WIDE), 1111);
	KUNIT_EXPECT_EQ(test, rig.mock->num_sets, 0);
}

static void held_set_outlives_its_counter(struct kunit *test)
{
	struct rig rig = make_rig(test, (struct mock_config){ .late_unbind = true });
	u32 id = counter_of(rig.bound);

	KUNIT_ASSERT_EQ(test, rdma_counter_unbind(rig.port, rig.bound->qp_num, id, NULL), 0);
	KUNIT_EXPECT_EQ(test, mode_of(rig.port), RDMA_COUNTER_MODE_NONE);
	KUNIT_EXPECT_EQ(test, rdma_counter_bind(rig.port, rig.unbound->qp_num, id, NULL), -ENOENT);
	KUNIT_EXPECT_EQ(test, rig.mock->num_sets, 1);

	mock_event(rig.bound, MOCK_WIDE, 4);
	KUNIT_EXPECT_EQ(test, port_total(rig.port, MOCK_WIDE), 4);
	mock_event(rig.bound, MOCK_WIDE, 5);
	KUNIT_ASSERT_EQ(test, mock_init_qp(rig.bound, 1), 0);
	KUNIT_EXPECT_EQ(test, rig.mock->num_sets, 0);
	KUNIT_EXPECT_EQ(test, port_total(rig.port, MOCK_WIDE), 9);
}

static void port_read_queries_each_set_once(struct kunit *test)
{
	struct rig rig = make_rig(test, (struct mock_config){ .narrow_bits = 64, .ports = 2 });
	atomic_t *calls = rig.mock->calls;
	u64 value;
	int i;

	for (i = 1; i < 512; i++)
		bind_new(test, rig.port, add_qp(test, rig.mock, IB_QPT_RC, true, 1));
	bind_new(test, port_of(rig.mock, 2), add_qp(test, rig.mock, IB_QPT_RC, true, 2));

	rdma_counter_set_lifespan(rig.port->hw, 3600 * HZ);
	for (i = 0; i < MOCK_FIELDS; i++)
		rdma_counter_read_recent_totals(&rig.mock->ibdev, 1, i, 1, &value);
	KUNIT_EXPECT_EQ(test, atomic_read(&calls[MOCK_READ]), 512);
	KUNIT_EXPECT_EQ(test, atomic_read(&calls[MOCK_READ_PORT]), 1);

	port_total(rig.port, MOCK_WIDE);
	KUNIT_EXPECT_EQ(test, atomic_read(&calls[MOCK_READ]), 1024);
}

static void optional_totals_survive_switching(struct kunit *test)
{
	struct rig rig = plain_rig(test);

	KUNIT_EXPECT_FALSE(test, test_bit(MOCK_OPTIONAL_A, rig.port->hw->enabled));
	KUNIT_ASSERT_EQ(test, choose_optional(rig.port, OPT_A, NULL), 0);
	mock_event(rig.bound, MOCK_OPTIONAL_A, 50);
	mock_event(rig.unbound, MOCK_OPTIONAL_A, 600);

	KUNIT_ASSERT_EQ(test, choose_optional(rig.port, OPT_B, NULL), 0);
	mock_event(rig.bound, MOCK_OPTIONAL_A, 7000);
	KUNIT_ASSERT_EQ(test, choose_optional(rig.port, OPT_A, NULL), 0);
	mock_event(rig.bound, MOCK_OPTIONAL_A, 1);
	mock_event(rig.unbound, MOCK_OPTIONAL_A, 2);

	KUNIT_EXPECT_EQ(test, counter_total(rig.bound, MOCK_OPTIONAL_A), 51);
	KUNIT_EXPECT_EQ(test, port_total(rig.port, MOCK_OPTIONAL_A), 653);
}

static void refused_switch_is_rolled_back(struct kunit *test)
{
	struct rig rig = plain_rig(test);
	const bool *on = rig.mock->ports[1].enabled;

	rig.mock->fail_in[MOCK_SET_OPTIONAL] = 2;
	EXPECT_REFUSAL(test, choose_optional(rig.port, OPT_A | OPT_B, &extack),
		       MOCK_ERROR, "optional_b on");
	KUNIT_EXPECT_FALSE(test, on[MOCK_OPTIONAL_A] || on[MOCK_OPTIONAL_B]);

	KUNIT_ASSERT_EQ(test, choose_optional(rig.port, OPT_A, NULL), 0);
	rig.mock->fail_in[MOCK_SET_OPTIONAL] = 2;
	EXPECT_REFUSAL(test, choose_optional(rig.port, OPT_B, &extack),
		       MOCK_ERROR, "optional_a off");
	KUNIT_EXPECT_TRUE(test, on[MOCK_OPTIONAL_A] && !on[MOCK_OPTIONAL_B]);
}

static void auto_counters_take_optional_fields_on_request(struct kunit *test)
{
	struct mock_device *mock = add_device(test, (struct mock_config){ .ports = 2 });
	struct rdma_counter_port *port;
	struct ib_qp *qp;
	u32 num;

	for (num = 1; num <= 2; num++) {
		port = port_of(mock, num);
		KUNIT_ASSERT_EQ(test, rdma_counter_set_auto(port, BY_TYPE, num == 2, NULL), 0);
		qp = add_qp(test, mock, IB_QPT_RC, true, num);
		KUNIT_ASSERT_EQ(test, choose_optional(port, OPT_A, NULL), 0);

		mock_event(qp, MOCK_OPTIONAL_A, 8);
		KUNIT_EXPECT_EQ(test, counter_total(qp, MOCK_OPTIONAL_A), num == 2 ? 8 : 0);
		KUNIT_EXPECT_EQ(test, port_total(port, MOCK_OPTIONAL_A), 8);
	}
}

static struct kunit_case totals_cases[] = {
	KUNIT_CASE(narrow_fields_are_widened),
	KUNIT_CASE(fall_that_no_wrap_explains_is_a_restart),
	KUNIT_CASE(prefetched_read_follows_a_prefetch),
	KUNIT_CASE(wraps_are_seen_with_no_reader),
	KUNIT_CASE(only_narrow_fields_are_polled),
	KUNIT_CASE(wide_field_that_falls_starts_anew),
	KUNIT_CASE(history_has_the_final_read),
	KUNIT_CASE(failed_destroy_keeps_the_binding),
	KUNIT_CASE(qp_cannot_be_bound_while_it_is_destroyed),
	KUNIT_CASE(failed_query_leaves_the_totals),
	KUNIT_CASE(held_set_outlives_its_counter),
	KUNIT_CASE_SLOW(port_read_queries_each_set_once),
	KUNIT_CASE(optional_totals_survive_switching),
	KUNIT_CASE(refused_switch_is_rolled_back),
	KUNIT_CASE(auto_counters_take_optional_fields_on_request),
	{}
};

static struct kunit_suite totals_suite = {
	.name = "totals",
	.test_cases = totals_cases,
};

kunit_test_suite(totals_suite);
