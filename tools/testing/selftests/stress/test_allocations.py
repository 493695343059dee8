# SPDX-License-Identifier: GPL-2.0
"""Each allocation fails in turn: in every request, in a bind, and in registration."""

import contextlib
import errno
from collections import Counter
from pathlib import Path

import nldev
import wire
from accounts import A
from devx import DevxAgent
from failslab import attempts, only_below, sparing
from harness import RAW_PACKET, RC, SEND, UD, GuestTest, RxeTest, run
from messages import Messages
from mlx5_harness import PACKETS, STOCK_DRIVER, Mlx5Test

FIELDS = ["cc_rx_ce_pkts", "rdma_tx_bytes"]
ADD_LINK, DELETE_LINK, LINK_TYPE, NETDEV_NAME = 3, 4, 65, 51


def send(message, failing):
    """Return "done", "refused", or "unknown" if netlink itself has lost either message."""
    with nldev.open_socket(message.protocol) as sock:
        sock.bind((0, 0))
        data = message.packed()
        try:
            with failing:
                sock.send(data)
                list(nldev.replies(sock))
            return "done"
        except nldev.Refusal as refusal:
            assert refusal.errno in (errno.ENOMEM, errno.ENOBUFS), refusal
            return "refused"
        except OSError as error:
            assert error.errno in (errno.ENOMEM, errno.ENOBUFS), error
            return "unknown"


def tearDownModule():
    """Once, as a scan is slow."""
    GuestTest().assert_no_leak()


class Sweeps(Messages):
    optional = ()

    def prepare(self, name):
        """Return the message of that name, on a port where it succeeds."""
        self.unbind_everything()
        messages = self.good_messages(0, 0, self.qps[0])
        messages["optional fields"].request()
        counter = 0
        if name in ("disable", "read the settings", "read the accounts", "read the connections"):
            messages["enable"].request()
        elif name == "auto off":
            messages["auto on"].request()
        elif name not in ("auto on", "enable"):
            (reply,) = messages["bind to new"].request()
            counter = nldev.number(dict(nldev.unpack(reply))[nldev.COUNTER_ID])
        return self.good_messages(counter, *self.qps, self.optional)[name]

    def settings_and_bindings(self):
        (port,), groups = self.state()
        counts = (A.MISSES, A.QUERY_FAILURES, A.EXPIRED_ACCOUNTS, A.DISABLES)
        # QP 1 does without a set for its total if memory is short.
        counts += (A.SETS,) * (A.PEERS in dict(port))
        return [pair for pair in port if pair[0] not in counts], groups

    def sweep_request(self, name):
        outcomes, message = Counter(), self.prepare(name)
        before = self.settings_and_bindings()
        message.request()
        after = self.settings_and_bindings()

        message = self.prepare(name)
        for failing in attempts():
            misses = self.link.misses()
            outcome = send(message, failing)
            now, misses = self.settings_and_bindings(), self.link.misses() - misses
            if misses:
                outcome = "miss"
                self.assertEqual((name, sum(map(len, now[1])) + misses), ("enable", len(self.qps)))
            else:
                self.assertIn(now, {"done": [after], "refused": [before],
                                    "unknown": [before, after]}[outcome], f"{name}: {outcome}")
            outcomes[outcome] += 1
            if now != before:
                message = self.prepare(name)
        print(f"# {name}: {dict(outcomes)}")
        return outcomes

    def sweep_auto_bind(self, agent, switch):
        """Return the number of misses."""
        first, switch_on = self.link.misses(), self.good_messages(0, 0, 0)[switch].request
        for job, failing in enumerate(attempts(agent.pid)):
            self.place(agent, f"/{agent.pid}/{switch}/{job}")
            self.unbind_everything()
            self.expire_accounts()
            switch_on()
            qp, misses = agent.qp(UD, port=0), self.link.misses()
            try:
                with failing:
                    agent.do("init", qp, 1)
                self.assertEqual(self.groups(), [] if self.link.misses() - misses else [[qp]])
            except OSError as error:
                self.assertEqual((error.errno, self.groups()), (errno.ENOMEM, []))
            agent.do("destroy", qp)
        self.unbind_everything()
        return self.link.misses() - first


