# SPDX-License-Identifier: GPL-2.0
"""What the tests of the rdma-counters command share."""

import json
import os
import re
import shlex
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from harness import SEND, TOP, GuestTest, Link, add_rxe_link, attempt, busy, run, wait_for

FILES = TOP / "tools/rdma-counters"
RETRY_EXCEEDED = 12
OUT_OF_RETRIES = "transport retry counter exceeded"

# A cgroup's name, and how it reads on a terminal, in JSON and in a label.
HOSTILE = [
    (b'/a"},b="\\', r'/a"},b="\\', '/a"},b="\\', '/a"},b="\\'),
    (b"/\x1b[2J\r%n", r"/\x1b[2J\x0d%n", "/\x1b[2J\r%n", r"/\x1b[2J\x0d%n/"),
    (b"/\xff", r"/\xff", r"/\xff/", r"/\xff/"),
    (b"/\xfe", r"/\xfe", r"/\xfe/", r"/\xfe/"),
    (b"/\\xff", r"/\\xff", r"/\xff", r"/\xff"),
    (b"/\xed\xa0\x80\xc0\xaf\xe2\x82", r"/\xed\xa0\x80\xc0\xaf\xe2\x82",
     r"/\xed\xa0\x80\xc0\xaf\xe2\x82/", r"/\xed\xa0\x80\xc0\xaf\xe2\x82/"),
    ("/\x9b\x7f".encode(), r"/\xc2\x9b\x7f", "/\x9b\x7f", r"/\xc2\x9b\x7f/"),
    ("/é日😀\u202e".encode(), r"/é日😀\xe2\x80\xae", "/é日😀\u202e", "/é日😀\u202e"),
]


def table(text):
    """Each row's cells, and the fields listed below it."""
    return [(re.split(r"  +", row), {name: int(value) for name, value in
                                     re.findall(r"^ +(\w+) (\d+)$", fields, re.M)})
            for row, fields in re.findall(r"^(\S+/\d .*)\n((?: .*\n)*)", text, re.M)]


def scratch(test):
    return Path(test.enterContext(tempfile.TemporaryDirectory()))


def folder_of(cgroup):
    return Path("/sys/fs/cgroup" + os.fsdecode(cgroup))


def make_cgroup(cgroup):
    folder_of(cgroup).mkdir(parents=True, exist_ok=True)
    return folder_of(cgroup) / "cgroup.procs"


def inside(cgroup):
    """A prefix that starts a command there."""
    return shlex.join(["sh", "-c", 'echo 0 >"$0" && exec "$@"', str(make_cgroup(cgroup))])


def as_user(uid):
    """Root's files stay readable, wherever the checkout is."""
    return (f"setpriv --reuid={uid} --inh-caps=-all,+dac_read_search "
            "--ambient-caps=+dac_read_search")


def recorded_span(folder, host):
    """What that host's recorder vouches for now."""
    with open(folder / f"{host}-now.json") as file:
        return json.loads(file.readline())


def as_login_node():
    """A prefix for a command that sees the files, and none of the kernel's accounts."""
    return f"{inside('/login')} unshare --cgroup"


class ToolCalls:
    def tool(self, words, status=0, prefix=""):
        result = attempt(f"{prefix} rdma-counters {words}")
        self.assertEqual(result.returncode, status, f"{words}: {result.stderr}")
        return result

    def rows(self):
        return json.loads(self.tool(f"show {self.link.name} --json").stdout)

    def jobs(self):
        return {row["cgroup"]: row for row in self.rows() if row["cgroup"]}

    def failed(self, cgroup):
        return [(entry["peer"], entry["qps"], entry["cause"])
                for entry in self.jobs()[cgroup]["failed"]]

    def parts(self, name):
        """Of a job or a state: the QPs and the busy fields, by peer or by module and peer."""
        (row,) = [row for row in self.rows() if name in (row["cgroup"], row["state"])]
        self.assertEqual(sum((busy(part["stats"]) for part in row["peers"]), Counter()),
                         busy(row["stats"]))
        return {(part["module"], part["peer"]) if part["module"] else part["peer"]:
                (part["qps"], busy(part["stats"])) for part in row["peers"]}

    def connections(self, words="", prefix=""):
        output = self.tool(f"connections {self.link.name} --json {words}", 0, prefix).stdout
        return {row["qpn"]: row for row in json.loads(output)}

    def start(self, *command, **options):
        process = self.enterContext(subprocess.Popen(command, text=True, **options))
        self.addCleanup(process.kill)
        return process

    def member(self, cgroup, agent=None):
        agent = agent or self.agent()
        make_cgroup(cgroup).write_text(str(agent.pid))
        return agent


class ToolTest(ToolCalls, GuestTest):
    """Each test has a new rxe0, and so no accounts."""

    link = Link("rxe0")

    def setUp(self):
        if self.link.sysfs.exists():
            run("rdma link delete rxe0")
        add_rxe_link()
        self.addCleanup(attempt, "rdma link delete rxe0")
        wait_for(lambda: "ffff" in (self.link.sysfs / "gids/1").read_text())

    def add_rxe1(self):
        run("ip link add dummy1 up type dummy")
        self.addCleanup(run, "ip link delete dummy1")
        run("rdma link add rxe1 type rxe netdev dummy1")
        self.addCleanup(attempt, "rdma link delete rxe1")

    def talk(self, agent, count):
        """Through two new QPs of one process."""
        if not hasattr(agent, "memory"):
            agent.memory = agent.do("memory")
            agent.do("path", 1, 1)
        agent.qps = first, second = agent.qp(receives=512), agent.qp(receives=512)
        agent.connect(first, second)
        agent.connect(second, first)
        self.talk_again(agent, count)
        return agent

    def talk_again(self, agent, count):
        first, second = agent.qps
        agent.do("receive", second, count)
        self.assertEqual(agent.do("send", first, SEND, count, 1000, second), [0])

    def suffer(self, agent, retries=3):
        """Send 100 bytes to a QP that does not exist. The agent must have talked."""
        agent.failed_qp = qp = agent.qp()
        agent.connect(qp, 9999, timeout=12, retries=retries)
        self.assertEqual(agent.do("send", qp, SEND, 1, 100), [RETRY_EXCEEDED])
        return agent

    def visit(self, cgroups):
        """One process makes a job of each cgroup, and all but the last end."""
        agent = self.agent()
        for cgroup in cgroups:
            self.member(cgroup, agent).do("destroy", agent.qp())
        return agent
