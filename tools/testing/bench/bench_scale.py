# SPDX-License-Identifier: GPL-2.0
"""How costs grow with counters, QPs and accounts, on rxe. A nanosecond is one instruction."""

import os
import subprocess
import time
from pathlib import Path
from statistics import median

from accounts import A, CGROUPS
from harness import RC, UD, RxeTest
from messages import Messages
from ratios import alternate, init_times, report, report_alone

ROUNDS = 3


def slab_bytes():
    """A cache's count is exact only after a shrink has emptied the CPU's own slabs."""
    time.sleep(0.5)
    total = 0
    for name in Path("/sys/kernel/slab").glob("*"):
        if name.name.startswith(("kmalloc-", "radix_tree_node")) and "-cg-" not in name.name:
            (name / "shrink").write_text("1")
            total += int((name / "objects").read_text().split()[0]) * int(
                (name / "slab_size").read_text())
    return total


def time_and_memory(command):
    started = time.perf_counter()
    result = subprocess.run(["busybox", "time", "-f", "%M", *command.split()], check=True,
                            stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return {"ms": 1000 * (time.perf_counter() - started), "KiB": int(result.stderr)}


class Scale(Messages, RxeTest):
    @classmethod
    def setUpClass(cls):
        for number in range(5120):
            os.makedirs(CGROUPS / f"jobs/{number}")

    def tearDown(self):
        self.doCleanups()
        self.enable(retention=0)
        self.disable()

    def compare_inits(self, kind, add_counters):
        def measure(count):
            holder, agent = self.agent(), self.agent()
            add_counters(holder, count)
            init = median(init_times(agent, UD, 100))
            self.assertGreaterEqual(self.sets(), count)
            holder.exit()
            agent.exit()
            return init

        figures = [[measure(count) for count in (1, 512, 5120)] for _ in range(ROUNDS)]
        one, *more = zip(*figures)
        for count, times in zip((512, 5120), more):
            report(f"RESET to INIT by {kind}, 1 and {count} counters", (one, times), "us",
                   at_most=1.2)

    def sets(self):
        return self.port()[A.SETS]

    def test_init_among_processes(self):
        self.link.auto("pid on")
        self.compare_inits("process", lambda holder, count:
                           holder.do("create_in_children", UD, 1, count, 1))

    def test_init_among_jobs(self):
        self.enable("/jobs/*", retention=0)
        self.compare_inits("job", lambda holder, count: holder.do("create_in_jobs", 0, count))

    def test_listing_qps(self):
        self.link.auto("pid on")

        def measure(count):
            agent = self.agent()
            agent.do("create", RC, 1, count, 1)
            figures = time_and_memory("rdma statistic qp show")
            agent.exit()
            return figures

        time_and_memory("rdma statistic qp show")
        for unit, pair in alternate(measure, (1000, 10000), ROUNDS).items():
            report("listing 1,000 and 10,000 QPs", pair, unit, at_most=11)

    def test_listing_accounts(self):
        sizes = []

        def measure(count):
            self.enable("/jobs/*")
            agent = self.agent()
            agent.do("memory")
            agent.do("path", 1, 1)
            agent.do("short_jobs", 0, count)
            agent.exit()
            figures = time_and_memory("rdma-counters show --all")
            self.assertEqual(self.sets(), 0)

            held = slab_bytes()
            self.enable(retention=0)
            if count == 4000:
                sizes.append((held - slab_bytes()) / count - len("/jobs/1000"))
            return figures

        self.enable()
        time_and_memory("rdma-counters show --all")
        for unit, pair in alternate(measure, (400, 4000), ROUNDS).items():
            report("listing 400 and 4,000 accounts", pair, unit, at_most=11)
        report_alone("an ended account, less its path", sizes, "bytes", at_most=1024)

    def test_memory_for_a_bound_qp(self):
        qps, sizes = self.agent().do("create", RC, 1, 5000, 1), []
        for _ in range(ROUNDS):
            unbound = slab_bytes()
            self.assertEqual(self.enable(), (len(qps), 0))
            sizes.append((slab_bytes() - unbound) / len(qps))
            self.disable()
        report_alone("a bound QP", sizes, "bytes", at_most=128)
