// SPDX-License-Identifier: GPL-2.0
/*
 * Job accounts. The table is tested with jobs that are made up; accounting as a
 * whole with this task's, which is the root cgroup.
 */
#include <linux/cgroup.h>

#include "../../../drivers/infiniband/core/counters/jobs/accounting.h"
#include "fixture.h"

#define SERIAL 7

struct shown {
	struct rdma_account_view view;
	u64 wide;
};

static int keep_view(const struct rdma_account_view *view, void *data)
{
	*(struct shown *)data = (struct shown){
		*view, rdma_counter_has_fields(view->hw) ? view->totals[MOCK_WIDE] : 0
	};
	return 0;
}

/* Return: the first account from @id on; its id is 0 if there is none. */
static struct shown first_from(struct rdma_accounts *accounts, u64 id)
{
	struct shown shown = {};

	rdma_accounts_show_next(accounts, &id, keep_view, &shown);
	return shown;
}

static u64 sum_of(struct rdma_accounts *accounts, enum rdma_counters_state state)
{
	struct shown shown;

	rdma_accounts_show_sum(accounts, state, keep_view, &shown);
	return shown.wide;
}

/* Each letter of @path's parts is that cgroup's id. */
static struct rdma_job *make_job(struct kunit *test, const char *path, bool matched)
{
	unsigned int level, depth = strlen(path) / 2;
	struct rdma_job *job = rdma_job_alloc(path, depth);

	KUNIT_ASSERT_NOT_NULL(test, job);
	job->matched = matched;
	job->managed = matched;
	job->ids[0] = 1;
	for (level = 1; level <= depth; level++)
		job->ids[level] = path[2 * level - 1];
	return job;
}

static void destroy_table(struct kunit_resource *resource)
{
	rdma_accounts_destroy(resource->data);
}

static struct rdma_accounts *make_table(struct kunit *test, u32 retention)
{
	struct mock_device *mock = add_device(test, (struct mock_config){});
	struct rdma_accounts *accounts = rdma_accounts_create(port_of(mock, 1), NULL);

	KUNIT_ASSERT_NOT_NULL(test, accounts);
	undo_at_end(test, destroy_table, accounts);
	accounts->ended.retention = retention;
	return accounts;
}

/* With a cgroup to keep, as the account of a running job has. */
static struct rdma_account *get_account(struct kunit *test, struct rdma_accounts *accounts,
					struct rdma_job *job)
{
	struct rdma_account *account;

	account = rdma_accounts_get(accounts, job, cgroup_get_from_path("/"), SERIAL);
	KUNIT_ASSERT_NOT_NULL(test, account);
	return account;
}

/* As a QP of its job does that comes and goes. */
static void put_live(struct rdma_account *account)
{
	scoped_guard(spinlock, account->accounts->lock)
		rdma_account_note_running(account);
	rdma_account_put(account);
}

static bool ends(struct rdma_account *account)
{
	guard(spinlock)(account->accounts->lock);
	return rdma_account_end(account);
}

static struct rdma_account *live_account(struct kunit *test, struct rdma_accounts *accounts,
					 struct rdma_job *job, u64 count)
{
	struct rdma_account *account = get_account(test, accounts, job);

	account->total[MOCK_WIDE] += count;
	put_live(account);
	return account;
}

static void end(struct kunit *test, struct rdma_account *account)
{
	KUNIT_ASSERT_TRUE(test, ends(account));
}

static void shallowest_match_is_the_job(struct kunit *test)
{
	struct rdma_job_patterns *patterns __free(rdma_job_patterns) = rdma_job_patterns_alloc(2);
	char deep[] = "/pods/burstable/pod1/task", other[] = "/user/session", root[] = "/";
	unsigned int outer;

	KUNIT_ASSERT_NOT_NULL(test, patterns);
	strscpy(patterns->glob[0], "/pods/*/pod*/task", sizeof(patterns->glob[0]));
	strscpy(patterns->glob[1], "/pods/*/pod*", sizeof(patterns->glob[1]));

	KUNIT_EXPECT_EQ(test, rdma_job_patterns_cut(patterns, deep, &outer), 3);
	KUNIT_EXPECT_STREQ(test, deep, "/pods/burstable/pod1");
	KUNIT_EXPECT_EQ(test, rdma_job_patterns_cut(patterns, other, &outer), 0);
	KUNIT_EXPECT_STREQ(test, other, "/user/session");
	KUNIT_EXPECT_EQ(test, rdma_job_patterns_cut(patterns, root, &outer), 0);
}

