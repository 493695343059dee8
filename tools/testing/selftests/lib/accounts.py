# SPDX-License-Identifier: GPL-2.0
"""Raw requests of the rdma_counters family, and what the tests of accounts share."""

import contextlib
import os
import re
import socket
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import nldev
from harness import UD, new_namespace, project_file, wait_for

CGROUPS = Path("/sys/fs/cgroup")
SLURM = "/system.slice/slurmstepd.scope"
NETLINK_GENERIC = 16
STATES = ["live", "ended", "unattributed", "expired"]


def numbered(prefix):
    """The header's enums count from 1."""
    header = project_file("include/uapi/rdma/rdma_counters.h").read_text()
    body = re.search(rf"\{{\s*(RDMA_COUNTERS_{prefix}\w+ = 1,.*?)\n\n", header, re.S)[1]
    names = re.findall(rf"RDMA_COUNTERS_{prefix}(\w+)", body)
    return SimpleNamespace(**{name: number for number, name in enumerate(names, 1)})


A, FIELD, PEER, CMD = map(numbered, ("A_", "A_FIELD_", "A_PEER_", "CMD_"))
REASONS = {number: name.lower() for name, number in vars(numbered("A_REASON_")).items()}


def family_id(sock):
    controller, get_family, id_attribute, name_attribute = 16, 3, 1, 2
    nldev.send(sock, controller,
               bytes([get_family, 1, 0, 0]) + nldev.attribute(name_attribute, b"rdma_counters\0"))
    (reply,) = nldev.replies(sock)
    return nldev.number(dict(nldev.unpack(reply[4:]))[id_attribute])


def send(sock, command, payload=b"", flags=0):
    nldev.send(sock, family_id(sock), bytes([command, 1, 0, 0]) + payload, flags)


def request(command, payload=b"", flags=0):
    with nldev.open_socket(NETLINK_GENERIC) as sock:
        send(sock, command, payload, flags)
        return [list(nldev.unpack(reply[4:])) for reply in nldev.replies(sock)]


def parse_row(attributes):
    single = dict(attributes)
    fields = [dict(nldev.unpack(data)) for kind, data in attributes if kind == A.FIELD]
    names, split = [field[FIELD.NAME][:-1].decode() for field in fields], Counter()
    for part in (dict(nldev.unpack(data)) for kind, data in attributes if kind == A.PART):
        split.update(dict(zip(names, memoryview(part[PEER.VALUES]).cast("Q"))))
    return SimpleNamespace(
        split=+split, num_failed=[kind for kind, _ in attributes].count(A.FAILED),
        id=nldev.number(single[A.ID]), state=STATES[nldev.number(single[A.STATE])],
        cgroup=single[A.CGROUP][:-1].decode() if A.CGROUP in single else None,
        qps=nldev.number(single[A.QPS]), lost=nldev.number(single.get(A.LOST, b"")),
        is_known=bool(fields), is_stale=A.STALE in single,
        uncounted={REASONS[kind]: nldev.number(data) for kind, data in
                   nldev.unpack(single[A.UNCOUNTED_QPS]) if REASONS[kind] != "pad"},
        stats=+Counter({field[FIELD.NAME][:-1].decode(): nldev.number(field[FIELD.VALUE])
                        for field in fields}))


class Subscriber:
    def __init__(self):
        self.sock = nldev.open_socket(NETLINK_GENERIC)
        try:
            self.ask()
        except nldev.Refusal:
            self.sock.close()
            raise

    def ask(self, flags=b""):
        send(self.sock, CMD.SUBSCRIBE, flags)
        list(nldev.replies(self.sock))

    def events(self):
        """Those that have arrived; None stands for an overrun."""
        events = []
        while True:
            try:
                events.append(parse_row(list(nldev.unpack(
                    self.sock.recv(65536, socket.MSG_DONTWAIT)[20:]))))
            except BlockingIOError:
                return events
            except OSError:
                events.append(None)


@contextlib.contextmanager
def container(path):
    """This process, as if it were a container whose root is that cgroup."""
    (CGROUPS / path[1:] / "cgroup.procs").write_text("0")
    try:
        with new_namespace("cgroup"):
            yield
    finally:
        (CGROUPS / "cgroup.procs").write_text("0")


def remove_cgroups():
    for folder, _, _ in os.walk(CGROUPS, topdown=False):
        if folder != str(CGROUPS):
            os.rmdir(folder)


class Accounting:
    """For a GuestTest with a link. Each test's accounts have expired by the next."""

    def link_attributes(self):
        address = self.link.address()
        return nldev.pack({A.DEV_INDEX: address[nldev.DEV_INDEX], A.PORT: self.link.port})

    def switch(self, command, payload=b""):
        reply = dict(request(command, self.link_attributes() + payload)[0])
        return nldev.number(reply[A.MOVED]), nldev.number(reply[A.NOT_MOVED])

    def enable(self, *patterns, retention=None, user_share=None, peers=False):
        payload = b"".join(nldev.attribute(A.PATTERN, text.encode() + b"\0") for text in patterns)
        numbers = {A.RETENTION: retention, A.USER_SHARE: user_share,
                   A.PEERS: b"" if peers else None}
        return self.switch(CMD.ENABLE, payload + nldev.pack(
            {kind: number for kind, number in numbers.items() if number is not None}))

    def disable(self):
        return self.switch(CMD.DISABLE)

    def expire_accounts(self):
        self.enable(retention=0)
        self.disable()

    def clean_up(self):
        for _ in range(2):
            remove_cgroups()
            self.expire_accounts()

    def rows(self):
        return [parse_row(row) for row in
                request(CMD.ACCOUNT_GET, self.link_attributes() + nldev.pack({A.PEERS: b""}),
                        nldev.DUMP)]

    def port(self):
        (row,) = request(CMD.PORT_GET, self.link_attributes(), nldev.DUMP)
        return {kind: nldev.number(data) for kind, data in row}

    def jobs(self):
        return {row.cgroup: (row.state, row.stats) for row in self.rows() if row.cgroup}

    def row(self, cgroup):
        (row,) = [row for row in self.rows() if row.cgroup == cgroup]
        return row

    def rest(self, state):
        return next(row.stats for row in self.rows() if row.state == state)

    def assert_rows_add_up(self):
        wait_for(lambda: sum((row.stats for row in self.rows()), Counter()) ==
                 +Counter(nldev.totals(self.link.address())))

    def place(self, agent, path):
        (CGROUPS / path[1:]).mkdir(parents=True, exist_ok=True)
        (CGROUPS / path[1:] / "cgroup.procs").write_text(str(agent.pid))
        return agent

    def user(self, uid):
        agent = self.agent()
        agent.do("become", uid)
        return agent

    def qp_in(self, agent, path):
        """A running one, for the models."""
        qp = self.place(agent, path).qp(UD)
        agent.connect(qp, qp)
        return qp
