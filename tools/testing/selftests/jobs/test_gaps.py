# SPDX-License-Identifier: GPL-2.0
"""A row is exact, or says that it is not."""

import random
import time
from collections import Counter

import mlx4_harness
import mlx5_harness
import nldev
from accounts import A, Accounting, Subscriber
from harness import HAS_CHECKERS, SEED, UD, wait_for


def buffers(count):
    return Counter(out_of_buffer=count)


class Gaps(Accounting):
    def setUp(self):
        super().setUp()
        self.use()
        self.addCleanup(self.clean_up)
        self.addCleanup(self.model.heal)

    def assert_row(self, cgroup, stats, **uncounted):
        row = self.row(cgroup)
        self.assertEqual((row.stats, row.uncounted), (stats, uncounted))


class Mlx5(Gaps, mlx5_harness.Mlx5Test):
    def test_job_without_a_set_has_a_row_and_is_adopted_unasked(self):
        self.set_parameter("counter_sets", 1)
        self.enable()
        first, second = self.agent(), self.agent()
        self.qp_in(first, "/first")
        qps = [self.qp_in(second, "/second") for _ in range(2)]
        self.event(qps[0], 2000)
        self.assert_row("/second", {}, no_set=2)
        self.assertFalse(self.row("/second").is_known)

        # Only the model is asked, as a reader would look for ended jobs itself.
        self.model.commands()
        first.exit()
        seen = Counter()
        wait_for(lambda: seen.update(self.model.commands()) or seen["RTS2RTS_QP"] == 2)
        for qp, count in zip(qps, (1, 20)):
            self.event(qp, count)
        self.assert_row("/second", buffers(21), no_set=2)
        self.assert_row("/first", {})
        self.assert_rows_add_up()

    def test_qp_that_the_firmware_refuses_once_is_adopted_later(self):
        def refuse(command, action, path, gap):
            self.model.fail(commands=[command], times=1)
            qp = action(path)
            wait_for(lambda: self.row(path).qps)
            self.event(qp, 7)
            self.assert_row(path, buffers(7), **gap)

        def run_before_enable(path):
            self.enable()
            return qps[path]

        self.enable()
        refuse("ALLOC_Q_COUNTER", lambda path: self.qp_in(self.agent(), path), "/new", {"other": 1})

        # Its move to the job's set; and then its move out of auto mode's.
        for path, mode in (("/unbound", "off"), ("/auto", "type on")):
            self.doCleanups()
            self.setUp()
            self.link.auto(mode)
            qps = {path: self.qp_in(self.agent(), path)}
            refuse("RTS2RTS_QP", run_before_enable, path, {"other": 1})

    def test_qp_is_adopted_after_many_refusals_and_beside_one_that_has_failed(self):
        agent = self.agent()
        failed, good = (self.qp_in(agent, "/job") for _ in range(2))
        self.model.break_qp(qp=failed)
        self.model.fail(commands=["ALLOC_Q_COUNTER"], times=8)
        self.assertEqual(self.enable(), (0, 2))
        wait_for(lambda: self.row("/job").qps)
        self.event(good, 7)
        self.assert_row("/job", buffers(7), other=2)

    def test_billion_events_a_second_are_counted_with_no_reader(self):
        self.enable()
        qp = self.qp_in(self.agent(), "/fast")
        self.rows()
        self.model.commands()
        time.sleep(4)
        self.assertLessEqual(self.model.commands().get("QUERY_Q_COUNTER", 0), 2)

        # Longer than two of the usual polls, each of which would miss a wrap.
        self.model.stream(qp=qp, field="rx_write_requests", count=12 * 10 ** 9, rate=10 ** 9)
        wait_for(lambda: not self.model.streams())
        self.assert_row("/fast", Counter(rx_write_requests=12 * 10 ** 9))

    def await_readings(self, times, qp):
        before = self.model.times_read(qp=qp)
        wait_for(lambda: self.model.times_read(qp=qp) >= before + times)

    def test_quiet_set_on_a_fast_port_is_read_as_seldom_as_ever_until_it_is_fast(self):
        self.enable()
        fast, quiet = (self.qp_in(self.agent(), path) for path in ("/fast", "/quiet"))
        self.model.stream(qp=fast, field="rx_write_requests", count=22 * 10 ** 9, rate=10 ** 9)
        # At first nobody knows whose the packets are. Then a usual poll is one reading in three.
        self.await_readings(3, fast)
        before = self.model.times_read(qp=quiet)
        self.await_readings(6, fast)
        self.assertLessEqual(self.model.times_read(qp=quiet) - before, 3)

        wait_for(lambda: not self.model.streams())
        self.model.stream(qp=quiet, field="rx_read_requests", count=10 ** 10, rate=10 ** 9)
        wait_for(lambda: not self.model.streams())
        self.assert_row("/fast", Counter(rx_write_requests=22 * 10 ** 9))
        self.assert_row("/quiet", Counter(rx_read_requests=10 ** 10))

    def test_busy_set_hides_no_other_that_becomes_fast_though_the_firmware_lags(self):
        self.enable()
        busy, late = (self.qp_in(self.agent(), path) for path in ("/busy", "/late"))
        self.model.stream(qp=busy, field="rx_write_requests", count=17 * 10 ** 8, rate=10 ** 8)
        self.await_readings(1, busy)
        self.model.stream(qp=late, field="rx_write_requests", count=11 * 10 ** 9, rate=9 * 10 ** 8,
                          batch=45 * 10 ** 7)
        wait_for(lambda: not self.model.streams())
        self.assert_row("/busy", Counter(rx_write_requests=17 * 10 ** 8))
        self.assert_row("/late", Counter(rx_write_requests=11 * 10 ** 9))

    def test_one_failed_poll_of_a_fast_port_leaves_no_gap(self):
        self.enable()
        fast, quiet = (self.qp_in(self.agent(), path) for path in ("/fast", "/quiet"))
        self.model.stream(qp=fast, field="rx_write_requests", count=13 * 10 ** 9, rate=6 * 10 ** 8)
        self.await_readings(2, fast)

        # From one usual poll to the next, which reads these two sets and the default one.
        self.await_readings(1, quiet)
        time.sleep(0.5)
        self.await_readings(2, fast)
        self.model.fail(commands=["QUERY_Q_COUNTER"], times=3)
        wait_for(lambda: not self.model.streams())
        self.assert_row("/fast", Counter(rx_write_requests=13 * 10 ** 9))
        self.assert_row("/quiet", {})

    def test_late_answer_on_the_pace_hides_no_wrap(self):
        self.enable()
        qp = self.qp_in(self.agent(), "/fast")
        self.model.stream(qp=qp, field="rx_write_requests", count=10 ** 10, rate=10 ** 9)
        self.await_readings(1, qp)
        time.sleep(0.5)
        self.model.delay(commands=["QUERY_VPORT_COUNTER"], seconds=3.1, only_answer=True)
        wait_for(lambda: not self.model.streams())
        row = self.row("/fast")
        self.assertEqual(row.uncounted, {} if row.stats["rx_write_requests"] == 10 ** 10 else
                         {"read_failed": 1})

    def test_restart_after_fast_traffic_is_no_wrap_however_often_the_set_is_read(self):
        self.enable()
        qp = self.qp_in(self.agent(), "/fast")
        self.model.stream(qp=qp, field="rx_write_requests", count=34 * 10 ** 8, rate=10 ** 9)
        idle_enough = time.monotonic() + 11
        wait_for(lambda: self.rows() and time.monotonic() > idle_enough)
        self.model.restart()
        self.assert_row("/fast", Counter(rx_write_requests=34 * 10 ** 8), other=1)

    def test_fast_set_whose_query_stalls_for_a_wrap_has_a_gap(self):
        self.enable()
        qp = self.qp_in(self.agent(), "/fast")
        self.model.delay(commands=["QUERY_Q_COUNTER"], seconds=55)
        self.model.stream(qp=qp, field="rx_write_requests", count=5 * 10 ** 9, rate=10 ** 9)
        wait_for(lambda: not self.model.streams())
        self.model.heal()
        self.assertEqual(self.row("/fast").uncounted, {"read_failed": 1})

    def test_event_of_a_job_that_never_had_a_set_says_so(self):
        self.set_parameter("counter_sets", 0)
        self.enable()
        subscriber, agent = Subscriber(), self.agent()
        self.addCleanup(subscriber.sock.close)
        self.qp_in(agent, "/job")
        agent.exit()
        (event,) = wait_for(subscriber.events)
        self.assertEqual((event.cgroup, event.is_known, event.uncounted),
                         ("/job", False, {"no_set": 1}))

    def test_managers_job_gets_a_free_set_before_a_users(self):
        self.set_parameter("counter_sets", 1)
        self.enable("/batch/*")
        first = self.agent()
        self.qp_in(first, "/first")
        self.qp_in(self.user(1000), "/user")
        self.qp_in(self.user(1000), "/batch/1")
        first.exit()
        wait_for(lambda: self.row("/batch/1").qps)
        self.assertEqual(self.row("/user").qps, 0)

    def test_switching_in_the_middle_of_a_job_leaves_a_mark(self):
        self.qp_in(self.agent(), "/early")
        self.enable()
        self.assert_row("/early", {}, late=1)

        idle = self.agent()
        idle.do("destroy", self.qp_in(idle, "/idle"))
        self.disable()
        idle.do("destroy", idle.qp(UD))
        self.enable()
        self.assert_row("/idle", {}, other=1)

        self.qp_in(self.agent(), "/without_bytes")
        self.assert_row("/without_bytes", {})
        self.choose("rdma_rx_bytes")
        self.addCleanup(self.choose)
        self.qp_in(self.agent(), "/with_bytes")
        self.assert_row("/without_bytes", {}, late=1)
        self.assert_row("/with_bytes", {})

    def test_user_gets_a_share_of_the_steering_table_and_keeps_the_errors(self):
        self.adapter.remove()
        self.use(log_max_ft_size=7)
        self.enable()
        user = self.user(1000)
        hogs = [self.qp_in(user, "/user") for _ in range(25)]
        self.choose("rdma_rx_packets")
        self.addCleanup(self.choose)
        for qp in *hogs, self.qp_in(self.agent(), "/job"):
            self.receive(qp, 1)
            self.event(qp, 1)

        # The table has room for 20.
        self.assert_row("/user", buffers(25) + Counter(rdma_rx_packets=2), user_share=23, late=1)
        self.assert_row("/job", buffers(1) + Counter(rdma_rx_packets=1))

    def test_only_a_failed_final_read_is_a_gap(self):
        self.enable()
        agents = {path: self.agent() for path in ("/goes_on", "/ends")}
        for path, agent in agents.items():
            self.event(self.qp_in(agent, path), 5)
        failures = self.port()[A.QUERY_FAILURES]

        self.model.fail(commands=["QUERY_Q_COUNTER"], times=1000)
        agents["/ends"].exit()
        self.assert_row("/ends", {}, read_failed=1)
        self.assertTrue(self.row("/goes_on").is_stale)
        self.model.heal()
        self.assert_row("/goes_on", buffers(5))
        self.assertFalse(self.row("/goes_on").is_stale)
        self.assertGreater(self.port()[A.QUERY_FAILURES], failures)

    def test_sets_that_restart_count_from_zero(self):
        self.choose("rdma_rx_packets")
        self.addCleanup(self.choose)
        qp = self.running_qp(self.agent())
        self.bind(qp)
        before = Counter(nldev.totals(self.link.address()))
        self.event(qp, 1000)
        self.receive(qp, 1000)
        self.link.totals()
        self.model.restart()
        self.event(qp, 3)
        self.receive(qp, 4)
        self.assertEqual(Counter(nldev.totals(self.link.address())) - before,
                         {"out_of_buffer": 1003, "rdma_rx_packets": 1004})

    def test_restart_makes_a_job_incomplete(self):
        self.enable()
        qp = self.qp_in(self.agent(), "/job")
        self.event(qp, 1000)
        self.assert_row("/job", buffers(1000))
        self.model.restart()
        self.event(qp, 3)
        self.assert_row("/job", buffers(1003), other=1)
        self.assert_rows_add_up()


