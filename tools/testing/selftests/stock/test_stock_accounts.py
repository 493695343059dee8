# SPDX-License-Identifier: GPL-2.0
"""Accounts on drivers that have no per-QP counters: the stock rxe, and siw."""

import json
import os
import shlex
from subprocess import DEVNULL, PIPE

from cluster import totals_of
from harness import GuestTest, Link, add_rxe_link, attempt, run, use_provider, wait_for
from tool_harness import ToolCalls, ToolTest, as_login_node, inside, scratch

HERE, DEAD = "192.0.2.1", "192.0.2.7"
NOT_COUNTED = dict.fromkeys(totals_of(0))
# pyverbs cannot destroy a QP and keep its id. The arrays are rdma_addrinfo and ibv_qp_init_attr.
KEEP_ONLY_THE_ID = f"""
import signal
from ctypes import CDLL, byref, c_int, c_void_p
cm, address, id = CDLL("librdmacm.so.1"), c_void_p(), c_void_p()
hints, attributes = (c_int * 24)(0, 0, 2, 0x106), (c_int * 16)(*[0] * 8, 1, 1, 1, 1, 0, 2)
assert not (cm.rdma_getaddrinfo(b"{HERE}", b"7174", hints, byref(address)) or
            cm.rdma_create_ep(byref(id), address, None, attributes) or
            cm.rdma_connect(id, None) or cm.rdma_disconnect(id))
cm.rdma_destroy_qp(id)
print(flush=True)
signal.pause()
"""


def setUpModule():
    attempt("rdma link delete rxe0")
    attempt("rmmod rdma_rxe")
    run("modprobe --ignore-install rdma_rxe")


class Recorded(ToolCalls):
    def record(self):
        self.folder = scratch(self)
        self.start("rdma-counters", "monitor", "--output", self.folder / "jobs.jsonl",
                   stderr=DEVNULL)
        wait_for((self.folder / "jobs-now.json").exists)

    def answer(self, job, *keys):
        text = self.tool(f"job {job} --file {self.folder} --json", 0, as_login_node()).stdout
        return [json.loads(text)[key] for key in keys]

    def assert_live(self, cgroup, qps):
        self.assert_settles(lambda: [self.jobs().get(cgroup, {}).get(key) for key in (
            "state", "qps", "user", "stats", "totals", "complete")],
            ["live", qps, "root", {}, NOT_COUNTED, True])


class StockRxe(Recorded, ToolTest):
    def test_job_has_its_qps_peers_and_failures_and_no_totals(self):
        self.talk(self.member("/early"), 1)
        self.tool("enable")
        self.record()
        agent = self.talk(self.member("/ill"), 3)
        agent.aim(DEAD)
        self.suffer(agent)
        self.assert_live("/early", 2)
        self.assert_live("/ill", 3)
        self.assertEqual([row["peer"] for row in self.connections("--job ill").values()],
                         [HERE, HERE, DEAD])
        self.assertNotRegex(self.tool("metrics").stdout, r"(?m)^rdma_job_(sent|rec|err)")

        agent.exit()
        self.assert_settles(lambda: self.answer("ill", "state", "totals", "doubts"),
                            ["ended", NOT_COUNTED, []])
        self.assertEqual([(entry["peer"], entry["qps"]) for entry in
                          self.answer("ill", "failed")[0]], [(DEAD, 1)])
        self.assertEqual(self.failed("/early"), [])

    def test_stock_tool_sees_no_counter_and_the_port_counts_on(self):
        self.tool("enable")
        self.talk(self.member("/job"), 3)
        self.assert_settles(lambda: self.link.totals()["rdma_sends"], 3)
        self.assertEqual([run(f"rdma statistic qp {what}") for what in ("show", "mode")],
                         ["", "link rxe0/1 mode qp auto off \n"])
        self.assertRegex(self.tool("check").stdout,
                         r"(?s)^rxe0/1 can list jobs, but not count.*errors: +for the whole port")

        self.tool("disable")
        self.assertEqual(self.jobs()["/job"]["qps"], 0)


