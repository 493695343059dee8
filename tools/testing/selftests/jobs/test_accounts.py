# SPDX-License-Identifier: GPL-2.0
"""Job accounts in the kernel, with real traffic on rxe."""

import errno
import os
import re
import resource
import select
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import accounts
import nldev
import wire
from accounts import CGROUPS, CMD, SLURM, A, Accounting, Subscriber, container
from harness import HAS_CHECKERS, NOBODY, RC, RxeTest, acting_as, new_namespace, run, wait_for
from wire import loop

KUBERNETES = ["/kubepods.slice/kubepods-pod*.slice",
              "/kubepods.slice/kubepods-*.slice/kubepods-*-pod*.slice"]


class AccountsTest(Accounting, RxeTest):
    def setUp(self):
        super().setUp()
        self.addCleanup(self.clean_up)

    def task(self, path, sends=0):
        """A process in that cgroup, with a QP that is connected to itself."""
        agent = self.place(self.agent(), path)
        agent.do("memory")
        agent.do("path", 1, 1)
        agent.qpn = agent.qp(receives=512)
        agent.connect(agent.qpn, agent.qpn)
        self.talk(agent, sends)
        return agent

    def talk(self, agent, sends):
        agent.do("receive", agent.qpn, sends)
        self.send(agent, agent, sends)

    def subscribe(self):
        subscriber = Subscriber()
        self.addCleanup(subscriber.sock.close)
        return subscriber

    def assert_jobs(self, expected):
        self.assert_settles(self.jobs, expected)
        self.assert_rows_add_up()

    def short_jobs(self, first, count):
        """Return the process that is going through them."""
        for number in range(first, first + count):
            os.makedirs(CGROUPS / f"jobs/{number}")
        agent = self.agent()
        agent.do("memory")
        agent.do("path", 1, 1)
        agent.start("short_jobs", first, count)
        return agent