class Mlx4(Gaps, mlx4_harness.Mlx4Test):
    def test_mlx4_job_is_read_unasked_before_the_device_dies(self):
        self.enable()
        agent = self.agent()
        index = self.traffic(self.qp_in(agent, "/job"), 7)
        wait_for(lambda: self.model.is_read(index=index))
        self.model.fail(commands=["QUERY_IF_STAT"], times=1000)
        agent.exit()
        self.assert_row("/job", mlx4_harness.frames(7), read_failed=1)


class Workload:
    """Random users and jobs on few sets, with firmware that fails now and then."""

    USERS = (0, 1000, 1001, 1002)
    FAULTS = ["ALLOC_Q_COUNTER", "RTS2RTS_QP", "QUERY_Q_COUNTER", "DEALLOC_Q_COUNTER"]

    def __init__(self, test, seed):
        self.test, self.random = test, random.Random(seed)
        self.agents = [test.user(uid) for uid in self.USERS]
        self.done, self.live, self.qps = {}, [], []

    def start_job(self):
        path = f"/{self.random.choice(['batch', 'scope'])}/{len(self.done)}"
        self.done[path] = 0
        self.live.append((path, self.random.choice(self.agents)))
        self.add_qp(self.live[-1])

    def add_qp(self, job=None):
        if self.live:
            path, agent = job or self.random.choice(self.live)
            self.qps.append((path, agent, self.test.qp_in(agent, path)))
            self.count(self.qps[-1])

    def count(self, entry=None):
        if self.qps:
            path, _, qp = entry or self.random.choice(self.qps)
            count = self.random.randrange(1, 1000)
            self.test.event(qp, count)
            self.done[path] += count

    def end_job(self):
        if self.live:
            ended, agent = self.live.pop(self.random.randrange(len(self.live)))
            for entry in [entry for entry in self.qps if entry[0] == ended]:
                self.qps.remove(entry)
                agent.do("destroy", entry[2])
            self.test.place(agent, "/")

    def fail(self):
        self.test.model.fail(commands=[self.random.choice(self.FAULTS)],
                             times=self.random.randrange(1, 12))

    def read(self):
        self.test.rows()

    def run(self, steps):
        weights = {self.start_job: 5, self.add_qp: 3, self.count: 6, self.end_job: 4,
                   self.fail: 1, self.read: 1, self.test.model.heal: 1}
        for step in self.random.choices(list(weights), weights.values(), k=steps):
            step()
        self.test.model.heal()


class Property(Gaps, mlx5_harness.Mlx5Test):
    def test_each_row_is_exact_or_says_so_and_the_rows_add_up(self):
        self.set_parameter("counter_sets", 8)
        self.enable("/batch/*")
        workload = Workload(self, SEED)
        for _ in range(2 if HAS_CHECKERS else 4):
            workload.run(100)
            rows = {row.cgroup: row for row in self.rows() if row.cgroup}
            self.assertEqual(rows.keys(), workload.done.keys())
            for path, row in rows.items():
                check = self.assertLessEqual if row.uncounted else self.assertEqual
                check(row.stats["out_of_buffer"], workload.done[path], f"seed {SEED}: {row}")
            self.assert_rows_add_up()

        reasons = Counter(reason for row in rows.values() for reason in row.uncounted or ["exact"])
        print(f"# seed {SEED}: {dict(reasons)}")
        self.assertGreater(len(reasons), 2)
        self.assertGreater(reasons["exact"], 5)