class Rxe(Sweeps, RxeTest):
    def test_every_request(self):
        sender, receiver = self.pair(receives=3)
        self.qps = [sender.qpn, receiver.qpn]
        outcomes = {name: self.sweep_request(name) for name in self.good_messages(0, 0, 0)}
        for name in ("bind to new", "enable", "subscribe", "read the accounts"):
            self.assertGreaterEqual(outcomes[name]["refused"], 2)
        self.assertGreaterEqual(outcomes["enable"]["miss"], 4)

        self.send(sender, receiver, 3)
        self.assert_settles(self.link.totals, wire.both(wire.sends(3)))
        self.unbind_everything()

    def test_listing_is_whole_or_refused(self):
        """The last counter needs two messages."""
        self.link.auto("pid on")
        qps = [qp for count in (1, 1, 300) for qp in self.agent().do("create", RC, 1, count, 1)]
        address, refusals = self.link.address(), 0
        with only_below("ib_core", "rdma_counter_format_many"):
            for failing in attempts():
                try:
                    with failing:
                        rows = nldev.rows(address)
                except nldev.Refusal as refusal:
                    self.assertEqual(refusal.errno, errno.ENOMEM)
                    refusals += 1
                    continue
                self.assertCountEqual([qp for row in rows for qp in nldev.qps(row[nldev.RES_QP])],
                                      qps)
        self.assertGreaterEqual(refusals, 5)

    def test_auto_bind_by_process_and_by_job(self):
        agent = self.agent()
        self.assertGreaterEqual(self.sweep_auto_bind(agent, "auto on"), 2)
        self.assertGreaterEqual(self.sweep_auto_bind(agent, "enable"), 6)

    def test_split_and_failure_lose_no_count(self):
        agent, outcomes = self.agent(), Counter()
        agent.do("memory")
        agent.aim("192.0.2.7")
        self.enable(peers=True)
        for function, verb in (("rdma_qp_split", "rtr"),
                               ("rdma_counter_destroy_qp_begin", "destroy")):
            with only_below("ib_core", function):
                for number, failing in enumerate(attempts(agent.pid)):
                    job = f"/{verb}/{number}"
                    qp = self.place(agent, job).qp()
                    for words in (("rtr", qp, 9999), ("rts", qp, 12, 0),
                                  ("send", qp, SEND, 1, 100), ("destroy", qp)):
                        with failing if words[0] == verb else contextlib.nullcontext():
                            agent.do(*words)
                    row = self.row(job)
                    self.assertEqual((row.stats["sent_pkts"], row.num_failed, row.uncounted),
                                     (1, 1, {}))
                    outcomes[row.split["sent_pkts"]] += 1
        self.assertGreaterEqual(outcomes[0], 3)
        agent.exit()
        self.unbind_everything()

    def test_registration(self):
        link = {nldev.DEV_NAME: b"rxe0\0", LINK_TYPE: b"rxe\0", NETDEV_NAME: b"dummy0\0"}
        run("rdma link delete rxe0")
        refusals = 0
        for function in ("rdma_counter_set_provider", "rdma_counter_init",
                         "rdma_counter_sysfs_add", "rdma_counter_sysfs_alloc"):
            with only_below("ib_core", function):
                for failing in attempts():
                    try:
                        with failing:
                            nldev.request(ADD_LINK, link)
                    except nldev.Refusal:
                        refusals += 1
                        self.assertFalse(self.link.sysfs.exists())
                        continue
                    self.assertEqual(len(self.link.files()), 17)
                    nldev.request(DELETE_LINK,
                                  {nldev.DEV_INDEX: self.link.address()[nldev.DEV_INDEX]})
        print(f"# {refusals} registrations failed")
        self.assertGreaterEqual(refusals, 12)
        self.setUp()


