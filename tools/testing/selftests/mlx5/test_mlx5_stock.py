# SPDX-License-Identifier: GPL-2.0
"""One scenario on the stock modules and on ours, on the ConnectX-5 model."""

import itertools
import os
import struct
from pathlib import Path

import nldev as nl
from harness import NEW_KERNEL, RAW_PACKET, RC, UC, attempt, busy, run
from mlx5_harness import BYTES, CE, CNP, NEW_FIELDS, PACKETS, STOCK, Mlx5Test

CAPABILITIES = ["out_of_seq_cnt", "retransmission_q_counters", "enhanced_error_q_counters",
                "roce_accl", "cc_query_allowed", "rx_icrc_encapsulated", "bth_opcode"]
# Queries have a step of their own, since ours may poll at any time.
COUNTER_COMMANDS = ["ALLOC_Q_COUNTER", "DEALLOC_Q_COUNTER", "RTS2RTS_QP", "MODIFY_RQ",
                    "ALLOC_FLOW_COUNTER", "DEALLOC_FLOW_COUNTER"]

STOCK_QUERIES = 128 * (26 if NEW_KERNEL else 21) + 1

# What is seen: (on stock, on ours). Everything else must be the same.
DIFFERENCES = {
    # Stock queries each counter once for each field.
    "queries for a port read, 128 counters": (STOCK_QUERIES, 129),
    # The same for each file.
    "queries for every file, 128 counters": (STOCK_QUERIES, 129),
    # Stock shows the 32 bits that the firmware has.
    "4294967290 + 10": (4, 4294967300),
    # Stock gives an error; we give the last totals.
    "port read succeeds while queries fail": (False, True),
    # Stock first moves a dying QP back to the default set. We leave it, and lose no event.
    "commands to destroy a bound QP": ({"RTS2RTS_QP": 1, "DEALLOC_Q_COUNTER": 1},
                                       {"DEALLOC_Q_COUNTER": 1}),
    # Stock frees the set of a QP that is not in RTS before the QP.
    "sets freed while in use": (1, 0),
    # On stock the rule for CE takes the packet, and the rule for CNP never sees it.
    "a CNP that is marked CE": ({"cc_rx_ce_pkts": 1}, {"cc_rx_ce_pkts": 1, "cc_rx_cnp_pkts": 1}),
    # Ours come in one bulk.
    "commands to switch the fields on": ({"ALLOC_FLOW_COUNTER": 3}, {"ALLOC_FLOW_COUNTER": 1}),
    "commands to switch them off": ({"DEALLOC_FLOW_COUNTER": 3}, {"DEALLOC_FLOW_COUNTER": 1}),
}
if not NEW_KERNEL:
    DIFFERENCES["byte and packet fields"] = [], NEW_FIELDS


