# SPDX-License-Identifier: GPL-2.0
"""What the kernel tells of a QP's progress and path, and of the times of a job's life."""

import ipaddress
import socket
import time
from types import SimpleNamespace

import devx
import nldev
from accounts import A, CMD, PEER, Accounting, request
from harness import PATIENCE, RESET, SEND, UD, WRITE, run, wait_for
from mlx4_harness import Mlx4Test
from mlx5_harness import Mlx5Test
from tool_harness import RETRY_EXCEEDED, ToolTest

HERE, DEAD = "192.0.2.1", "192.0.2.7"
NONE, OUTSTANDING, UNANSWERED, REFUSED = range(4)
RXE_PORT = 4791


def numbers(row, names, **more):
    """None stands for an attribute that is absent."""
    found = {name: row.get(getattr(A, name.upper())) for name in names.split()}
    return SimpleNamespace(**{name: data and nldev.number(data) for name, data in found.items()},
                           **more)


class Asking(Accounting):
    def attributes(self, command, extra):
        return [dict(row) for row in
                request(command, self.link_attributes() + nldev.pack(extra), nldev.DUMP)]

    def qp(self, qpn, query=True):
        rows = self.attributes(CMD.CONNECTION_GET, {A.QUERY: b""} if query else {})
        (row,) = [row for row in rows if nldev.number(row[A.QPN]) == qpn]
        return numbers(row, "work acked_psn received_psn udp_port traffic_class",
                       local=dict(nldev.unpack(row.get(A.LOCAL, b""))))

    def life(self, cgroup):
        (row,) = [row for row in self.attributes(CMD.ACCOUNT_GET, {})
                  if row.get(A.CGROUP) == cgroup.encode() + b"\0"]
        return numbers(row, "last_active first_error last_qp_gone first_link_down link_downs "
                            "last_link_down registered_bytes")