static void only_a_layouts_job_lies_around_another(struct kunit *test)
{
	static const char * const globs[] = { "/c/**/job*", "/c/**/pod*", "/c/*", "/s/job*", "/s" };
	struct rdma_job_patterns *patterns __free(rdma_job_patterns) =
		rdma_job_patterns_alloc(ARRAY_SIZE(globs));
	char inner[] = "/c/1/k/pod2/job3/task", own[] = "/c/1/task", of_service[] = "/s/job4/task";
	unsigned int i, outer;

	KUNIT_ASSERT_NOT_NULL(test, patterns);
	for (i = 0; i < ARRAY_SIZE(globs); i++)
		strscpy(patterns->glob[i], globs[i], sizeof(patterns->glob[0]));
	patterns->num_layouts = 4;

	KUNIT_EXPECT_EQ(test, rdma_job_patterns_cut(patterns, inner, &outer), 5);
	KUNIT_EXPECT_EQ(test, outer, 2);
	KUNIT_EXPECT_EQ(test, rdma_job_patterns_cut(patterns, own, &outer), 2);
	KUNIT_EXPECT_EQ(test, outer, 0);
	KUNIT_EXPECT_EQ(test, rdma_job_patterns_cut(patterns, of_service, &outer), 2);
	KUNIT_EXPECT_EQ(test, outer, 0);
}

static void reader_sees_what_is_inside_and_the_job_around_it(struct kunit *test)
{
	static const struct {
		const char *path;
		bool matched, visible;
		unsigned int levels_up;
		const char *shown;
	} cases[] = {
		{ "/a/b", false, true, 0, "/" },
		{ "/a/b/c/d", false, true, 0, "/c/d" },
		{ "/a", true, true, 1 },
		{ "/a", false, false },
		{ "/a/x", true, false },
	};
	struct rdma_job *root __free(kfree) = make_job(test, "/a/b", false);
	unsigned int i, levels_up;

	for (i = 0; i < ARRAY_SIZE(cases); i++) {
		struct rdma_job *job __free(kfree) =
			make_job(test, cases[i].path, cases[i].matched);
		const char *shown = rdma_job_path_from(job, root, &levels_up);

		KUNIT_EXPECT_EQ(test, rdma_job_is_visible(job, root), cases[i].visible);
		if (cases[i].visible)
			KUNIT_EXPECT_EQ(test, levels_up, cases[i].levels_up);
		if (cases[i].shown)
			KUNIT_EXPECT_STREQ(test, shown, cases[i].shown);
	}
}

static void account_is_listed_once_a_qp_is_bound(struct kunit *test)
{
	struct rdma_accounts *accounts = make_table(test, 900);
	struct rdma_account *first = get_account(test, accounts, make_job(test, "/a", false));

	KUNIT_EXPECT_PTR_EQ(test, get_account(test, accounts, make_job(test, "/a", false)), first);
	rdma_account_put(first);
	KUNIT_EXPECT_EQ(test, first_from(accounts, 0).view.id, 0);

	put_live(first);
	KUNIT_ASSERT_NE(test, first_from(accounts, 0).view.id, 0);
	KUNIT_EXPECT_EQ(test, first_from(accounts, 0).view.state, RDMA_COUNTERS_STATE_LIVE);
}

static bool finds(struct rdma_accounts *accounts, const char *path, u64 serial,
		  struct rdma_account *wanted)
{
	struct rdma_cgroup_lineage lineage = {};
	struct rdma_account *account;

	for (; *path; path += 2)
		lineage.matchable[lineage.count++] = path[1];
	lineage.own = lineage.matchable[lineage.count - 1];

	account = rdma_accounts_get_known(accounts, &lineage, serial);
	if (account)
		rdma_account_put(account);
	return account == wanted;
}