class Jobs(AccountsTest):
    def test_job_of_many_processes_shares_one_set(self):
        self.enable("/system.slice/*slurmstepd.scope/*")
        subscriber = self.subscribe()
        tasks = [self.task(f"{SLURM}/job_7/step_0/user/task_{n}", 10 ** (n % 3)) for n in range(4)]
        other = self.task("/user.slice/session", 5)
        self.assert_jobs({f"{SLURM}/job_7": ("live", loop(112)),
                          "/user.slice/session": ("live", loop(5))})
        self.assertEqual(([row.qps for row in self.rows()], self.port()[A.SETS]), ([4, 1, 0, 0], 2))

        # The stock tool names a process that is still there.
        tasks.pop(0).exit()
        self.assertEqual([row["pid"] for row in self.link.rows()], [tasks[0].pid, other.pid])
        for task in tasks:
            task.exit()

        # Nobody reads, so it is the timer that finds the end.
        (event,) = wait_for(subscriber.events)
        self.assertEqual((event.cgroup, event.state, event.stats),
                         (f"{SLURM}/job_7", "ended", loop(112)))
        self.assertEqual(self.jobs()[f"{SLURM}/job_7"], ("ended", loop(112)))

    def test_pods_are_jobs_whatever_their_depth(self):
        self.enable(*KUBERNETES)
        burstable = "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod"
        pods = [f"{burstable}a_1.slice", f"{burstable}b_2.slice",
                "/kubepods.slice/kubepods-podc_3.slice"]
        for pod, name, sends in zip(pods + pods[2:], "wxyz", (1, 2, 4, 8)):
            self.task(f"{pod}/cri-containerd-{name}.scope", sends)
        self.assert_jobs({pod: ("live", loop(sends)) for pod, sends in zip(pods, (1, 2, 12))})

    def test_running_job_is_adopted_from_auto_mode(self):
        unbound = self.task("/jobs/1/a", 1)
        self.link.auto("type on")
        bound = self.task("/jobs/1/b", 2)
        self.assert_settles(self.link.totals, loop(3))

        self.assertEqual([self.enable("/jobs/*"), self.enable("/jobs/*")], [(2, 0), (0, 0)])
        before = self.rest("unattributed")
        self.talk(unbound, 10)
        self.talk(bound, 20)
        self.assert_jobs({"/jobs/1": ("live", loop(30))})

        self.assertEqual(self.disable(), (2, 0))
        self.talk(bound, 100)
        self.assert_settles(lambda: self.rest("unattributed"), before + loop(100))
        self.assert_jobs({"/jobs/1": ("live", loop(30))})
        self.assertEqual((self.link.mode(), self.port()[A.SETS]), (nldev.NONE, 0))

    def test_qp_stays_charged_where_it_was_bound(self):
        self.enable()
        task = self.task("/first", 1)
        self.place(task, "/second")
        self.talk(task, 2)
        task.do("create_in_thread", RC, 1, 1, 1)
        self.assert_jobs({"/first": ("live", loop(3)), "/second": ("live", {})})

    def test_set_stays_while_the_job_has_processes(self):
        self.enable()
        task = self.task("/job", 1)
        counter = self.link.row_of(task.qpn)["cntn"]
        task.do("destroy", task.qpn)
        self.assert_jobs({"/job": ("live", loop(1))})
        self.assertEqual((self.port()[A.SETS], self.link.rows()), (1, []))
        self.assertEqual(self.link.row_of(task.qp())["cntn"], counter)

    def test_refilled_cgroup_goes_on_and_a_new_one_starts_anew(self):
        self.enable()
        self.task("/job", 1).exit()
        self.assert_jobs({"/job": ("ended", loop(1))})
        task = self.task("/job", 2)
        self.assert_jobs({"/job": ("live", loop(3))})
        task.exit()

        os.rmdir(CGROUPS / "job")
        self.task("/job", 10)
        self.assert_settles(lambda: [(row.cgroup, row.state, row.stats) for row in self.rows()[:2]],
                            [("/job", "ended", loop(3)), ("/job", "live", loop(10))])
        old, new = self.rows()[:2]
        self.assertLess(old.id, new.id)

    def test_removed_cgroups_are_really_freed(self):
        def dying():
            return re.search(r"nr_dying_descendants (\d+)",
                             (CGROUPS / "jobs/cgroup.stat").read_text())[1]

        self.enable("/jobs/*")
        self.place(self.agent(), "/jobs/running/idle")
        for path in ("/jobs/running/step", "/jobs/over"):
            self.task(path, 1).exit()
            os.rmdir(CGROUPS / path[1:])
        self.assert_jobs({"/jobs/running": ("live", loop(1)), "/jobs/over": ("ended", loop(1))})
        self.assert_settles(dying, "0")

    def test_account_expires_into_a_sum(self):
        self.enable()
        before = self.rest("expired")
        self.task("/job", 4).exit()
        self.assert_jobs({"/job": ("ended", loop(4))})
        self.enable(retention=1)
        self.assert_jobs({})
        self.assertEqual(self.rest("expired"), before + loop(4))

    def test_disable_does_not_sleep_for_each_job_or_peer(self):
        """A set that is freed just after its QP has left waits for RCU by itself."""
        count, agent = 100, self.agent()
        self.enable(peers=True)
        agent.do("path", 1, 1)
        for job in range(count):
            qp = self.place(agent, f"/jobs/{job}").qp()
            agent.connect(qp, qp)
        self.assertGreaterEqual(self.port()[A.SETS], 2 * count)

        before = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
        self.disable()
        self.assertLess(resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - before, count / 2)

    def test_second_subscription_sets_the_flags_and_doubles_no_event(self):
        self.enable(peers=True)
        subscribers = self.subscribe(), self.subscribe()
        subscribers[1].ask(nldev.attribute(A.PEERS, b""))
        self.task("/job", 2).exit()
        self.assert_jobs({"/job": ("ended", loop(2))})
        self.assertEqual([[event.split for event in wait_for(subscriber.events)]
                          for subscriber in subscribers], [[{}], [loop(2)]])

    def test_deleting_the_link_ends_its_jobs(self):
        self.enable()
        subscriber, task = self.subscribe(), self.task("/job/a", 2)
        keeper = self.reader("exec sleep 1000", once=True)
        self.place(keeper, "/job/a")
        task.exit()
        run("rdma link delete rxe0")
        self.assertEqual([(event.cgroup, event.stats) for event in subscriber.events()],
                         [("/job/a", loop(2))])
        RxeTest.setUp(self)
        self.assertEqual(self.rows(), [])
        self.assert_no_leak()


