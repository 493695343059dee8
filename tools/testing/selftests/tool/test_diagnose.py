# SPDX-License-Identifier: GPL-2.0
"""diagnose and snapshot on live jobs, and what they rest on. tools/testing/faults has many more."""

import ctypes
import json
import os
import random
import signal
import sys
import time
from datetime import datetime
from subprocess import PIPE

import devx
from devx import QP_LID, QP_PEER, DevxAgent
from harness import SEND, TOP, GuestTest, run, wait_for
from mlx5_harness import Mlx5Test
from tool_harness import ToolCalls, ToolTest, as_login_node, as_user, folder_of, scratch

sys.path.append(str(TOP / "tools/testing/faults"))

import catalogue  # noqa: E402
from fabric import NODES, Fabric  # noqa: E402
from inject import run_case  # noqa: E402
from judge import judge  # noqa: E402

STEP = "/system.slice/slurmstepd.scope/job_7/step_3/user/task_0"
PTRACE_CONT, PTRACE_ATTACH = 7, 16


def verdict_of(text):
    answer = json.loads(text)
    return answer["verdict"], *(suspect["pid"] or suspect["address"]
                                for suspect in answer["suspects"])


class OneLink(ToolTest):
    def setUp(self):
        super().setUp()
        self.tool("enable")

    def diagnose(self, job, prefix=""):
        return verdict_of(self.tool(f"diagnose {job} --json", 0, prefix).stdout)

    def test_row_has_registered_memory_and_its_times(self):
        def times():
            row = self.jobs()["/job"]
            return {key: start <= datetime.fromisoformat(row[key]).timestamp() <= time.time()
                    for key in ("last_active", "first_error", "last_qp_gone") if row[key]}

        start, agents = int(time.time()), [self.member("/job") for _ in range(2)]
        agents[0].qp()
        self.assertEqual((self.jobs()["/job"]["registered_bytes"], times()), (0, {}))
        for agent in agents:
            self.talk(agent, 1)
        # Each agent has registered its buffer.
        self.assertEqual((self.jobs()["/job"]["registered_bytes"], times()),
                         (2 * 16384, dict(last_active=True)))
        self.suffer(agents[0])
        self.assertRegex(self.tool("metrics").stdout,
                         r'(?s)\nrdma_job_registered_bytes\S+ 32768\n.*'
                         r'\nrdma_job_last_active_time_seconds\S+ \d{10}\n.*'
                         r'\nrdma_job_first_error_time_seconds\S+ \d{10}\n')
        for agent in agents:
            agent.exit()
        self.assertEqual((self.jobs()["/job"]["registered_bytes"], times()),
                         (None, dict(last_active=True, first_error=True, last_qp_gone=True)))

    def test_connections_have_their_path_process_and_progress(self):
        agent = self.talk(self.member(STEP, self.agent("env SLURM_PROCID=2 RANK=11")), 1)
        lost = agent.qp()
        agent.connect(lost, 9999, timeout=16, retries=7)
        agent.start("send", lost, SEND, 1, 100)
        self.addCleanup(agent.process.kill)
        rows = self.connections("--job 7 --query")
        self.assertEqual({qp: row["progress"] for qp, row in rows.items()},
                         dict.fromkeys(agent.qps, "idle") | {lost: "waiting"})
        self.assertEqual([rows[lost][key] for key in ("local", "traffic_class", "rank", "step",
                                                      "process_state")],
                         ["192.0.2.1", 0, 11, "3", "running"])
        self.assertIn(rows[lost]["udp_port"], range(49152, 65536))
        self.assertRegex(self.tool("connections --job 7 --query").stdout,
                         rf" {lost} RC +RTS +waiting .* {agent.pid} +11 running ")

        freezer = folder_of(STEP) / "cgroup.freeze"
        freezer.write_text("1")
        self.addCleanup(freezer.write_text, "0")
        self.assert_settles(lambda: self.connections()[lost]["process_state"], "frozen")
        self.assertNotIn("progress", self.connections()[lost])

    def test_owner_needs_no_privilege_and_others_learn_nothing(self):
        agent = self.member("/job", self.agent(f"{as_user(1000)} env RANK=5"))
        self.talk(agent, 1)
        self.assertEqual(self.diagnose("/job", as_user(1000)), ("idle",))
        agent.process.send_signal(signal.SIGSTOP)
        self.addCleanup(agent.process.kill)
        self.assertIn(f"rank 5 (pid {agent.pid} on guest) is stopped",
                      self.tool("diagnose /job", 0, as_user(1000)).stdout)
        # /proc shows anyone a process's state, and only its owner its environment.
        self.assertIn(f": pid {agent.pid} on guest is stopped",
                      self.tool("diagnose /job", 0, as_user(1001)).stdout)

        self.tool("enable --keep --private")
        self.assertEqual(self.diagnose("/job", as_user(1000)), ("rank_stopped", agent.pid))
        self.assertRegex(self.tool("diagnose /job", 0, as_user(1001)).stdout, "^No record of job")
        self.assertEqual([json.loads(line)["kind"] for line in
                          self.tool("snapshot", 0, as_user(1001)).stdout.splitlines()], ["link"])

    def test_traced_rank_is_stopped_only_while_its_tracer_holds_it(self):
        agent = self.talk(self.member("/job"), 1)
        self.addCleanup(agent.process.kill)
        ptrace = ctypes.CDLL(None).ptrace
        self.assertEqual(ptrace(PTRACE_ATTACH, agent.pid, None, None), 0)
        os.waitpid(agent.pid, 0)
        self.assertEqual(self.diagnose("/job"), ("rank_stopped", agent.pid))

        # As under strace, it is held nearly all the time, and yet it runs.
        asker = self.start("rdma-counters", "diagnose", "/job", "--json", stdout=PIPE)
        while asker.poll() is None:
            os.kill(agent.pid, signal.SIGWINCH)
            ptrace(PTRACE_CONT, agent.pid, None, None)
            os.waitpid(agent.pid, 0)
            time.sleep(0.05)
        self.assertEqual(verdict_of(asker.stdout.read()), ("idle",))

    def test_environment_that_cannot_be_read_holds_nothing_up(self):
        agent = self.talk(self.member("/job", self.agent("env RANK=5")), 1)
        os.mkfifo(pipe := scratch(self) / "never")
        run(f"mount --bind {pipe} /proc/{agent.pid}/environ")
        self.addCleanup(run, f"umount /proc/{agent.pid}/environ")
        agent.process.send_signal(signal.SIGSTOP)
        self.addCleanup(agent.process.send_signal, signal.SIGCONT)
        self.assertIn(f": pid {agent.pid} on guest is stopped",
                      self.tool("diagnose /job", 0, "timeout 60").stdout)