static void known_job_is_found_without_its_path(struct kunit *test)
{
	struct rdma_accounts *accounts = make_table(test, 900);
	struct rdma_account *plain = live_account(test, accounts, make_job(test, "/a", false), 0);
	struct rdma_account *job = live_account(test, accounts, make_job(test, "/a/j", true), 0);

	KUNIT_EXPECT_TRUE(test, finds(accounts, "/a", SERIAL, plain));
	KUNIT_EXPECT_TRUE(test, finds(accounts, "/a/j/s/t", SERIAL, job));
	KUNIT_EXPECT_TRUE(test, finds(accounts, "/a/x", SERIAL, NULL));
	KUNIT_EXPECT_TRUE(test, finds(accounts, "/a/j", SERIAL + 1, NULL));
}

static void account_ends_only_when_nothing_can_add_to_it(struct kunit *test)
{
	struct rdma_accounts *accounts = make_table(test, 900);
	struct rdma_account *account = live_account(test, accounts, make_job(test, "/a", false), 5);

	get_account(test, accounts, make_job(test, "/a", false));
	KUNIT_EXPECT_FALSE(test, ends(account));
	rdma_account_put(account);

	KUNIT_ASSERT_TRUE(test, ends(account));
	KUNIT_EXPECT_EQ(test, first_from(accounts, 0).view.state, RDMA_COUNTERS_STATE_ENDED);
	KUNIT_EXPECT_EQ(test, first_from(accounts, 0).wide, 5);

	KUNIT_EXPECT_PTR_EQ(test, live_account(test, accounts, make_job(test, "/a", false), 10),
			    account);
	KUNIT_EXPECT_EQ(test, first_from(accounts, 0).view.state, RDMA_COUNTERS_STATE_LIVE);
	KUNIT_EXPECT_EQ(test, first_from(accounts, 0).wide, 15);
}

static void expiry_spares_the_live_and_the_reviving(struct kunit *test)
{
	struct rdma_accounts *accounts = make_table(test, 900);
	struct rdma_account *reviving;

	live_account(test, accounts, make_job(test, "/a", false), 1);
	end(test, live_account(test, accounts, make_job(test, "/b", false), 20));
	end(test, live_account(test, accounts, make_job(test, "/c", false), 300));
	rdma_accounts_expire(accounts);
	KUNIT_EXPECT_EQ(test, sum_of(accounts, RDMA_COUNTERS_STATE_EXPIRED), 0);

	reviving = get_account(test, accounts, make_job(test, "/b", false));
	accounts->ended.retention = 0;
	rdma_accounts_expire(accounts);
	KUNIT_ASSERT_EQ(test, sum_of(accounts, RDMA_COUNTERS_STATE_EXPIRED), 300);

	rdma_account_put(reviving);
	rdma_accounts_expire(accounts);
	KUNIT_EXPECT_EQ(test, sum_of(accounts, RDMA_COUNTERS_STATE_EXPIRED), 320);
	KUNIT_EXPECT_EQ(test, first_from(accounts, 0).wide, 1);
}

static void oldest_ended_account_makes_room(struct kunit *test)
{
	struct rdma_accounts *accounts = make_table(test, 900);
	struct rdma_job *job;
	u64 number;

	for (number = 1; number <= RDMA_COUNTERS_MAX_ENDED_ACCOUNTS + 3; number++) {
		job = make_job(test, "/a", false);
		job->ids[1] = number;
		end(test, live_account(test, accounts, job, number));
	}
	rdma_accounts_expire(accounts);
	KUNIT_EXPECT_EQ(test, sum_of(accounts, RDMA_COUNTERS_STATE_EXPIRED), 1 + 2 + 3);
	KUNIT_EXPECT_EQ(test, first_from(accounts, 0).wide, 4);
}

static void user_with_the_most_ended_accounts_makes_room(struct kunit *test)
{
	struct rdma_accounts *accounts = make_table(test, 900);
	struct rdma_job *job;
	u64 number;

	/* The oldest is a manager's job of the busy user, and the next another user's. */
	for (number = 1; number <= RDMA_COUNTERS_MAX_ENDED_ACCOUNTS + 3; number++) {
		job = make_job(test, "/a", number == 1);
		job->ids[1] = number;
		job->payer.uid = KUIDT_INIT(number == 2 ? 1001 : 1000);
		end(test, live_account(test, accounts, job, number));
	}
	rdma_accounts_expire(accounts);
	KUNIT_EXPECT_EQ(test, sum_of(accounts, RDMA_COUNTERS_STATE_EXPIRED), 3 + 4 + 5);
}