class Siw(Recorded, GuestTest):
    link = Link("siw0")

    def setUp(self):
        add_rxe_link()
        run("rdma link delete rxe0")
        use_provider("siw")
        run("modprobe -a iw_cm rdma_ucm")
        attempt("modprobe libcrc32c")
        run(f"insmod {os.environ['GUEST_BUILD']}/siw/siw.ko")
        self.addCleanup(run, "rmmod siw")
        run("rdma link add siw0 type siw netdev dummy0")
        self.addCleanup(run, "rdma link delete siw0")
        self.tool("enable")
        self.record()

    def test_job_on_a_port_with_no_statistics_has_an_account_and_a_peer(self):
        server = self.start(*shlex.split(inside("/server")), "rping", "-s", "-a", HERE,
                            stderr=DEVNULL)
        wait_for(lambda: "LISTEN" in run("rdma resource show cm_id"))
        client = self.start(*shlex.split(inside("/client")), "rping", "-c", "-a", HERE)
        self.assert_live("/server", 1)
        self.assert_live("/client", 1)
        self.assertFalse((self.link.sysfs / "hw_counters").exists())
        self.assert_settles(lambda: [(row["peer"], row["peer_qpn"]) for job in ("server", "client")
                                     for row in self.connections(f"--job {job}").values()],
                            [(HERE, None)] * 2)
        self.assertTrue(json.loads(self.tool("check --json").stdout)["links"][0]
                        ["failures_by_event"])

        # rping's server does not always end when its client has gone.
        for process in (client, server):
            process.kill()
            process.wait()
        self.assert_settles(lambda: self.answer("server", "state", "totals", "doubts"),
                            ["ended", NOT_COUNTED, []])

    def test_link_that_has_never_been_up_is_down_though_it_has_sent_no_event(self):
        self.assertIn('"down":false', self.tool("snapshot").stdout)
        run("rdma link delete siw0")
        self.addCleanup(run, "ip link set dummy0 up")
        run("ip link set dummy0 down")
        run("rdma link add siw0 type siw netdev dummy0")
        self.assertIn('"down":true', self.tool("snapshot").stdout)

    def test_qp_gets_no_peer_from_the_last_qp_with_its_number(self):
        self.start("rping", "-s", "-a", HERE, stderr=DEVNULL)
        wait_for(lambda: "LISTEN" in run("rdma resource show cm_id"))
        keeper = self.start("/usr/bin/python3", "-c", KEEP_ONLY_THE_ID, stdout=PIPE)
        keeper.stdout.readline()
        (number,) = [row["lqpn"] for row in json.loads(run("rdma -j resource show cm_id"))
                     if row.get("pid") == keeper.pid]

        agent = self.member("/job")
        wait_for(lambda: agent.qp() == number)
        self.rows()
        self.assertIsNone(self.connections()[number]["peer"])

    def try_exchange(self, job, room, size):
        """Return whether it has connected. The server sends first, and siw may refuse that."""
        server = self.start(*shlex.split(inside(job)), "ucmatose", "-b", HERE, "-S", str(room),
                            "-C", "1", stdout=DEVNULL, stderr=DEVNULL)
        wait_for(lambda: "LISTEN" in run("rdma resource show cm_id"))
        client = self.start(*shlex.split(inside("/client")), "stdbuf", "-oL", "ucmatose", "-s",
                            HERE, "-S", str(size), "-C", "1", stdout=PIPE, stderr=DEVNULL)
        wait_for(lambda: server.poll() is not None or job in self.jobs() and self.failed(job))
        for process in (server, client):
            process.kill()
            process.wait()
        return "receiving data" in client.stdout.read()

    def exchange(self, job, room, size):
        """Messages of one size meet receives of another. Return the receiver's failures."""
        wait_for(lambda: self.try_exchange(job, room, size))
        return self.failed(job)

    def test_failure_is_learnt_from_its_event_and_an_orderly_close_is_none(self):
        self.assertEqual(self.exchange("/well", 100, 100), [])
        self.assertEqual(self.failed("/client"), [])
        self.assertEqual(self.exchange("/ill", 100, 200), [(HERE, 1, None)])