class Stock(Mlx5Test):
    def commands(self, action):
        self.model.commands()
        action()
        return {name: count for name, count in self.model.commands().items()
                if name in COUNTER_COMMANDS}

    def rows(self):
        return [(len(row["lqpn"]), [item for item in row.items() if item[0] in self.names])
                for row in self.link.rows()]

    def sets_scenario(self, seen):
        agent, qps = self.process(), []
        self.names = list(self.link.files())
        self.link.auto("type on")
        seen["commands to auto-bind"] = self.commands(lambda: qps.extend(
            [self.running_qp(agent), agent.qp(UC), self.running_qp(agent, RAW_PACKET)]))
        self.link.auto("off")
        qps.append(self.running_qp(agent))
        for qp in qps:
            for number, field in enumerate(sorted(self.names)):
                self.model.event(qp=qp, field=field, count=1000 * qps.index(qp) + number)
        seen["rows"] = sorted(self.rows())

        seen["commands to bind"] = self.commands(lambda: self.link.bind(qps[3]))
        self.model.preset(qp=qps[3], field="out_of_buffer", value=4294967290)
        self.link.rows()
        self.event(qps[3], 10)
        seen["4294967290 + 10"] = self.link.row_of(qps[3])["out_of_buffer"]
        raw_counter = self.link.row_of(qps[2])["cntn"]
        seen["commands to unbind"] = self.commands(lambda: self.link.unbind(raw_counter))
        seen["commands to destroy a bound QP"] = self.commands(lambda: agent.do("destroy", qps[3]))

        agent.do("destroy", qps[0])
        agent.do("destroy", qps[1])
        seen["sets freed while in use"] = len(self.model.violations())
        seen["totals"] = [item for item in self.link.fields().items()
                          if item[0] in self.names and item[0] != "out_of_buffer"]

        self.model.fail(commands=["QUERY_Q_COUNTER"], times=1000)
        seen["port read succeeds while queries fail"] = not attempt("rdma statistic").returncode
        self.model.heal()
        agent.exit()

    def queries_scenario(self, seen):
        agent = self.process()
        for qp in agent.do("create", RC, 0, 128, 1):
            self.bind(qp)

        def read_files():
            self.link.set_lifespan(0)
            (self.link.sysfs / "hw_counters/out_of_buffer").read_text()
            self.link.set_lifespan(10000)
            for name in set(self.names) - {"out_of_buffer"}:
                (self.link.sysfs / "hw_counters" / name).read_text()

        for name, read in (("a port read", self.link.fields), ("every file", read_files)):
            seen[f"queries for {name}, 128 counters"] = min(
                self.count_commands("QUERY_Q_COUNTER", read) for _ in range(self.attempts))
        agent.exit()

    def steering_scenario(self, seen):
        seen["commands to switch the fields on"] = self.commands(
            lambda: self.choose("cc_rx_ce_pkts", "cc_rx_cnp_pkts", "cc_tx_cnp_pkts"))
        self.link.start_afresh()
        self.receive(5, 1, ecn=CE)
        self.receive(5, 20, ecn=CE, ip_version=6)
        self.receive(5, 300, opcode=CNP)
        self.transmit(5, 4000, opcode=CNP)
        self.transmit(5, 50000)
        seen["optional fields"] = self.link.totals()
        self.link.start_afresh()
        self.receive(5, 1, ecn=CE, opcode=CNP)
        seen["a CNP that is marked CE"] = self.link.totals()
        seen["commands to switch them off"] = self.commands(self.choose)
        seen["byte and packet fields"] = [name for name in self.supported() if name in NEW_FIELDS]

        agent = self.process()
        qp = agent.qp(RAW_PACKET)
        self.flow_counters(agent, (PACKETS, 0), (BYTES, 1))
        seen["commands for a flow"] = self.commands(lambda: agent.do("flow", qp, 1))
        self.model.packets(table="nic_rx", dmac_low=1, count=6, size=70)
        seen["flow counters"] = agent.do("counters_read", 2)
        seen["commands at exit"] = self.commands(agent.exit)

    def test_scenario_differs_only_as_intended(self):
        results = []
        for stock, self.attempts in ((STOCK, 1), ((), 3)):
            self.use(stock, roce=True)
            results.append(seen := {})
            self.sets_scenario(seen)
            self.queries_scenario(seen)
            self.steering_scenario(seen)

        stock, ours = results
        self.assertEqual({name: (stock[name], ours[name]) for name in stock
                          if stock[name] != ours[name]}, DIFFERENCES)
        self.assertEqual(ours["flow counters"], [6, 420])
        self.assertEqual(busy(dict(ours["rows"][1][1]))["duplicate_request"], 1000)

    def reply_type(self, command, attributes):
        with nl.open_socket(nl.NETLINK_RDMA) as sock:
            nl.send(sock, nl.message_kind(command), nl.pack({**self.link.address(), **attributes}))
            return struct.unpack_from("IH", sock.recv(65536))[1]

    def test_replies_have_the_same_types(self):
        def types(stock):
            self.use(stock)
            agent = self.process()
            qp = self.running_qp(agent)
            binding = {nl.RES: nl.RES_QP, nl.RES_LQPN: qp}
            seen = [self.reply_type(nl.STAT_GET, {}), self.reply_type(nl.STAT_GET_STATUS, {}),
                    self.reply_type(nl.STAT_SET, {**binding, nl.MODE: nl.MANUAL})]
            binding[nl.COUNTER_ID] = self.link.row_of(qp)["cntn"]
            seen.append(self.reply_type(nl.STAT_DEL, binding))
            self.assertEqual(self.link.rows(), [])
            agent.exit()
            return seen

        self.assertEqual(types(STOCK), types(()))

    def test_fields_have_the_same_names_and_order(self):
        """The capabilities are independent, so by default each is switched off alone."""
        if os.environ.get("EVERY_COMBINATION"):
            choices = itertools.product((0, 1), repeat=len(CAPABILITIES))
        else:
            choices = [[int(name != off) for name in CAPABILITIES] for off in CAPABILITIES]
        devices = [{"roce": True, **dict(zip(CAPABILITIES, choice))} for choice in choices] + [
            dict.fromkeys(CAPABILITIES, 0), {"ports": 2, **dict.fromkeys(CAPABILITIES, 1)},
            {"ports": 2, "roce": True}, {"max_qp_cnt": 0}]

        def fields(stock, settings):
            self.use(stock, **settings)
            files = Path("/sys/class/infiniband/mlx5_0").glob("**/hw_counters/*")
            return sorted(map(str, files)), [
                [name for name in self.supported(port) if name not in NEW_FIELDS]
                for port in range(1, settings.get("ports", 1) + 1)]

        on_stock = [fields(STOCK, settings) for settings in devices]
        self.assertEqual([fields((), settings) for settings in devices], on_stock)
        self.assertEqual(len(on_stock[-3][1][1]), 34)


class Strictness(Mlx5Test):
    def test_model_notices_a_stock_driver_that_frees_a_set_in_use(self):
        self.use(("driver",))
        agent = self.process()
        qp = agent.qp(port=0)
        counter = self.bind(qp)
        agent.do("init", qp, 1)
        self.event(qp, 3)
        self.unbind(counter)
        self.assertRegex(*self.model.violations(), rf"freed while QP {qp} names it")
        self.assertEqual(self.link.totals(), {"out_of_buffer": 3})
        agent.exit()

        self.model.fail(commands=["DEALLOC_Q_COUNTER"])
        self.adapter.remove()
        self.assertEqual(self.model.violations(), ["left at unload: {'Q_COUNTER': 1}"])
        self.assertEqual(run("rdma link"), "")
