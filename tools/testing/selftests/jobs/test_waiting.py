# SPDX-License-Identifier: GPL-2.0
"""Who finishes while the firmware holds a command, on the adapter models."""

import re
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nldev
from accounts import Accounting
from harness import PATIENCE, RC, UD, run, wait_for
from mlx4_harness import BLOCKS_LOOPBACK, Mlx4Test
from mlx5_harness import NEW_FIELDS, STOCK_DRIVER, Mlx5Test

# The drivers give a command up after a minute.
FOR_EVER = 55


def waits_for_counters(task):
    """A task that loads its program from the host's files sleeps too, but elsewhere."""
    return re.match("sweep_|rdma_(counter|qp|shared_work|errands)_|counter_|registry_",
                    Path(f"/proc/{task}/wchan").read_text()) is not None


class Holding(Accounting):
    def start_accounting(self, *arguments, **settings):
        self.use(*arguments, **settings)
        self.addCleanup(self.clean_up)
        self.enable()

    def job(self, path):
        agent = self.place(self.agent(), path)
        # Ahead of the agent's exit, which might wait for the firmware.
        self.addCleanup(self.model.heal)
        return agent

    def hold(self, command, times=1):
        self.model.delay(commands=[command], seconds=FOR_EVER, times=times)

    def await_held(self, command, count=1):
        self.assert_settles(self.model.held, {command: count})

    def assert_reader_can_be_killed(self, command, query):
        self.hold(query, times=1000)
        reader = self.reader(f"exec {command}", once=True)
        # A poll's query may be held beside the reader's.
        wait_for(lambda: self.model.held() and waits_for_counters(reader.pid))
        reader.kill()
        self.assertEqual((reader.wait(PATIENCE), [*self.model.held()]), (-9, [query]), command)
        self.model.heal()


