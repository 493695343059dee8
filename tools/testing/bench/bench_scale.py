# SPDX-License-Identifier: GPL-2.0
"""How costs grow with counters, QPs and accounts, on rxe. A nanosecond is one instruction."""

import os
import signal
import subprocess
import time
from pathlib import Path
from statistics import median

from accounts import A, CGROUPS
from harness import RC, UD, RxeTest
from messages import Messages
from ratios import alternate, busy_time, init_times, report, report_alone

ROUNDS, TRIES, MOST, TIMED, IDLE_SECONDS = 3, 9, 5120, 15, 8


def slab_bytes():
    """A cache's count is exact only after a shrink has emptied the CPU's own slabs."""
    time.sleep(0.5)
    total = 0
    for name in Path("/sys/kernel/slab").glob("*"):
        if name.name.startswith(("kmalloc-", "radix_tree_node")):
            (name / "shrink").write_text("1")
            total += int((name / "objects").read_text().split()[0]) * int(
                (name / "slab_size").read_text())
    return total


def sleep_in_jobs(count):
    """Return the processes, which have gone to sleep."""
    pids = [os.posix_spawnp("busybox", ["sleep", "inf"], os.environ) for _ in range(count)]
    for number, pid in enumerate(pids):
        (CGROUPS / f"jobs/{number}/cgroup.procs").write_text(str(pid))
    time.sleep(3)
    return pids


def listing(command):
    """Return a function that measures it. The time of an empty listing is taken off.

    Waiting for the host's files does not count, as it varies by more than a short listing
    takes. It needs GNU time: busybox's prints four times the memory.
    """
    def measure(empty=0):
        started = busy_time()
        result = subprocess.run(["time", "-f", "%M", *command.split()], check=True,
                                stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        return {"ms": (busy_time() - started) / 1e6 - empty, "KiB": int(result.stderr)}

    empty = min(measure()["ms"] for _ in range(TRIES))
    return lambda: min((measure(empty) for _ in range(TRIES)), key=lambda figures: figures["ms"])


class Scale(Messages, RxeTest):
    @classmethod
    def setUpClass(cls):
        for number in range(MOST + TIMED):
            os.makedirs(CGROUPS / f"jobs/{number}")

    def tearDown(self):
        self.doCleanups()
        self.expire_accounts()

    def compare_inits(self, kind, switch_on, add_counters, first_job):
        """Each QP that is timed is the first of its process or job, and gets a new counter."""
        def measure(count):
            switch_on()
            holder, agent = self.agent(), self.agent()
            add_counters(holder, count)
            self.assertEqual(self.sets(), count)
            init = median(init_times(agent, UD, TIMED, first_job))
            holder.exit()
            agent.exit()
            return init

        figures = [[measure(count) for count in (1, 512, MOST)] for _ in range(ROUNDS)]
        one, *more = zip(*figures)
        for count, times in zip((512, MOST), more):
            report(f"RESET to INIT by {kind}, 1 and {count} counters", (one, times), "us",
                   at_most=1.2)

    def sets(self):
        return self.port()[A.SETS]

    def test_init_among_processes(self):
        self.compare_inits("process", lambda: self.link.auto("pid on"), lambda holder, count:
                           holder.do("create_in_children", UD, 1, count, 1), 0)

    def test_init_among_jobs(self):
        self.compare_inits("job", lambda: self.enable("/jobs/*", retention=0), lambda holder, count:
                           holder.do("create_in_jobs", 0, count), MOST)

    def test_idle_port(self):
        """The jobs keep a QP and a process each, and nobody reads. The rest is taken off."""
        def busy_share():
            began, busy = time.monotonic_ns(), busy_time()
            time.sleep(IDLE_SECONDS)
            return 100 * (busy_time() - busy) / (time.monotonic_ns() - began)

        def measure(count):
            self.enable("/jobs/*", retention=0)
            agent = self.agent()
            agent.do("create_in_jobs", 0, count)
            sleepers = sleep_in_jobs(count)
            share = min(busy_share(), busy_share())
            self.assertEqual(self.sets(), count)
            began = time.monotonic()
            self.disable()
            report_alone(f"disable with {count} live jobs", [time.monotonic() - began], "s",
                         at_most=1)
            share -= busy_share()
            for pid in sleepers:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
            agent.exit()
            return share

        for count in (200, 2000):
            report_alone(f"an idle port with {count} live jobs, of a CPU at an instruction a "
                         "nanosecond", [measure(count)], "%", at_most=0.09)

    def test_disable_with_peers(self):
        count, agent = 2000, self.agent()
        self.enable("/jobs/*", retention=0, peers=True)
        agent.do("path", 1, 1)
        for job in range(count):
            qp = self.place(agent, f"/jobs/{job}").qp()
            agent.connect(qp, qp)
        self.assertEqual(self.sets(), 2 * count + 1, "QP 1 has one too")
        began = time.monotonic()
        self.disable()
        report_alone(f"disable with {count} jobs, each with a total by peer",
                     [time.monotonic() - began], "s", at_most=1)
        agent.exit()

    def test_listing_qps(self):
        self.link.auto("pid on")
        time_and_memory = listing("rdma statistic qp show")

        def measure(count):
            agent = self.agent()
            agent.do("create", RC, 1, count, 1)
            figures = time_and_memory()
            agent.exit()
            return figures

        for unit, pair in alternate(measure, (1000, 10000), ROUNDS).items():
            report("listing 1,000 and 10,000 QPs", pair, unit, at_most=11)

    def test_listing_accounts(self):
        self.enable()
        time_and_memory, sizes = listing("rdma-counters show --all"), []

        def measure(count):
            self.enable("/jobs/*")
            agent = self.agent()
            agent.do("memory")
            agent.do("path", 1, 1)
            agent.do("short_jobs", 0, count)
            agent.exit()
            figures = time_and_memory()
            self.assertEqual(self.sets(), 0)

            held = slab_bytes()
            self.enable(retention=0)
            if count == 4000:
                sizes.append((held - slab_bytes()) / count - len("/jobs/1000"))
            return figures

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