class Rxe(Asking, ToolTest):
    rows, jobs = ToolTest.rows, ToolTest.jobs

    def setUp(self):
        super().setUp()
        self.enable()
        self.began = int(time.time()) - 1

    def assert_meanwhile(self, seconds):
        self.assertTrue(self.began <= seconds <= time.time(), seconds)

    def test_psns_move_with_each_packet_and_only_a_query_gives_them(self):
        agent = self.talk(self.member("/job"), 1)
        before = [self.qp(qp) for qp in agent.qps]
        self.talk_again(agent, 5)
        sender, receiver = (self.qp(qp) for qp in agent.qps)
        self.assertEqual((sender.acked_psn - before[0].acked_psn,
                          receiver.received_psn - before[1].received_psn), (5, 5))
        self.assertEqual((sender.received_psn, sender.work), (before[0].received_psn, NONE))
        self.assertIsNone(self.qp(agent.qps[0], query=False).work)
        self.assertIsNone(self.qp(agent.qp(UD)).work)

    def test_send_that_nobody_answers_is_outstanding_and_does_not_move(self):
        agent = self.talk(self.member("/job"), 1)
        self.addCleanup(agent.process.kill)
        qp = agent.qp()
        agent.aim(DEAD)
        agent.connect(qp, 9999, timeout=12, retries=7)
        agent.start("send", qp, SEND, 1, 100)
        self.assert_settles(lambda: self.qp(qp).work, UNANSWERED)
        self.assertEqual(self.qp(qp).acked_psn, 0)

    def refused(self, timeout):
        """A job's send of several packets, to another process that has posted no receive."""
        sender, receiver = (self.talk(self.member("/job"), 1) for _ in range(2))
        self.addCleanup(sender.process.kill)
        sender.only_qp, receiver.only_qp = sender.qp(), receiver.qp()
        sender.connect(sender.only_qp, receiver.only_qp, timeout, retries=7)
        receiver.connect(receiver.only_qp, sender.only_qp)
        sender.start("send", sender.only_qp, SEND, 1, 10000)
        self.assert_settles(lambda: self.qp(sender.only_qp).work, REFUSED)
        return sender, receiver

    def assert_next_send_is_only_outstanding(self, agent, qp):
        """The QP has no timeout, and no peer."""
        agent.start("send", qp, SEND, 1, 100)
        wait_for(lambda: self.qp(qp).work != NONE)
        self.assertEqual(self.qp(qp).work, OUTSTANDING)

    def test_send_that_finds_no_receive_is_refused_also_while_it_is_sent_again(self):
        sender, _ = self.refused(timeout=0)
        self.assertEqual({self.qp(sender.only_qp).work for _ in range(300)}, {REFUSED})

    def test_refused_send_is_unanswered_once_its_peer_has_gone(self):
        sender, receiver = self.refused(timeout=14)
        receiver.exit()
        self.assert_settles(lambda: self.qp(sender.only_qp).work, UNANSWERED)

    def test_refusal_lapses_if_its_peer_has_gone_and_there_is_no_timeout(self):
        sender, receiver = self.refused(timeout=0)
        receiver.exit()
        self.assert_settles(lambda: self.qp(sender.only_qp).work, OUTSTANDING)

    def test_refusal_is_forgotten_once_the_send_is_received(self):
        sender, receiver = self.refused(timeout=0)
        receiver.do("receive", receiver.only_qp, 1)
        self.assertEqual(sender.finish(), [0])
        receiver.exit()
        self.assert_next_send_is_only_outstanding(sender, sender.only_qp)

    def test_timeout_is_forgotten_at_a_reset(self):
        agent = self.suffer(self.talk(self.member("/job"), 1), retries=2)
        self.addCleanup(agent.process.kill)
        qp = agent.failed_qp
        # The completion comes just before the error state, which may undo the first reset.
        for _ in range(2):
            agent.do("state", qp, RESET)
        agent.do("init", qp, 1)
        agent.connect(qp, 9999)
        self.assert_next_send_is_only_outstanding(agent, qp)

    def test_address_and_udp_port_are_those_of_the_packets(self):
        agent = self.talk(self.member("/job"), 1)
        agent.aim(DEAD)
        # With no neighbour, rxe would take the packet for its own and loop it back.
        run("ip link set dummy0 arp on")
        self.addCleanup(run, "ip link set dummy0 arp off")
        run(f"ip neighbour replace {DEAD} lladdr 02:00:00:00:00:07 dev dummy0")
        qpn = agent.qp()
        agent.connect(qpn, 9999, timeout=12, retries=0)
        # A raw socket gets only the packets that are delivered here.
        run(f"ip route add local {DEAD} dev dummy0")
        self.addCleanup(run, f"ip route del local {DEAD} dev dummy0")
        with socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_UDP) as wire:
            wire.settimeout(PATIENCE)
            self.assertEqual(agent.do("send", qpn, SEND, 1, 100), [RETRY_EXCEEDED])
            while (packet := wire.recv(2000))[22:24] != RXE_PORT.to_bytes(2, "big"):
                pass
        qp = self.qp(qpn, query=False)
        self.assertEqual((ipaddress.ip_address(qp.local[PEER.IP]).ipv4_mapped.packed,
                          qp.udp_port.to_bytes(2, "big"), qp.traffic_class),
                         (packet[12:16], packet[20:22], packet[1]))

    def test_times_appear_as_things_happen(self):
        agent = self.member("/job")
        unused = agent.qp()
        self.assertEqual(vars(self.life("/job")), dict(
            last_active=None, first_error=None, last_qp_gone=None, first_link_down=None,
            last_link_down=None, link_downs=0, registered_bytes=0))

        self.talk(agent, 1).do("destroy", unused)
        life = self.life("/job")
        self.assert_meanwhile(life.last_active)
        self.assertEqual((life.first_error, life.last_qp_gone), (None, None))
        time.sleep(1.1)
        self.assertEqual(self.life("/job").last_active, life.last_active)

        self.suffer(agent).exit()
        ended = self.life("/job")
        for moment in (ended.first_error, ended.last_qp_gone):
            self.assertTrue(life.last_active < moment <= time.time(), ended)
        self.assertIsNone(ended.registered_bytes)

    def test_link_downs_count_for_the_jobs_that_run_meanwhile(self):
        self.addCleanup(run, "ip link set dummy0 up")
        self.talk(self.member("/before"), 1).exit()
        self.life("/before")
        self.member("/during").qp()
        for count in (1, 2):
            time.sleep(count - 1)
            run("ip link set dummy0 down")
            self.assert_settles(lambda: self.life("/during").link_downs, count)
            self.assertIn(A.LINK_IS_DOWN, self.port())
            run("ip link set dummy0 up")
            wait_for(lambda: A.LINK_IS_DOWN not in self.port())
        self.member("/after").qp()
        life = self.life("/during")
        self.assertTrue(self.began <= life.first_link_down < life.last_link_down <= time.time())
        self.assertRegex(run("rdma-counters metrics"),
                         r'(?m)^rdma_job_link_downs_total{.*"/during".*} 2$')
        self.assertEqual([self.life(job).link_downs for job in ("/before", "/after")], [0, 0])

    def test_registered_memory_is_that_of_the_jobs_own_regions(self):
        self.enable("/jobs/*")
        for path in ("/jobs/1/a", "/jobs/1/b", "/jobs/2"):
            self.talk(self.member(path), 1)
        lengths = {int(line.split("mrlen ")[1].split()[0])
                   for line in run("rdma resource show mr").splitlines() if "pid" in line}
        self.assertEqual([{self.life("/jobs/1").registered_bytes // 2},
                          {self.life("/jobs/2").registered_bytes}], [lengths] * 2)

    def test_only_the_requester_has_a_remote_error_as_its_cause(self):
        sender, target = (self.talk(self.member(path), 1) for path in ("/sender", "/target"))
        own, theirs = sender.qp(), target.qp()
        sender.connect(own, theirs)
        target.connect(theirs, own)
        sender.do("send", own, WRITE, 1, 100, target.memory[0], target.memory[1] + 1)
        self.assertEqual(self.failed("/sender"), [(HERE, 1, "remote access error")])
        self.assert_settles(lambda: self.failed("/target"), [(HERE, 1, None)])


class Modelled(Asking):
    def setUp(self):
        super().setUp()
        self.use(**self.settings)
        self.addCleanup(self.adapter.unload)
        self.enable()

    def connected(self):
        agent = self.place(self.agent(), "/job")
        agent.do("lid", 1, 5)
        qp = agent.qp()
        agent.connect(qp, 77)
        return qp

    def assert_progress_is_told(self, qp):
        self.model.progress(qpn=qp, sent=10, acked=10, received=3)
        first = self.qp(qp)
        self.model.progress(qpn=qp, sent=17, acked=16, received=5)
        second = self.qp(qp)
        self.assertEqual((first.work, second.work, second.acked_psn - first.acked_psn,
                          second.received_psn - first.received_psn), (NONE, OUTSTANDING, 6, 2))
        self.assertEqual([self.count_commands("QUERY_QP", lambda: self.qp(qp, query))
                          for query in (False, True)], [0, 1])


class Mlx4(Modelled, Mlx4Test):
    settings = {}

    def test_mlx4_progress_costs_one_query(self):
        self.assert_progress_is_told(self.connected())


class Mlx5(Modelled, Mlx5Test):
    settings = {"devx": 1}

    def test_mlx5_progress_costs_one_query_and_names_the_kind_of_retry(self):
        qp = self.connected()
        self.assert_progress_is_told(qp)
        for retrying, work in (("timeout", UNANSWERED), ("rnr", REFUSED)):
            self.model.progress(qpn=qp, sent=1, retrying=retrying)
            self.assertEqual(self.qp(qp).work, work)

    def test_mlx5_devx_qp_has_progress(self):
        agent = self.place(self.agent(kind=devx.DevxAgent), "/job")
        self.assert_progress_is_told(agent.devx_qp(lid=5).number)

    def test_mlx5_cancelled_requests_are_no_first_error(self):
        qp = self.connected()
        self.model.cancel(qp=qp, count=1024)
        self.assertIsNone(self.life("/job").first_error)
        self.event(qp)
        self.assertIsNotNone(self.life("/job").first_error)