class SixLinks(ToolCalls, GuestTest):
    @classmethod
    def setUpClass(cls):
        cls.fabric = Fabric()
        cls.addClassCleanup(cls.fabric.close)

    def test_some_seeded_faults(self):
        faults = catalogue.FAULTS
        for fault in (catalogue.cable_pulled, catalogue.black_hole_hangs, catalogue.no_receives):
            record = run_case(self.fabric, faults, faults.index(fault))
            self.assertEqual(judge(record, scratch(self), as_login_node()), ("right", []), fault)

    def test_live_job_needs_no_file(self):
        job = self.fabric.start(NODES, "all")
        self.addCleanup(self.fabric.heal)
        self.fabric.lose([4], 100)
        wait_for(lambda: "waiting" in self.tool(f"connections --job {job.name} --query").stdout)
        started = time.monotonic()
        text = self.tool(f"diagnose {job.name}").stdout
        print(f"# a live job: {time.monotonic() - started:.1f} s")
        self.assertRegex(text, r"^Job \d+ hangs: node4/1 of guest \(198.51.100.4\) does not answer")


class WithMlx5(ToolCalls, Mlx5Test):
    def begin(self, **settings):
        self.use(devx=1, **settings)
        self.addCleanup(self.adapter.unload)
        self.addCleanup(self.model.heal)
        self.tool(f"enable {self.link.name}")
        self.random = random.Random(os.environ.get("SEED", "1"))

    def new_rank(self):
        """A process with one QP."""
        rank = self.member("/job", self.agent(kind=DevxAgent))
        rank.only_qp = rank.create(devx.CREATE_QP, devx.WHOLE)
        return rank

    def connect(self, rank, lid, peer=77):
        rank.modify(rank.only_qp, devx.RST2INIT, devx.QP_PORT, 1)
        rank.modify(rank.only_qp, devx.INIT2RTR, QP_PEER, peer & 0xff, QP_PEER - 1, peer >> 8,
                    QP_LID, lid & 0xff, QP_LID - 1, lid >> 8)
        rank.modify(rank.only_qp, devx.RTR2RTS)
        return rank.only_qp.number

    def diagnose(self, meanwhile=lambda step: None):
        process, step = self.start("rdma-counters", "diagnose", "/job", "--json", stdout=PIPE), 0
        while process.poll() is None:
            meanwhile(step := step + 1)
            time.sleep(0.1)
        return verdict_of(process.stdout.read())

    def test_mlx5_devx_qps_tell_who_posts_no_receives(self):
        self.begin()
        lid = int((self.link.sysfs / "lid").read_text(), 16)
        ranks = [self.new_rank() for _ in range(4)]
        self.random.shuffle(ranks)
        qpns = [self.connect(rank, lid, ranks[number ^ 1].only_qp.number)
                for number, rank in enumerate(ranks)]
        self.assertEqual(self.connections()[qpns[0]]["local"], f"lid:{lid}")
        self.assertEqual(self.diagnose(), ("idle",))
        self.assertEqual(self.diagnose(lambda step: self.model.progress(
            qpn=qpns[0], sent=step + 1, acked=step)), ("healthy",))
        time.sleep(self.random.random())
        self.model.progress(qpn=qpns[0], sent=9, acked=8, retrying="rnr")
        self.assertEqual(self.diagnose(), ("receiver_not_ready", ranks[1].pid))

    def test_mlx5_congestion_is_at_the_link_that_is_sent_to(self):
        self.begin(roce_accl=1)
        qpns = {lid: self.connect(self.new_rank(), lid) for lid in (50, 60, 70)}
        lid, rate = self.random.choice(list(qpns)), self.random.randint(300, 3000)

        def send(step, notifications):
            self.model.progress(qpn=qpns[lid], sent=step + 1, acked=step)
            self.model.event(field="roce_slow_restart_cnps", qp=qpns[lid], count=notifications)

        self.assertEqual(self.diagnose(lambda step: send(step, 1)), ("healthy",))
        time.sleep(self.random.random())
        self.assertEqual(self.diagnose(lambda step: send(step, rate)), ("congestion", f"lid:{lid}"))

    def test_mlx5_adapter_that_hangs_is_reported(self):
        self.begin()
        self.connect(self.new_rank(), 50)
        self.model.delay(seconds=50, commands=["QUERY_QP"])
        self.addCleanup(self.model.heal)
        answer = json.loads(self.tool("diagnose /job --json").stdout)
        self.assertEqual((self.model.held(), answer["verdict"], answer["missing_hosts"]),
                         ({"QUERY_QP": 1}, "unknown", ["guest"]))
        self.assertRegex(answer["evidence"][0], "^The adapter of mlx5_0/1 of guest.* not answer")
