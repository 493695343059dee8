# SPDX-License-Identifier: GPL-2.0
"""Counters and dumps too large for one netlink message."""

import nldev
import wire
from harness import HAS_CHECKERS, RC, UD, RxeTest, busy, run


class Scale(RxeTest):
    def test_huge_counter_is_listed_and_unbound_whole(self):
        self.link.auto("type,pid on")
        sender, receiver = self.pair(receives=4)
        self.send(sender, receiver, 4)
        # The checkers make this twenty times slower, and 1,000 QPs take the same paths.
        qps = [sender.qpn] + sender.do("create", RC, 1, 999 if HAS_CHECKERS else 9999, 1)
        after = receiver.qp(UD)

        first, *rest = rows = self.link.rows(f"pid {sender.pid} qp-type RC")
        self.assertEqual([qp for row in rows for qp in row["lqpn"]], qps)
        self.assertEqual({row["cntn"] for row in rows}, {first["cntn"]})
        self.assertEqual(busy(first), wire.sends(4)[0])
        self.assertEqual([row for row in rest if "sent_pkts" in row], [])
        self.assertEqual(run(self.link.command("show", f"cntn {first['cntn']}")).count("LQPN"),
                         len(rows))

        request = {**self.link.address(), nldev.RES: nldev.RES_QP}
        for reply in nldev.request(nldev.STAT_GET, request, nldev.DUMP):
            self.assertLessEqual(len(reply), 4096 - 16)

        self.link.auto("off")
        self.link.unbind(first["cntn"])
        self.assertEqual([row["lqpn"] for row in self.link.rows()], [[receiver.qpn], [after]])
        self.assertEqual(self.link.totals(), wire.both(wire.sends(4)))

    def test_every_size_around_a_full_message(self):
        self.link.auto("pid on")
        agent = self.agent()
        qps = agent.do("create", RC, 1, 235, 1)
        address = {**self.link.address(), nldev.RES: nldev.RES_QP}
        one = {**address, nldev.COUNTER_ID: self.link.rows()[0]["cntn"]}
        endings = set()

        while len(qps) < 265:
            qps.append(agent.qp())
            self.assertEqual(
                [qp for row in nldev.rows(address) for qp in nldev.qps(row[nldev.RES_QP])], qps)
            (reply,) = nldev.request(nldev.STAT_GET, one)
            *listed, last = nldev.qps(dict(nldev.unpack(reply))[nldev.RES_QP])
            self.assertEqual(listed, qps[:len(listed)])
            self.assertEqual(last, qps[-1] if len(listed) + 1 == len(qps) else nldev.ALL_QPS)
            endings.add(last == nldev.ALL_QPS)
        self.assertEqual(endings, {False, True})

    def test_many_counters_have_one_row_each(self):
        qps = self.agent().do("create", RC, 1, 200, 1)
        request = {**self.link.address(), nldev.RES: nldev.RES_QP, nldev.MODE: nldev.MANUAL}
        for qp in qps:
            nldev.request(nldev.STAT_SET, {**request, nldev.RES_LQPN: qp})
        self.assertEqual([row["lqpn"] for row in self.link.rows()], [[qp] for qp in qps])
