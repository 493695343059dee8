# SPDX-License-Identifier: GPL-2.0
"""What counting costs an application. A nanosecond here is one guest instruction."""

import re
from pathlib import Path

from harness import RC, GuestTest, Link, RxeTest, add_rxe_link, attempt, run, unload_core
from mlx5_harness import STOCK, Mlx5Test
from ratios import alternate, init_times, report

BATCHES, BATCH, LIVES = 200, 64, 1000


def busy_time():
    """The idle time is the host's, in the model. The work of RCU callbacks stays in."""
    now, idle = re.search(r"now at (\d+).*?idle_sleeptime *: (\d+)",
                          Path("/proc/timer_list").read_text(), re.S).groups()
    return int(now) - int(idle)


class Life(Mlx5Test):
    def test_life_in_auto_mode(self):
        def measure(modules):
            self.use(modules)
            self.link.auto("pid on")
            agent, figures = self.process(), {}
            for case in ("its own counter", "a counter that exists"):
                self.model.commands()
                started = busy_time()
                init_times(agent, RC, LIVES)
                figures[case, "instructions"] = (busy_time() - started) / LIVES
                figures[case, "commands"] = round(sum(self.model.commands().values()) / LIVES)
                agent.qp()
            agent.exit()
            self.assertTrue(not self.model.violations() or modules)
            return figures

        for (case, unit), pair in alternate(measure, (STOCK, ())).items():
            report(f"a QP's life with {case}", pair, unit, at_most=1)
        self.adapter.unload()


class Rate(GuestTest):
    link = Link("rxe0")
    endpoint, pair = RxeTest.endpoint, RxeTest.pair

    def test_message_rate(self):
        def measure(stock):
            attempt("rmmod rdma_rxe")
            unload_core()
            if stock:
                run("modprobe --ignore-install ib_core")
                run("modprobe --ignore-install rdma_rxe")
            add_rxe_link()
            if not stock:
                self.link.auto("pid on")

            sender, receiver = self.pair()
            (time,) = sender.do("time_writes", sender.qpn, BATCHES, 64, *receiver.memory)
            self.assertEqual([row["sent_pkts"] for row in self.link.rows()],
                             [] if stock else [BATCHES * BATCH] * 2)
            sender.exit()
            receiver.exit()
            return {"rate": BATCHES * BATCH * 10 ** 9 / time}

        report("writes of 64 bytes on rxe", alternate(measure, (True, False))["rate"], "a second",
               at_least=0.98)