class Mlx5(Sweeps, Mlx5Test):
    def setUp(self):
        super().setUp()
        self.use(roce=True)
        self.optional = [self.supported().index(name) for name in FIELDS]

    def test_mlx5_optional_fields_and_their_binds(self):
        """mlx5_core leaks a flow group if build_match_list() cannot allocate, so it is spared."""
        before, agent = self.model.objects(), self.process()
        self.qps = [self.running_qp(agent), agent.qp(RC)]
        with sparing("mlx5_core"):
            self.assertGreaterEqual(self.sweep_request("optional fields")["refused"], 10)
            self.unbind_everything()
            agent.exit()
            agent = self.process()
            self.choose(*FIELDS)
            self.assertGreaterEqual(self.sweep_auto_bind(agent, "auto on"), 8)
        self.choose()
        agent.exit()
        self.assertEqual(self.model.objects(), before)

    def test_mlx5_devx_qp_counts_or_its_job_says_why_not(self):
        """Not a DCT: the stock driver sleeps with interrupts off if it cannot list one."""
        self.use(devx=1)
        self.enable()
        self.choose(*FIELDS)
        agent, outcomes = self.agent(kind=DevxAgent), Counter()
        with sparing("mlx5_core"):
            for number, failing in enumerate(attempts(agent.pid)):
                self.place(agent, f"/devx/{number}")
                try:
                    with failing:
                        qp = agent.devx_qp()
                except OSError as error:
                    self.assertEqual(error.errno, errno.ENOMEM)
                    continue
                self.event(qp.number, 3)
                agent.destroy(qp)
                row = self.row(f"/devx/{number}")
                self.assertTrue(row.uncounted or row.stats == {"out_of_buffer": 3}, row)
                outcomes[bool(row.uncounted)] += 1
        agent.exit()
        self.adapter.unload()
        self.assertGreaterEqual(outcomes[True], 6)

    def test_mlx5_flow_counters(self):
        agent, before = self.process(), self.model.objects()
        qp, outcomes = agent.qp(RAW_PACKET), []
        with only_below("mlx5_ib", "mlx5_ib_flow_counters_attach"):
            for failing in attempts(agent.pid):
                self.flow_counters(agent, (PACKETS, 0))
                try:
                    with failing:
                        agent.do("flow", qp, 1)
                    agent.do("unflow", 1)
                    outcomes.append(0)
                except OSError as error:
                    outcomes.append(error.errno)
                agent.do("counters_destroy")
        agent.exit()
        self.assertEqual((set(outcomes), outcomes[-1]), ({0, errno.ENOMEM}, 0))
        self.assertEqual(self.model.objects().get("FLOW_COUNTER"), before.get("FLOW_COUNTER"))

    def test_mlx5_stock_driver_through_the_adapter(self):
        self.use(STOCK_DRIVER, roce=True)
        agent = self.process()
        self.assertGreaterEqual(self.sweep_auto_bind(agent, "auto on"), 4)
        agent.exit()
        # The stock driver lets a set be freed while a QP in INIT names it.
        self.model.violations()
        self.assertGreaterEqual(self.sweep_registration("ib_core", "adapter_describe"), 4)

    def test_mlx5_registration(self):
        self.assertGreaterEqual(self.sweep_registration("mlx5_ib", "mlx5_ib_counters_init"), 3)

    def sweep_registration(self, module, function):
        """Return the number of probes that failed."""
        driver, refusals = Path("/sys/bus/auxiliary/drivers/mlx5_ib.rdma"), 0
        (device,) = [link.name for link in driver.glob("mlx5_core.*")]
        (driver / "unbind").write_text(device)
        before = self.model.objects()
        with only_below(module, function):
            for failing in attempts():
                try:
                    with open(driver / "bind", "wb", buffering=0) as bind, failing:
                        bind.write(device.encode())
                    (driver / "unbind").write_text(device)
                except OSError:
                    refusals += 1
                self.assertEqual(self.model.objects(), before)
        self.adapter.remove()
        return refusals