class ManyJobs(AccountsTest):
    def sent(self, number):
        return Counter(sent_pkts=1, rdma_sends=1,
                       sent_bytes=wire.FRAME + wire.DETH + 4 * (number % 200))

    def test_short_jobs_between_two_reads_are_all_kept(self):
        count = 100 if HAS_CHECKERS else 1000
        self.enable("/jobs/*")
        subscriber = self.subscribe()
        self.assertEqual(self.jobs(), {})
        agent = self.short_jobs(0, count)
        agent.finish()
        agent.exit()
        self.assert_jobs({f"/jobs/{n}": ("ended", self.sent(n)) for n in range(count)})

        # A subscriber that has not kept up is told how many events it has missed.
        events = subscriber.events()
        self.task("/jobs/last").exit()
        (last,) = wait_for(subscriber.events)
        self.assertEqual(sum(1 + event.lost for event in events + [last] if event), count + 1)
        self.assertEqual(None in events, last.lost > 0)

    def test_dump_of_a_full_port_lists_each_once_while_others_come_and_go(self):
        full, extra = (300, 20) if HAS_CHECKERS else (4096, 200)
        self.enable("/jobs/*")
        # Jobs that are found over at once end in any order, and these are to expire first.
        for first, count in ((0, extra), (extra, full - extra)):
            agent = self.short_jobs(first, count)
            agent.finish()
            agent.exit()
            before = self.rest("expired")

        with nldev.open_socket(accounts.NETLINK_GENERIC) as sock:
            accounts.send(sock, CMD.ACCOUNT_GET, self.link_attributes(), nldev.DUMP)
            replies = nldev.replies(sock)
            first = [next(replies) for _ in range(extra)]
            agent = self.short_jobs(full, extra)
            agent.finish()
            agent.exit()
            self.rows()
            listed = [accounts.parse_row(list(nldev.unpack(reply[4:]))).cgroup
                      for reply in first + list(replies)]

        self.assertEqual(listed, [f"/jobs/{n}" for n in range(full + extra)] + [None] * 2)
        gone = max(full + extra - 4096, 0)
        self.assertEqual(list(self.jobs()), listed[gone:-2])
        self.assertEqual(self.rest("expired"), sum(map(self.sent, range(gone)), before))
        self.assert_rows_add_up()


