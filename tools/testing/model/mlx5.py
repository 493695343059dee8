# SPDX-License-Identifier: GPL-2.0
"""A ConnectX-5's firmware: its objects, and what it says of itself.

A command with no on_ method succeeds with an output of zeros, except that
CREATE, ALLOC, DESTROY and DEALLOC commands keep a table of numbers.
"""

import itertools
import re
from collections import Counter, defaultdict

import mlx5_caps
from mlx5_contexts import Contexts
from mlx5_ifc import Layouts
from mlx5_queue import COMMAND_EVENT, DCT_DRAINED, CommandQueue, EventQueue
from mlx5_sets import Sets
from mlx5_steering import Steering
from mlx5_traffic import Traffic

PMTU, PTYS, PPCNT, PVLC, PCAM = 0x5003, 0x5004, 0x5008, 0x500F, 0x507F
GUID = 0x0002C90300000500
INITIALIZING, EMBEDDED_CPU = 0x1FC, 1 << 23

# The driver keeps these in one table each. A UAR is a page past the registers.
SHARED_NUMBERS = [("QP", "RQ", "SQ", "DCT"), ("SRQ", "XRC_SRQ", "RMP")]
FIRST_NUMBER = {"Q_COUNTER": 1, "EQ": 1}
LAYOUTS = {"SET_FLOW_TABLE_ENTRY": "set_fte", "DELETE_FLOW_TABLE_ENTRY": "delete_fte",
           "ACCESS_REG": "access_register", "2RST_QP": "qp_2rst", "2ERR_QP": "qp_2err"}