class Mlx5(Holding, Mlx5Test):
    def others_go_on_while_a_set_is_allocated(self, stock):
        self.start_accounting(stock)
        settled, stuck, new = (self.job(path) for path in ("/settled", "/stuck", "/new"))
        self.event(self.running_qp(settled), 1)
        self.hold("ALLOC_Q_COUNTER")
        stuck.start("create", UD, 1, 1, 1)
        self.await_held("ALLOC_Q_COUNTER")

        self.event(self.running_qp(settled), 20)
        self.event(self.running_qp(new), 300)
        self.assertEqual(self.jobs(), {"/settled": ("live", {"out_of_buffer": 21}),
                                       "/new": ("live", {"out_of_buffer": 300})})
        settled.exit()
        self.assertEqual(self.jobs()["/settled"], ("ended", {"out_of_buffer": 21}))
        self.assertEqual(len(nldev.rows(self.link.address())), 1)
        self.assertIn("/new", run("rdma-counters show"))
        self.assertEqual(self.model.held(), {"ALLOC_Q_COUNTER": 1})

        self.model.heal()
        (qp,) = stuck.finish()
        stuck.connect(qp, qp)
        self.event(qp, 4000)
        self.assertEqual(self.jobs()["/stuck"], ("live", {"out_of_buffer": 4000}))

    def test_mlx5_others_go_on_while_a_set_is_allocated(self):
        self.others_go_on_while_a_set_is_allocated(())

    def test_mlx5_others_go_on_with_the_stock_driver_too(self):
        self.others_go_on_while_a_set_is_allocated(STOCK_DRIVER)

    def test_mlx5_process_that_waits_for_its_jobs_set_can_be_killed(self):
        self.start_accounting()
        first, second = self.job("/job"), self.job("/job")
        qp = second.qp(port=0)
        self.hold("ALLOC_Q_COUNTER")
        first.start("create", UD, 1, 1, 1)
        self.await_held("ALLOC_Q_COUNTER")
        second.start("init", qp, 1)
        wait_for(lambda: waits_for_counters(second.pid))

        second.process.kill()
        second.process.wait(PATIENCE)
        self.assertEqual(self.model.held(), {"ALLOC_Q_COUNTER": 1})
        self.model.heal()
        first.finish()
        self.assertEqual(([row.qps for row in self.rows() if row.cgroup], self.sets()), ([1], 1))

    def test_mlx5_jobs_that_count_bytes_send_each_command_side_by_side(self):
        self.start_accounting(roce=True)
        self.choose(*NEW_FIELDS)
        self.addCleanup(self.choose)
        for command in ("ALLOC_Q_COUNTER", "SET_FLOW_TABLE_ENTRY"):
            agents = [self.job(f"/{command}/{number}") for number in range(8)]
            self.model.commands()
            self.hold(command, times=8)
            for agent in agents:
                agent.start("create", UD, 1, 1, 1)
            self.await_held(command, 8)
            self.rows()
            self.model.heal()
            qps = [agent.finish()[0] for agent in agents]
            # Nothing that they share is made on their way.
            self.assertFalse({"CREATE_FLOW_GROUP", "ALLOC_FLOW_COUNTER"} &
                             set(self.model.commands()))

        self.hold("DELETE_FLOW_TABLE_ENTRY", times=8)
        for agent, qp in zip(agents, qps):
            agent.start("destroy", qp)
        self.await_held("DELETE_FLOW_TABLE_ENTRY", 8)
        self.model.heal()

    def test_mlx5_release_that_hangs_holds_up_no_other(self):
        self.start_accounting()
        self.set_parameter("counter_sets", 2)
        stuck, over, late = (self.job(path) for path in ("/stuck", "/over", "/late"))
        stuck.qp(), over.qp()
        misses = self.link.misses()
        self.hold("DEALLOC_Q_COUNTER")
        stuck.exit()
        self.await_held("DEALLOC_Q_COUNTER")

        over.exit()
        late.qp()
        self.assertEqual({path: state for path, (state, _) in self.jobs().items()},
                         {"/stuck": "live", "/over": "ended", "/late": "live"})
        self.assertEqual((self.link.misses(), self.model.held()),
                         (misses, {"DEALLOC_Q_COUNTER": 1}))
        self.model.heal()
        self.assert_settles(lambda: self.jobs()["/stuck"][0], "ended")

    def test_mlx5_adoption_that_hangs_holds_up_no_other(self):
        self.start_accounting()
        self.set_parameter("counter_sets", 0)
        for path in ("/stuck", "/next"):
            self.running_qp(self.job(path))
        self.hold("RTS2RTS_QP")
        self.set_parameter("counter_sets", 2)
        self.await_held("RTS2RTS_QP")
        self.assert_settles(lambda: [self.row(path).qps for path in ("/stuck", "/next")], [0, 1])
        self.assertEqual(self.model.held(), {"RTS2RTS_QP": 1})

    def job_with_peer(self, path):
        """Its QP has the job's set, and asks for the peer's when it connects."""
        agent = self.job(path)
        agent.do("lid", 1, 5)
        return agent, agent.qp()

    def start_peers(self, sets):
        self.start_accounting()
        self.enable(peers=True)
        self.set_parameter("counter_sets", sets)

    def assert_job_gets_a_set_despite(self, command):
        """Both sets are taken. Once the command has ended, the peer's has gone back."""
        late = self.job("/late")
        self.event(late.qp(UD), 3)
        self.assertEqual(self.model.held(), {command: 1})
        self.model.heal()
        self.assert_settles(self.sets, 2)
        row = self.row("/late")
        self.assertEqual((row.stats, row.uncounted), ({"out_of_buffer": 3}, {}))

    def test_mlx5_peers_set_whose_qp_hangs_as_it_leaves_costs_no_job_its_set(self):
        self.start_peers(2)
        agent, qp = self.job_with_peer("/stuck")
        agent.connect(qp, 77)
        self.hold("RTS2RTS_QP")
        self.assert_job_gets_a_set_despite("RTS2RTS_QP")

    def test_mlx5_peers_set_that_is_being_freed_costs_no_job_its_set(self):
        self.start_peers(2)
        agent, qp = self.job_with_peer("/stuck")
        agent.connect(qp, 77)
        agent.qp(UD)
        self.hold("DEALLOC_Q_COUNTER")
        agent.start("destroy", qp)
        self.await_held("DEALLOC_Q_COUNTER")
        self.assert_job_gets_a_set_despite("DEALLOC_Q_COUNTER")

    def test_mlx5_peers_set_that_is_being_allocated_costs_no_job_its_set(self):
        self.start_peers(2)
        agent, qp = self.job_with_peer("/stuck")
        self.hold("ALLOC_Q_COUNTER")
        with ThreadPoolExecutor(1) as pool:
            connecting = pool.submit(agent.connect, qp, 77)
            self.await_held("ALLOC_Q_COUNTER")
            self.assert_job_gets_a_set_despite("ALLOC_Q_COUNTER")
            connecting.result()

    def test_mlx5_end_of_totals_by_peer_that_hangs_keeps_no_other_jobs_sets(self):
        self.start_peers(4)
        jobs = [self.job_with_peer(path) for path in ("/over", "/stuck")]
        for agent, qp in jobs:
            agent.connect(qp, 77)
        self.model.delay(commands=["RTS2RTS_QP"], seconds=FOR_EVER, nth=2)
        operator = self.reader(f"exec rdma-counters enable {self.link.name}", once=True)
        self.addCleanup(self.model.heal)
        self.await_held("RTS2RTS_QP")

        # The walk goes by the QPs' numbers.
        min(jobs, key=lambda job: job[1])[0].exit()
        self.assert_settles(self.sets, 2)
        self.assertEqual(self.model.held(), {"RTS2RTS_QP": 1})
        self.model.heal()
        self.assertEqual((operator.wait(PATIENCE), self.sets()), (0, 1))

    def test_mlx5_disable_that_is_killed_passes_over_a_stuck_qp(self):
        self.start_accounting()
        stuck, other = self.job("/stuck"), self.job("/other")
        qp = stuck.qp(port=0)
        self.running_qp(other)
        self.hold("ALLOC_Q_COUNTER")
        stuck.start("init", qp, 1)
        self.await_held("ALLOC_Q_COUNTER")

        operator = self.reader(f"exec rdma-counters disable {self.link.name}", once=True)
        wait_for(lambda: waits_for_counters(operator.pid))
        operator.kill()
        operator.wait(PATIENCE)
        self.assertEqual((nldev.rows(self.link.address()), self.model.held()),
                         ([], {"ALLOC_Q_COUNTER": 1}))

    def test_mlx5_bind_and_unbind_of_a_stuck_qp_can_be_killed(self):
        self.use()
        qp = self.running_qp(self.process())
        counter = self.bind(qp)
        bind = self.link.command("bind", f"lqpn {qp} cntn {counter}")
        unbind = self.link.command("unbind", f"cntn {counter} lqpn {qp}")
        self.hold("RTS2RTS_QP")
        self.addCleanup(self.model.heal)
        first = self.reader(unbind, once=True)
        self.await_held("RTS2RTS_QP")

        for command in (bind, unbind):
            operator = self.reader(f"exec {command}", once=True)
            wait_for(lambda: waits_for_counters(operator.pid))
            operator.kill()
            self.assertEqual((operator.wait(PATIENCE), self.model.held()), (-9, {"RTS2RTS_QP": 1}))
        self.model.heal()
        self.assertEqual(first.wait(PATIENCE), 0)

    def test_mlx5_listing_that_asks_the_firmware_can_be_killed(self):
        self.start_accounting()
        agent = self.job("/job")
        agent.do("lid", 1, 5)
        agent.connect(agent.qp(), 77)
        self.assert_reader_can_be_killed("rdma-counters connections --query", "QUERY_QP")
        agent.exit()
        self.assertEqual(self.jobs()["/job"][0], "ended")

    def test_mlx5_read_of_one_counter_waits_for_no_sweep(self):
        self.use()
        qp = self.running_qp(self.process())
        counter = self.bind(qp)
        self.event(qp, 3)
        self.link.set_lifespan(0)
        self.hold("QUERY_Q_COUNTER")
        self.reader(f"cat {self.link.sysfs}/hw_counters/out_of_buffer", once=True)
        self.await_held("QUERY_Q_COUNTER")

        (reply,) = self.request(nldev.STAT_GET, {nldev.COUNTER_ID: counter})
        values = nldev.values(dict(nldev.unpack(reply))[nldev.HWCOUNTERS])
        self.assertEqual((values["out_of_buffer"], self.model.held()), (3, {"QUERY_Q_COUNTER": 1}))
        self.model.heal()

    def test_mlx5_readers_can_be_killed(self):
        self.start_accounting()
        self.job("/job").qp()
        self.link.set_lifespan(0)
        counter = nldev.number(nldev.rows(self.link.address())[0][nldev.COUNTER_ID])
        for command in (f"cat {self.link.sysfs}/hw_counters/out_of_buffer", "rdma statistic show",
                        "rdma statistic qp show", self.link.command("unbind", f"cntn {counter}")):
            self.assert_reader_can_be_killed(command, "QUERY_Q_COUNTER")

    def test_mlx5_query_that_hangs_leaves_readers_the_last_values_and_only_its_job_a_gap(self):
        self.start_accounting()
        other, qp = (self.running_qp(self.job(path)) for path in ("/other", "/job"))
        self.event(qp, 5)
        # Just after a poll, so that the next sweep is whole: the default set, then the newest.
        self.model.commands()
        wait_for(lambda: "QUERY_Q_COUNTER" in self.model.commands())
        self.rows()
        self.model.delay(commands=["QUERY_Q_COUNTER"], seconds=FOR_EVER, nth=2)
        self.event(qp, 2)
        self.event(other, 3)

        row = self.row("/job")
        self.assertEqual((row.stats, row.is_stale, self.model.held()),
                         ({"out_of_buffer": 5}, True, {"QUERY_Q_COUNTER": 1}))
        self.assertRegex(run("rdma-counters metrics"), r'(?m)^rdma_job_stale{.*"/job".*} 1$')
        self.assertRegex(run("rdma-counters show --json"), r'"/job".*"stale": ?true')

        # So long a field of 32 bits takes to wrap.
        time.sleep(2 ** 32 / 200e6)
        self.model.heal()
        row = self.row("/job")
        self.assertEqual((row.stats, row.is_stale, row.uncounted),
                         ({"out_of_buffer": 7}, False, {"read_failed": 1}))
        row = self.row("/other")
        self.assertEqual((row.stats, row.uncounted), ({"out_of_buffer": 3}, {}))

    def test_mlx5_query_of_the_pace_that_hangs_and_then_fails_leaves_no_gap(self):
        self.start_accounting()
        self.event(self.running_qp(self.job("/job")), 5)
        self.model.fail(commands=["QUERY_VPORT_COUNTER"], seconds=FOR_EVER)
        self.await_held("QUERY_VPORT_COUNTER")

        # A poll passes it by. Then as long as a wrap takes at the highest rate.
        self.model.commands()
        wait_for(lambda: "QUERY_Q_COUNTER" in self.model.commands())
        time.sleep(2 ** 32 / 1e9 + 0.2)
        self.model.heal()
        row = self.row("/job")
        self.assertEqual((row.stats, row.uncounted), ({"out_of_buffer": 5}, {}))

    def test_mlx5_readers_that_wait_share_the_next_sweep(self):
        self.use()
        agent, address = self.process(), self.link.address()
        unbound, *qps = agent.do("create", RC, 1, 129, 1)
        for qp in qps:
            self.bind(qp)
        threads = []

        def read():
            threads.append(threading.get_native_id())
            return nldev.totals(address)["out_of_buffer"]

        # The default set comes first, so the sweep that is held has passed it.
        before = read()
        self.model.commands()
        self.model.delay(commands=["QUERY_Q_COUNTER"], seconds=FOR_EVER, nth=100)
        with ThreadPoolExecutor(8) as pool:
            first = pool.submit(read)
            self.await_held("QUERY_Q_COUNTER")
            self.event(unbound, 7)
            rest = [pool.submit(read) for _ in range(7)]
            wait_for(lambda: sum(map(waits_for_counters, threads[1:])) == 8)
            self.model.heal()
            self.assertEqual([reader.result() - before for reader in rest], [7] * 7)
            first.result()
        self.assertLessEqual(self.model.commands()["QUERY_Q_COUNTER"], 3 * 129)

    def test_mlx5_miss_sends_no_command_of_ours(self):
        self.start_accounting()
        self.set_parameter("counter_sets", 1)
        holder, late = self.job("/holder"), self.job("/late")
        holder.qp()
        qp = late.qp(port=0)
        self.model.commands()
        late.do("init", qp, 1)
        # A poll may fall in between.
        commands = Counter(self.model.commands())
        del commands["QUERY_Q_COUNTER"]
        self.assertEqual(commands, {"RST2INIT_QP": 1})


class Mlx4(Holding, Mlx4Test):
    def test_mlx4_others_go_on_while_an_index_is_queried(self):
        self.start_accounting(port=2)
        first, second = self.job("/first"), self.job("/second")
        self.running_qp(first)
        self.link.set_lifespan(0)
        self.hold("QUERY_IF_STAT")
        self.reader(f"cat {self.link.sysfs}/hw_counters/rx_bytes", once=True)
        self.await_held("QUERY_IF_STAT")

        second.do("destroy", self.running_qp(second, flags=BLOCKS_LOOPBACK))
        self.running_qp(first)
        self.assertEqual(self.model.held(), {"QUERY_IF_STAT": 1})

    def test_mlx4_reader_of_the_pma_can_be_killed(self):
        self.use(port=2)
        self.link.set_lifespan(0)
        self.assert_reader_can_be_killed(f"cat {self.link.sysfs}/counters/port_rcv_data",
                                         "QUERY_IF_STAT")