class Readers(AccountsTest):
    def test_container_sees_only_its_own_accounts_and_events(self):
        self.enable("/pods/*")
        paths = ["/pods/a/one", "/pods/b/one", "/box/inner", "/box/inner/deep", "/box", "/"]
        tasks = [self.task(path, 1) for path in paths]

        views = {"/pods/a/one": ["/.."], "/pods/a": ["/"], "/pods": ["/a", "/b"],
                 "/box/inner": ["/", "/deep"]}
        subscribers = {}
        for root, expected in views.items():
            with container(root):
                self.assertEqual([row.cgroup for row in self.rows()], expected)
                self.assertNotIn(A.PATTERN, self.port())
                subscribers[root] = self.subscribe()
        self.assertIn(A.PATTERN, self.port())

        # A container's read must not make the jobs that it cannot see look ended.
        self.assertEqual({state for state, _ in self.jobs().values()}, {"live"})
        for task in tasks:
            task.exit()
        self.assert_settles(lambda: [row.cgroup for row in self.rows() if row.state == "live"],
                            ["/"])
        self.assertEqual({root: sorted(event.cgroup for event in subscriber.events())
                          for root, subscriber in subscribers.items()}, views)
        # The root cgroup never empties, so its account goes only with the link.
        run("rdma link delete rxe0")
        RxeTest.setUp(self)

    def test_other_network_namespace_sees_no_device_and_no_event(self):
        self.make_devices_exclusive()
        self.enable()
        task, link = self.task("/job"), self.link_attributes()
        with new_namespace("net"):
            outsider = self.subscribe()
            for command in (CMD.PORT_GET, CMD.ACCOUNT_GET):
                self.assertEqual(accounts.request(command, flags=nldev.DUMP), [])
            self.assertRaisesRegex(nldev.Refusal, "network namespace",
                                   accounts.request, CMD.DISABLE, link)
        task.exit()
        self.assert_jobs({"/job": ("ended", {})})
        self.assertEqual(outsider.events(), [])

    def take_over(self, sock):
        """Close it, and give its port id to a new socket at the first chance."""
        address, heir = sock.getsockname(), nldev.open_socket(accounts.NETLINK_GENERIC)
        self.addCleanup(heir.close)
        with ThreadPoolExecutor(1) as closer:
            closing = closer.submit(sock.close)
            while True:
                try:
                    heir.bind(address)
                    return heir
                except OSError as error:
                    self.assertEqual(error.errno, errno.EADDRINUSE)
                if closing.done():
                    time.sleep(0.01)
                os.sched_yield()

    def test_no_event_reaches_the_next_owner_of_a_port_id(self):
        self.enable("/jobs/*")
        # So that the first subscriber's event puts the sender off the CPU before the second's.
        self.addCleanup(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        for job in range(0, 10, 2):
            first, second = self.subscribe().sock, self.subscribe().sock
            agent = self.short_jobs(job, 2)
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
            self.assertTrue(select.select([first], [], [], 60)[0])
            heir = self.take_over(second)
            os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))

            agent.finish()
            agent.exit()
            first.close()
            self.assertEqual(select.select([heir], [], [], 0)[0], [])

    def test_anyone_reads_and_only_an_admin_switches(self):
        self.enable()
        self.task("/job")
        with acting_as(NOBODY):
            self.assertEqual(list(self.jobs()), ["/job"])
            for switch in (self.enable, self.disable):
                with self.assertRaises(nldev.Refusal) as caught:
                    switch()
                self.assertEqual(caught.exception.errno, errno.EPERM)
            for _ in range(48):
                self.subscribe()
            self.assertRaisesRegex(nldev.Refusal, "48 without CAP_NET_ADMIN", self.subscribe)

        last = [self.subscribe() for _ in range(16)][-1]
        self.assertRaisesRegex(nldev.Refusal, "at most 64 subscribers", self.subscribe)
        last.sock.close()
        self.subscribe()

    def test_stock_tool_sees_auto_mode_and_cannot_stop_it(self):
        self.enable()
        task = self.task("/job")
        self.assertIn("mode qp auto pid on", run(self.link.command("mode")))
        for verb, words in (("set", "auto off"), ("set", "auto pid on"),
                            ("bind", "lqpn 1")):
            self.assert_refused(self.link.command(verb, words), "Job accounting is on")
        self.assertRegex(run(self.link.command("show")), rf"pid {task.pid} comm qp_agent")

    def test_bad_enable_changes_nothing(self):
        for patterns, reason in ((["/a"] * 17, "at most 16 patterns"), ([""], "starts with /"),
                                 (["/" + "a" * 255], "at most 255 bytes"), (["a"], "starts with"),
                                 (["/a\0b"], "starts with /")):
            self.assertRaisesRegex(nldev.Refusal, reason, self.enable, *patterns)
        index = self.link.address()[nldev.DEV_INDEX]
        for attributes, reason in (({}, "names no device"), ({A.DEV_INDEX: index}, "no port"),
                                   ({A.DEV_INDEX: index, A.PORT: 0}, "no port 0"),
                                   ({A.DEV_INDEX: 999, A.PORT: 1}, "no device 999")):
            self.assertRaisesRegex(nldev.Refusal, reason,
                                   accounts.request, CMD.ENABLE, nldev.pack(attributes))
        self.assertEqual(self.link.mode(), nldev.NONE)

        self.link.bind(self.agent().qp())
        self.assertRaisesRegex(nldev.Refusal, "manual counters", self.enable)
        self.assertEqual(self.link.mode(), nldev.MANUAL)

    def test_patterns_match_32_levels_down_and_no_further(self):
        self.enable("/*/job")
        matched, too_deep = "/a" * 31 + "/job", "/b" * 32 + "/job"
        self.task(f"{matched}/task", 1)
        self.task(f"{too_deep}/task", 2)
        self.assert_jobs({matched: ("live", loop(1)), f"{too_deep}/task": ("live", loop(2))})

    def test_longest_patterns_and_path_fit(self):
        self.enable(*["/" + "p" * 254] * 16)
        path = "".join("/" + letter * 250 for letter in "abcdefghijklmnop")
        self.task(path, 1)
        self.assert_jobs({path: ("live", loop(1))})
        self.assertEqual(self.port()[A.RETENTION], 900)