static void pod_with_the_most_ended_accounts_makes_room(struct kunit *test)
{
	struct rdma_accounts *accounts = make_table(test, 900);
	struct rdma_job *job;
	u64 number;

	/* All are root's. The oldest is in no pod, and the next in a quiet one. */
	for (number = 1; number <= RDMA_COUNTERS_MAX_ENDED_ACCOUNTS + 3; number++) {
		job = make_job(test, "/a", false);
		job->ids[1] = number;
		job->payer.cgroup_id = min_t(u64, number - 1, 2);
		rdma_job_note_maker(job, (struct rdma_job_user){ .is_root = true });
		end(test, live_account(test, accounts, job, number));
	}
	rdma_accounts_expire(accounts);
	KUNIT_EXPECT_EQ(test, sum_of(accounts, RDMA_COUNTERS_STATE_EXPIRED), 3 + 4 + 5);
}

static void ignore_end(const struct rdma_account_view *view)
{
}

static int enable(struct rdma_counter_port *port, struct rdma_counter_moves *moves,
		  struct netlink_ext_ack *extack)
{
	struct rdma_job_patterns *patterns __free(rdma_job_patterns) = rdma_job_patterns_alloc(0);
	struct rdma_accounting_settings settings = { patterns, 900, RDMA_SHARE_DEFAULT };

	*moves = (struct rdma_counter_moves){};
	return patterns ? rdma_accounting_enable(port, &settings, ignore_end, moves, extack) :
			  -ENOMEM;
}

static void job_and_unattributed_add_up_to_the_port(struct kunit *test)
{
	struct mock_device *mock = add_device(test, (struct mock_config){});
	struct ib_qp *kernel = add_qp(test, mock, IB_QPT_RC, false, 1);
	struct ib_qp *early = add_qp(test, mock, IB_QPT_RC, true, 1);
	struct rdma_counter_port *port = port_of(mock, 1);
	struct rdma_counter_moves moves;
	struct rdma_accounts *accounts;

	mock_event(early, MOCK_WIDE, 1);
	KUNIT_ASSERT_EQ(test, enable(port, &moves, NULL), 0);
	KUNIT_EXPECT_EQ(test, moves.moved, 1);
	accounts = rdma_port_accounts(port);

	mock_event(early, MOCK_WIDE, 20);
	mock_event(add_qp(test, mock, IB_QPT_UD, true, 1), MOCK_WIDE, 300);
	mock_event(kernel, MOCK_WIDE, 4000);
	KUNIT_ASSERT_EQ(test, rdma_accounting_refresh(port), 0);
	KUNIT_EXPECT_EQ(test, first_from(accounts, 0).view.num_qps, 2);
	KUNIT_EXPECT_EQ(test, first_from(accounts, 0).wide, 320);
	KUNIT_EXPECT_EQ(test, sum_of(accounts, RDMA_COUNTERS_STATE_UNATTRIBUTED), 4001);
	KUNIT_EXPECT_EQ(test, port_total(port, MOCK_WIDE), 4321);
}

static void driver_with_no_counters_gives_accounts_with_no_set(struct kunit *test)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RTR };
	struct mock_config config = { .stock = true, .no_binding = true };
	struct rdma_counter_moves moves;
	struct rdma_accounts *accounts;
	struct mock_device *mock;
	struct ib_qp *qp;
	unsigned int i;

	for (i = 0; i < 2; i++, config.no_port_stats = true) {
		mock = add_device(test, config);
		KUNIT_ASSERT_EQ(test, enable(port_of(mock, 1), &moves, NULL), 0);
		accounts = rdma_port_accounts(port_of(mock, 1));
		add_qp(test, mock, IB_QPT_RC, true, 1);
		qp = add_qp(test, mock, IB_QPT_RC, true, 1);
		KUNIT_ASSERT_EQ(test, ib_modify_qp(qp, &attr, IB_QP_STATE), 0);
		KUNIT_ASSERT_EQ(test, rdma_accounting_refresh(port_of(mock, 1)), 0);
		KUNIT_EXPECT_EQ(test, first_from(accounts, 0).view.num_qps, 2);
		KUNIT_EXPECT_EQ(test, mock->num_sets, 0);

		KUNIT_ASSERT_EQ(test, destroy_qp(test, qp), 0);
		KUNIT_EXPECT_EQ(test, first_from(accounts, 0).view.num_failed, 1);
	}
}