class Model(Traffic, CommandQueue, Contexts, Sets, Steering):
    defaults = mlx5_caps.DEFAULTS
    periodic = ("QUERY_VPORT_COUNTER",)

    def __init__(self, scheduler, source):
        super().__init__(scheduler)
        self.layouts = Layouts(source)
        self.demands = mlx5_caps.demands(source / "drivers/infiniband/hw/mlx5")
        self.flaw, self.recorded, self.srqs_made = None, [], itertools.count()
        self.reset()

    def read_bar(self, bar, offset, size):
        if offset == INITIALIZING and self.settings["eswitch_manager"]:
            return EMBEDDED_CPU.to_bytes(4, "big")
        return super().read_bar(bar, offset, size)

    def command_name(self, request):
        opcode = int.from_bytes(request[:2], "big")
        return self.layouts.opcodes.get(opcode, hex(opcode))

    def execute(self, name, request, response):
        self.uid = int.from_bytes(request[2:4], "big")
        if self.uid and self.settings["devx"]:
            self.recorded = self.recorded[-999:] + [(name, request.hex())]
        handler = getattr(self, f"on_{name.lower()}", None)
        lifetime = re.fullmatch(r"(?:(CREATE|ALLOC)|DESTROY|DEALLOC)_(\w+)", name)
        if handler:
            layout = LAYOUTS.get(name, name.lower())
            handler(self.layouts.view(f"{layout}_in", request),
                    self.layouts.view(f"{layout}_out", response))
        elif lifetime and lifetime[1]:
            response[9:12] = self.create(lifetime[2], None).to_bytes(3, "big")
        elif lifetime:
            self.remove(lifetime[2], int.from_bytes(request[9:12], "big"))

    def create(self, kind, value):
        """Give out the lowest free number, so that stale uses meet their successors."""
        peers = [self.objects[peer] for group in SHARED_NUMBERS if kind in group for peer in group]
        if self.flaw == "dct-numbers" and kind in ("QP", "DCT"):
            peers = []
        first = FIRST_NUMBER.get(kind, 16)
        if kind in SHARED_NUMBERS[1]:
            # Stock mlx5_ib loses an SRQ that gets the number of one whose destroy has not returned.
            first += next(self.srqs_made) % 4096
        number = next(number for number in itertools.count(first)
                      if not any(number in table for table in peers or [self.objects[kind]]))
        self.objects[kind][number] = value
        return number

    def find(self, kind, number):
        if number not in self.objects[kind]:
            self.refuse(f"{self.log[-1]} names {kind} {number}, which does not exist")
        return self.objects[kind][number]

    def remove(self, kind, number):
        self.find(kind, number)
        del self.objects[kind][number]

    def reset(self):
        self.objects = defaultdict(dict)
        self.roots = {}
        self.bulk_sizes = {}
        self.last_read = {}
        self.set_owners = {}
        self.port_wide = Counter()
        self.port_packets = 0
        self.times_read = Counter()
        self.streams = []
        self.breaks_after_reading = {}
        self.host_function = Counter()
        self.events = self.dct_events = None

    def is_own_function(self, request):
        return request["embedded_cpu_function"] == self.settings["eswitch_manager"]

    def on_enable_hca(self, request, response):
        if self.is_own_function(request):
            self.reset()

    def on_disable_hca(self, request, response):
        if self.is_own_function(request) and (left := self.control_objects()):
            self.violation(f"left at unload: {left}")

    def on_query_issi(self, request, response):
        response["supported_issi_dw0"] = 1 << 1

    def on_query_hca_cap(self, request, response):
        layout, fields = mlx5_caps.capabilities(request["op_mod"] >> 1, self.settings)
        if "bf" in fields:
            fields |= self.demands
        # An older kernel does not know every capability.
        response.inner("capability", layout).update(
            {path: value for path, value in fields.items() if self.layouts.has(layout, path)})

    def on_access_reg(self, request, response):
        layout, fields = {
            PMTU: ("pmtu_reg", {"max_mtu": 4096, "oper_mtu": 4096}),
            PTYS: ("ptys_reg", {"ib_link_width_oper": 4, "ib_proto_oper": 32}),
            PVLC: ("pvlc_reg", {"vl_hw_cap": 4}),
            PCAM: ("pcam_reg", {
                "feature_cap_mask.enhanced_features.rx_icrc_encapsulated_counter": 1}),
            PPCNT: ("ppcnt_reg", self.halves(
                ["rx_icrc_encapsulated"], "counter_set.eth_extended_cntrs_grp_data_layout.")),
        }.get(request["register_id"], ("pmtu_reg", {}))
        response.inner("register_data", layout).update(fields)

    def halves(self, names, prefix=""):
        return {f"{prefix}{name}_{half}": self.port_wide[name] >> shift
                for name in names for half, shift in (("high", 32), ("low", 0))}

    def on_query_cong_statistics(self, request, response):
        response.update(self.halves(
            ["rp_cnp_ignored", "rp_cnp_handled", "np_ecn_marked_roce_packets", "np_cnp_sent"]))

    def on_query_hca_vport_context(self, request, response):
        active, link_up = 4, 5
        response.inner("hca_vport_context", "hca_vport_context").update({
            "vport_state": active, "port_physical_state": link_up, "lid": 1, "node_guid": GUID,
            "system_image_guid": GUID, "port_guid": GUID})

    def on_query_hca_vport_gid(self, request, response):
        if not request["gid_index"]:
            response.at("gid")[:16] = (0xFE80 << 112 | GUID).to_bytes(16, "big")

    def on_query_hca_vport_pkey(self, request, response):
        response.inner("pkey", "pkey")["pkey"] = 0xFFFF

    def on_query_nic_vport_context(self, request, response):
        response.inner("nic_vport_context", "nic_vport_context").update(
            {"node_guid": GUID, "system_image_guid": GUID})

    def on_create_eq(self, request, response):
        response["eq_number"] = self.create("EQ", None)
        mask = int.from_bytes(request.at("event_bitmask")[:8], "big")
        if mask >> COMMAND_EVENT & 1:
            self.events = EventQueue(self.pci, response["eq_number"], request)
        elif mask >> DCT_DRAINED & 1:
            self.dct_events = EventQueue(self.pci, response["eq_number"], request)

    def on_destroy_eq(self, request, response):
        self.remove("EQ", request["eq_number"])
        if self.events and self.events.number == request["eq_number"]:
            self.events = None

    def control_record(self):
        """Hand over the commands of programs since the last call, as they have arrived."""
        recorded, self.recorded = self.recorded, []
        return recorded

    def control_flaw(self, name=None):
        """Break one assumption of the manual's: see scripts/check/adapter_check.py."""
        self.flaw = name

    def control_objects(self):
        counts = {kind: len(table) for kind, table in self.objects.items()}
        return {kind: count for kind, count in
                (counts | {"FLOW_RULE": len(self.all_rules())}).items() if count}
