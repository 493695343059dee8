# SPDX-License-Identifier: GPL-2.0
"""Q counter sets on the ConnectX-5 model."""

import errno

import nldev
from harness import RAW_PACKET, RC, RESET, RTS, UD, Link, busy, wait_for
from mlx5_harness import STOCK_DRIVER, Mlx5Test


def buffers(count):
    return {"out_of_buffer": count}


class Sets(Mlx5Test):
    def test_two_processes_are_counted_and_the_port_keeps_it(self):
        self.use()
        self.link.auto("pid on")
        first, second = self.process(), self.process()
        self.event(first.qp(), 3)
        self.model.event(qp=self.running_qp(second), field="packet_seq_err", count=40)
        self.assertEqual({row["pid"]: busy(row) for row in self.link.rows()},
                         {first.pid: buffers(3), second.pid: {"packet_seq_err": 40}})

        first.exit()
        second.exit()
        self.assertEqual(busy(self.link.files()), {"out_of_buffer": 3, "packet_seq_err": 40})
        self.assertEqual(self.sets(), 0)

    def move_there_and_back(self, qp):
        self.event(qp, 1)
        counter = self.bind(qp)
        self.event(qp, 20)
        self.assertEqual(busy(self.link.row_of(qp)), buffers(20))
        self.unbind(counter)
        self.event(qp, 300)
        self.assertEqual((self.link.totals(), self.sets()), (buffers(321), 0))

    def test_running_qp_is_bound_and_unbound(self):
        self.use()
        self.move_there_and_back(self.running_qp(self.process()))

    def test_raw_packet_qp_is_bound_and_unbound(self):
        self.use(roce=True)
        agent = self.process()
        self.move_there_and_back(self.running_qp(agent, RAW_PACKET))
        self.link.start_afresh()
        self.move_there_and_back(agent.qp(RAW_PACKET))

    def test_bind_before_rts_waits_for_it(self):
        self.use()
        agent = self.process()
        qp = agent.qp()
        self.bind(qp)
        self.event(qp, 1)
        agent.connect(qp, qp)
        self.event(qp, 20)
        self.assertEqual((busy(self.link.row_of(qp)), self.link.totals()),
                         (buffers(20), buffers(21)))

    def test_set_lives_while_a_context_names_it(self):
        self.use()
        agent = self.process()
        for leave in (["rts", 0, 0], ["state", RESET], ["destroy"]):
            self.link.start_afresh()
            qp = agent.qp(port=0)
            counter = self.bind(qp)
            agent.do("init", qp, 1)
            agent.do("rtr", qp, qp)
            self.unbind(counter)
            self.event(qp, 7)
            self.assertEqual((self.link.mode(), self.sets()), (nldev.NONE, 1))
            agent.do(leave[0], qp, *leave[1:])
            self.assertEqual((self.link.totals(), self.sets()), (buffers(7), 0))

    def test_failed_pending_change_does_not_fail_the_verb(self):
        self.use()
        agent, misses = self.process(), self.link.misses()
        qp = agent.qp()
        self.bind(qp)
        self.model.fail(commands=["RTS2RTS_QP"])
        agent.connect(qp, qp)
        self.event(qp, 5)
        self.assertEqual((self.model.heal(), self.link.misses() - misses), (["RTS2RTS_QP"], 1))
        self.assertEqual((busy(self.link.row_of(qp)), self.link.totals()), ({}, buffers(5)))

        # The first command is the application's, and the second tries the change again.
        self.model.fail(commands=["RTS2RTS_QP"], nth=2)
        agent.do("state", qp, RTS)
        self.assertEqual((self.model.heal(), self.link.misses() - misses), (["RTS2RTS_QP"], 1))

    def test_process_dies_with_a_qp_in_rtr(self):
        self.use()
        self.link.auto("pid on")
        agent = self.process()
        qp = agent.qp()
        agent.do("rtr", qp, qp)
        self.event(qp, 9)
        agent.process.kill()
        agent.exit()
        self.assertEqual((self.link.totals(), self.sets()), (buffers(9), 0))

    def test_firmware_that_cannot_move_qps_refuses_with_a_reason(self):
        self.use(roce=True, rts2rts_qp_counters_set_id=0, modify_rq_counter_set_id=0)
        agent = self.process()
        for qp, reason in ((agent.qp(), "past RESET"), (agent.qp(RAW_PACKET), "raw-packet"),
                           (1, "QP 1")):
            self.assert_refused(self.link.command("bind", f"lqpn {qp}"), reason)
        self.assertEqual(self.sets(), 0)

        qp = agent.qp(port=0)
        counter = self.bind(qp)
        agent.do("init", qp, 1)
        self.assert_refused(self.link.command("unbind", f"cntn {counter}"), "past RESET")

    def test_values_are_widened(self):
        self.use()
        self.link.auto("type on")
        qp = self.process().qp()
        self.model.preset(qp=qp, field="out_of_buffer", value=4294967290)
        self.assertEqual(self.link.totals(), buffers(4294967290))
        self.event(qp, 10)
        self.assertEqual(busy(self.link.row_of(qp)), buffers(4294967300))

        # A whole turn with no reader.
        for count in (2 ** 32 - 1000, 1000):
            self.event(qp, count)
            wait_for(lambda: self.model.is_read(qp=qp))
        self.assertEqual(self.link.totals(), buffers(4294967300 + 2 ** 32))

    def test_budget_follows_a_small_pool(self):
        """A real card has 127."""
        for pool, budget in ((16, 12), (127, 96)):
            self.use(max_qp_cnt=pool)
            agent = self.process()
            *qps, last = agent.do("create", UD, 1, budget + 1, 1)
            for qp in qps:
                self.bind(qp)
            self.assertRaisesRegex(nldev.Refusal, f"budget of {budget}", self.bind, last)
            agent.exit()

    def test_failed_query_keeps_the_totals_and_the_next_catches_up(self):
        self.use()
        agent = self.process()
        unbound, bound = agent.qp(), self.running_qp(agent)
        self.bind(bound)
        self.link.set_lifespan(0)
        self.event(unbound, 1)
        self.event(bound, 10)
        self.assertEqual(self.link.totals(), buffers(11))

        self.model.fail(commands=["QUERY_Q_COUNTER"], times=1000)
        self.event(unbound, 100)
        self.event(bound, 1000)
        self.assertEqual((self.link.totals(), busy(self.link.files())), (buffers(11),) * 2)
        self.assertEqual(busy(self.link.row_of(bound)), buffers(10))
        self.model.heal()
        self.assertEqual(self.link.totals(), buffers(1111))

    def run_out(self, reason):
        """With room for two counters."""
        misses = self.link.misses()
        self.link.auto("pid on")
        first, second, third = (self.process() for _ in range(3))
        qps = [first.qp(), second.qp()]
        late = third.qp()
        self.event(late, 4)
        self.assertEqual([row["lqpn"] for row in self.link.rows()], [[qp] for qp in qps])
        self.assertEqual((self.link.totals(), self.link.misses() - misses), (buffers(4), 1))

        first.exit()
        self.assertEqual(self.link.row_of(third.qp())["pid"], third.pid)
        self.link.auto("off")
        with self.assertRaisesRegex(nldev.Refusal, reason) as caught:
            self.bind(late)
        self.assertEqual(caught.exception.errno, errno.ENOSPC)

    def test_budget_runs_out(self):
        self.use()
        self.set_parameter("counter_sets", 2)
        self.run_out("budget of 2")

    def test_pool_runs_out(self):
        self.use(counter_sets=3)
        self.run_out("no counter set left")

    def test_default_budget_is_192(self):
        self.use()
        *qps, last = self.process().do("create", RC, 0, 193, 1)
        for qp in qps:
            self.bind(qp)
        self.assertRaisesRegex(nldev.Refusal, "budget of 192", self.bind, last)

    def test_port_read_queries_each_set_once(self):
        for stock in (STOCK_DRIVER, ()):
            self.use(stock)
            agent = self.process()
            for qp in agent.do("create", RC, 1, 128, 1):
                self.bind(qp)
            self.link.set_lifespan(10000)

            # A poll can add a sweep to one of the attempts.
            def queries(read):
                return min(self.count_commands("QUERY_Q_COUNTER", read) for _ in range(4))

            def expire_then_read_files():
                self.link.set_lifespan(0)
                (self.link.sysfs / "hw_counters/out_of_buffer").read_text()
                self.link.set_lifespan(10000)
                self.link.files()

            address = self.link.address()
            self.assertEqual([queries(lambda: nldev.request(nldev.STAT_GET, address)),
                              queries(expire_then_read_files),
                              queries(lambda: nldev.rows(address))], [129, 129, 128])
            agent.exit()

    def test_bind_does_not_wait_for_a_sweep(self):
        self.use()
        agent = self.process()
        self.link.auto("type on")
        agent.qp()
        self.model.delay(commands=["QUERY_Q_COUNTER"], seconds=50, times=1000)
        self.model.commands()
        reader = self.reader(f"cat {self.link.sysfs}/hw_counters/out_of_buffer", once=True)
        wait_for(lambda: self.model.commands().get("QUERY_Q_COUNTER"))

        self.process().do("create", 4, 1, 1, 1)
        # The sweep is still at its first query.
        self.assertNotIn("QUERY_Q_COUNTER", self.model.commands())
        self.assertEqual((self.sets(), reader.poll()), (2, None))
        self.model.heal()
        self.assertEqual(reader.wait(), 0)

    def test_port_wide_fields_count_once(self):
        self.use(roce=True, cc_query_allowed=1, rx_icrc_encapsulated=1)
        qps = self.process().do("create", RC, 1, 2, 1)
        for qp in qps:
            self.bind(qp)
        expected = {"np_cnp_sent": 2 ** 40, "rx_icrc_encapsulated": 2 ** 33 + 1}
        for field, count in expected.items():
            self.model.event(field=field, count=count)
        self.assertEqual(self.link.totals(), expected)
        self.assertEqual([(row["np_cnp_sent"], busy(row)) for row in self.link.rows()],
                         [(0, {})] * 2)

        self.model.fail(commands=["QUERY_CONG_STATISTICS", "ACCESS_REG"], times=1000)
        self.event(qps[0])
        self.assertEqual(self.link.totals(), expected | buffers(1))

    def test_ports_stay_apart(self):
        self.use(ports=2)
        second = Link("mlx5_0", 2)
        second.auto("type on")
        agent = self.process()
        qp = agent.qp(port=0)
        self.bind(qp)
        agent.do("init", qp, 2)
        self.event(qp, 2)
        self.event(agent.qp(port=1), 30)
        self.assertEqual((self.link.rows(), self.link.totals()), ([], buffers(30)))
        self.assertEqual((busy(second.row_of(qp)), second.totals()), (buffers(2),) * 2)