static void running_job_keeps_its_set_until_accounting_ends(struct kunit *test)
{
	struct mock_device *mock = add_device(test, (struct mock_config){});
	struct rdma_counter_port *port = port_of(mock, 1);
	struct rdma_counter_moves moves;
	struct ib_qp *qp;

	KUNIT_ASSERT_EQ(test, enable(port, &moves, NULL), 0);
	qp = add_qp(test, mock, IB_QPT_RC, true, 1);
	mock_event(qp, MOCK_WIDE, 6);
	destroy_qp(test, qp);
	KUNIT_ASSERT_EQ(test, rdma_accounting_refresh(port), 0);
	KUNIT_EXPECT_EQ(test, mock->num_sets, 1);

	rdma_accounting_disable(port, &moves);
	KUNIT_EXPECT_EQ(test, mock->num_sets, 0);
	KUNIT_EXPECT_EQ(test, first_from(rdma_port_accounts(port), 0).wide, 6);
}

static void refused_enable_leaves_no_account_and_a_failed_bind_a_gap(struct kunit *test)
{
	struct mock_device *mock = add_device(test, (struct mock_config){});
	struct ib_qp *qp = add_qp(test, mock, IB_QPT_RC, true, 1);
	struct rdma_counter_port *port = port_of(mock, 1);
	u32 id = bind_new(test, port, qp);
	struct rdma_counter_moves moves;
	struct rdma_account_view view;

	EXPECT_REFUSAL(test, enable(port, &moves, &extack), -EBUSY, "manual counters");
	KUNIT_EXPECT_NULL(test, rdma_port_accounts(port));

	KUNIT_ASSERT_EQ(test, rdma_counter_unbind(port, qp->qp_num, id, NULL), 0);
	mock->fail_in[MOCK_BIND] = 1;
	KUNIT_ASSERT_EQ(test, enable(port, &moves, NULL), 0);
	KUNIT_EXPECT_EQ(test, moves.not_moved, 1);
	KUNIT_EXPECT_EQ(test, mock->num_sets, 0);
	view = first_from(rdma_port_accounts(port), 0).view;
	KUNIT_EXPECT_EQ(test, view.uncounted[RDMA_COUNTER_GAP_OTHER], 1);
}

static void enable_unseen(struct ib_qp *qp)
{
	struct rdma_counter_moves moves;

	enable(rdma_counter_find_port(qp->device, 1), &moves, NULL);
}

static void qp_whose_destroy_fails_during_an_enable_joins_its_job(struct kunit *test)
{
	struct rdma_counter_port *port;
	struct mock_device *mock;
	struct shown shown;
	struct ib_qp *qp;
	unsigned int i;

	/* Unbound or in an auto counter, with a provider or a stock driver. */
	for (i = 0; i < 4; i++) {
		mock = add_device(test, (struct mock_config){ .stock = i / 2 });
		port = port_of(mock, 1);
		KUNIT_ASSERT_EQ(test, rdma_counter_set_auto(port, i % 2 * BY_TYPE, false, NULL), 0);
		qp = add_qp(test, mock, IB_QPT_RC, true, 1);

		mock->during_destroy = enable_unseen;
		mock->fail_in[MOCK_DESTROY_QP] = 1;
		KUNIT_EXPECT_EQ(test, destroy_qp(test, qp), MOCK_ERROR);
		mock->during_destroy = NULL;

		mock_event(qp, MOCK_WIDE, 5);
		KUNIT_ASSERT_EQ(test, rdma_accounting_refresh(port), 0);
		shown = first_from(rdma_port_accounts(port), 0);
		KUNIT_EXPECT_EQ_MSG(test, shown.wide, 5, "case %u", i);
		KUNIT_EXPECT_EQ_MSG(test, shown.view.uncounted[RDMA_COUNTER_GAP_LATE], 1,
				    "case %u", i);
	}
}

