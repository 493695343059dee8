# SPDX-License-Identifier: GPL-2.0
"""What counting costs an application. A nanosecond here is one guest instruction."""

from statistics import median

from accounts import SLURM, Accounting
from devx import DevxAgent
from harness import RC, GuestTest, Link, RxeTest, add_rxe_link, attempt, run, unload_core
from mlx5_harness import STOCK, Mlx5Test
from ratios import ROUNDS, alternate, busy_time, init_times, report

BATCHES, BATCH, LIVES, BUDGET = 200, 64, 1000, 192
GOALS = {"instructions": 1.02, "commands": 1}
# The rounds of a QP's life differ by more than its distance from the goal.
LIFE_ROUNDS = 3 * ROUNDS


class Life(Accounting, Mlx5Test):
    def life(self, agent):
        """With the model's answers, the instructions of a QP from its creation to its end."""
        self.model.commands()
        started = busy_time()
        inits = init_times(agent, RC, LIVES)
        return {"instructions": (busy_time() - started) / LIVES,
                "commands": round(sum(self.model.commands().values()) / LIVES),
                "instructions in INIT": 1000 * median(inits)}

    def test_life_in_auto_mode(self):
        def measure(modules):
            self.use(modules)
            self.link.auto("pid on")
            agent, figures = self.process(), {}
            for case in ("its own counter", "a counter that exists"):
                figures |= {(case, unit): value for unit, value in self.life(agent).items()}
                agent.qp()
            agent.exit()
            self.assertTrue(not self.model.violations() or modules)
            return figures

        for (case, unit), pair in alternate(measure, (STOCK, ()), LIFE_ROUNDS).items():
            report(f"a QP's life with {case}", pair, unit, at_most=GOALS.get(unit))
        self.adapter.unload()

    def test_life_with_accounting(self):
        def measure(modules):
            self.use(modules)
            if not modules:
                run("rdma-counters enable")
            agent = self.place(self.process(), f"{SLURM}/job_1/step_0/user/task_0")
            agent.qp()
            figures = self.life(agent)
            agent.exit()
            self.adapter.unload()
            return figures

        for unit, pair in alternate(measure, (STOCK, ()), LIFE_ROUNDS).items():
            report("a QP's life uncounted on stock, and in a job", pair, unit,
                   at_most=GOALS.get(unit))

    def devx_set_up(self, in_job, goal):
        """These rounds differ even more than a life's, and are short."""
        def measure(modules):
            self.use(modules, devx=1)
            if in_job and not modules:
                run("rdma-counters enable")
            agent = self.place(self.agent(kind=DevxAgent), f"{SLURM}/job_1/step_0/user/task_0")
            self.model.commands()
            started = busy_time()
            agent.do("devx_many", 1, LIVES)
            figures = {"instructions": (busy_time() - started) / LIVES,
                       "commands": round(sum(self.model.commands().values()) / LIVES)}
            self.assertTrue(modules or not in_job or self.row(f"{SLURM}/job_1").qps == LIVES)
            agent.exit()
            self.adapter.unload()
            return figures

        for unit, pair in alternate(measure, (STOCK, ()), 5 * ROUNDS).items():
            report(f"set-up of each of {LIVES} DEVX QPs, on stock and "
                   f"{'in a job' if in_job else 'with accounting off'}", pair, unit, at_most=goal)

    def test_devx_set_up_in_a_job(self):
        self.devx_set_up(True, 1.05)

    def test_devx_set_up_with_accounting_off(self):
        self.devx_set_up(False, 1.02)

    def test_miss_against_hit(self):
        self.use()
        run("rdma-counters enable")
        inside, outside = (self.place(self.process(), f"{SLURM}/job_{name}/step_0/user/task_0")
                           for name in ("inside", "outside"))
        inside.qp()
        for number in range(BUDGET - 1):
            self.place(outside, f"{SLURM}/job_{number}").qp()
        self.place(outside, f"{SLURM}/job_outside/step_0/user/task_0")

        misses = self.link.misses()
        for unit, pair in alternate(self.life, (inside, outside)).items():
            report(f"a hit and a miss among {BUDGET} jobs", pair, unit, at_most=2)
        self.assertEqual(self.link.misses() - misses, ROUNDS * LIVES)
        self.doCleanups()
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
