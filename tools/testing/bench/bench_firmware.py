# SPDX-License-Identifier: GPL-2.0
"""What reading costs in firmware commands, and in waiting for them, on the mlx5 model."""

import os
import time

import nldev
from harness import RC
from mlx5_harness import STOCK, Mlx5Test
from ratios import ROUNDS, alternate, init_times, report

SLOW_QUERY, SWEEP = 0.01, 65


class Firmware(Mlx5Test):
    def add_counters(self, agent, count):
        """By process, so that the port stays in auto mode."""
        self.link.auto("pid on")
        agent.do("create_in_children", RC, 1, count, 1)

    def scrape(self):
        """As node_exporter: list the folder, and open, read and close each file."""
        folder = f"{self.link.sysfs}/hw_counters"
        started = time.perf_counter()
        for name in os.listdir(folder):
            file = os.open(f"{folder}/{name}", os.O_RDONLY)
            os.read(file, 128)
            os.close(file)
        return time.perf_counter() - started

    def test_port_read_and_scrape(self):
        sizes = [1, 16, 64, 192]

        def measure(modules):
            self.use(modules)
            agent, figures, address = self.process(), {}, self.link.address()
            for had, count in zip([0] + sizes, sizes):
                self.add_counters(agent, count - had)
                time.sleep(0.05)
                # Less the default set's; the least of two, as ours may poll meanwhile.
                figures[count] = (min(self.count_commands(
                    "QUERY_Q_COUNTER", lambda: nldev.request(nldev.STAT_GET, address))
                    for _ in range(1 if modules else 2)) - 1) / count
            time.sleep(0.05)
            figures["scrape"] = 1000 * self.scrape()
            agent.exit()
            self.model.violations()
            return figures

        figures = alternate(measure, (STOCK, ()))
        for count in sizes:
            report(f"port read, {count} counters", figures[count], "commands a counter",
                   at_least=21, speedup=True)
        report("scrape, 192 counters", figures["scrape"], "ms", at_least=15, speedup=True)

    def test_init_during_scrapes(self):
        self.use()
        holder, agent, waits = self.process(), self.process(), []
        self.add_counters(holder, SWEEP - 1)
        self.model.delay(seconds=SLOW_QUERY, commands=["QUERY_Q_COUNTER"], times=10 ** 9)
        self.reader(f"cat {self.link.sysfs}/hw_counters/out_of_buffer")
        time.sleep(0.5)

        for _ in range(ROUNDS):
            self.model.commands()
            waits.append(max(init_times(agent, RC, 100)) / 1000)
            # Each QP's counter has a last query of its own.
            self.assertGreater(self.model.commands()["QUERY_Q_COUNTER"], 100 + SWEEP)
        report(f"one slow query, and the slowest RESET to INIT during sweeps of {SWEEP}",
               ([1000 * SLOW_QUERY] * ROUNDS, waits), "ms", at_most=SWEEP // 2)