static void miss_asks_once_while_every_set_has_a_qp(struct kunit *test)
{
	struct mock_config config = { .ports = 2, .max_sets = 1 };
	struct mock_device *mock = add_device(test, config);
	const struct rdma_counter_misses *misses;
	struct rdma_counter_moves moves;

	KUNIT_ASSERT_EQ(test, enable(port_of(mock, 1), &moves, NULL), 0);
	KUNIT_ASSERT_EQ(test, enable(port_of(mock, 2), &moves, NULL), 0);
	add_qp(test, mock, IB_QPT_RC, true, 1);

	KUNIT_EXPECT_EQ(test, counter_of(add_qp(test, mock, IB_QPT_RC, true, 2)), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&mock->calls[MOCK_ALLOC]), 2);
	misses = &port_of(mock, 2)->hw->misses;
	KUNIT_EXPECT_EQ(test, atomic64_read(&misses->by_gap[RDMA_COUNTER_GAP_NO_SET]), 1);
}

static void expiries_cover_each_owner_or_else_anyone(struct kunit *test)
{
	const unsigned int named = RDMA_COUNTERS_MAX_EXPIRIES - 1;
	struct rdma_expiries expiries = {};
	unsigned int uid;

	for (uid = 1; uid <= named; uid++)
		rdma_expiries_add(&expiries, (struct rdma_expiry){ KUIDT_INIT(uid), false, uid });
	rdma_expiries_add(&expiries, (struct rdma_expiry){ KUIDT_INIT(1), false, 50 });
	rdma_expiries_add(&expiries, (struct rdma_expiry){ KUIDT_INIT(1), false, 40 });
	KUNIT_EXPECT_EQ(test, expiries.of[0].ended, 50);
	KUNIT_EXPECT_EQ(test, expiries.of[named].ended, 0);

	rdma_expiries_add(&expiries, (struct rdma_expiry){ KUIDT_INIT(1), true, 60 });
	KUNIT_EXPECT_EQ(test, expiries.of[1].ended, 60);
	KUNIT_EXPECT_EQ(test, expiries.of[named].ended, 2);
	KUNIT_EXPECT_FALSE(test, uid_valid(expiries.of[named].owner));
}

static void causes_go_by_the_time_of_the_failure(struct kunit *test)
{
	const struct rdma_counter_peer nobody = {};
	struct rdma_failures failures = {};

	rdma_failures_add(&failures, &nobody, 20, IB_WC_REM_OP_ERR);
	rdma_failures_add(&failures, &nobody, 40, IB_WC_SUCCESS);
	rdma_failures_add(&failures, &nobody, 30, IB_WC_RETRY_EXC_ERR);
	rdma_failures_add(&failures, &nobody, 10, IB_WC_LOC_PROT_ERR);
	KUNIT_EXPECT_EQ(test, (int)failures.rest.first_cause, IB_WC_LOC_PROT_ERR);
	KUNIT_EXPECT_EQ(test, (int)failures.rest.last_cause, IB_WC_RETRY_EXC_ERR);
}

static struct kunit_case accounts_cases[] = {
	KUNIT_CASE(shallowest_match_is_the_job),
	KUNIT_CASE(only_a_layouts_job_lies_around_another),
	KUNIT_CASE(reader_sees_what_is_inside_and_the_job_around_it),
	KUNIT_CASE(account_is_listed_once_a_qp_is_bound),
	KUNIT_CASE(known_job_is_found_without_its_path),
	KUNIT_CASE(account_ends_only_when_nothing_can_add_to_it),
	KUNIT_CASE(expiry_spares_the_live_and_the_reviving),
	KUNIT_CASE_SLOW(oldest_ended_account_makes_room),
	KUNIT_CASE_SLOW(user_with_the_most_ended_accounts_makes_room),
	KUNIT_CASE(expiries_cover_each_owner_or_else_anyone),
	KUNIT_CASE(causes_go_by_the_time_of_the_failure),
	KUNIT_CASE_SLOW(pod_with_the_most_ended_accounts_makes_room),
	KUNIT_CASE(job_and_unattributed_add_up_to_the_port),
	KUNIT_CASE(driver_with_no_counters_gives_accounts_with_no_set),
	KUNIT_CASE(running_job_keeps_its_set_until_accounting_ends),
	KUNIT_CASE(refused_enable_leaves_no_account_and_a_failed_bind_a_gap),
	KUNIT_CASE(qp_whose_destroy_fails_during_an_enable_joins_its_job),
	KUNIT_CASE(miss_asks_once_while_every_set_has_a_qp),
	{}
};

static struct kunit_suite accounts_suite = {
	.name = "accounts",
	.test_cases = accounts_cases,
};

kunit_test_suite(accounts_suite);
