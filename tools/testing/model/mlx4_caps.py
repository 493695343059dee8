# SPDX-License-Identifier: GPL-2.0
"""What the ConnectX-3 model says of itself. Offsets are those of mlx4_core's fw.c."""

import struct

DEFAULTS = {
    "ports": ["ib", "eth"],
    "counters": 64,
    "diag_per_port": 1,
}

GUID = 0x0002C90300000400
NODE_INFO, GUID_INFO, PORT_INFO, PKEY_TABLE = 0x11, 0x14, 0x15, 0x16


def mailbox(fields, start=bytes(512)):
    data = bytearray(start)
    for offset, (kind, value) in fields.items():
        struct.pack_into(f">{kind}", data, offset, value)
    return data


def firmware():
    return mailbox({
        0x00: ("H", 1),         # pages wanted
        0x02: ("H", 2),         # major version
        0x0A: ("H", 3),         # command interface revision
        0x0F: ("B", 4),         # log of the commands in flight
        0x20: ("Q", 0xF0058),   # interrupt clear register
        0x30: ("Q", 0x1F020),   # error buffer
        0x38: ("I", 16),        # and its size
    })


def device(settings):
    rc_uc_ud_srq, mixed_ports, roce, has_counters = 0x47, 1 << 12, 1 << 30, 1 << 48
    flags = rc_uc_ud_srq | mixed_ports | roce | (has_counters if settings["counters"] else 0)
    logs = {
        0x10: 14, 0x11: 14, 0x19: 22,                      # entries of an SRQ, a QP, a CQ
        0x12: 6, 0x13: 18, 0x15: 16, 0x1A: 4, 0x1B: 16,    # QPs, SRQs, CQs; some reserved
        0x1D: 19, 0x1E: 2, 0x1F: 9, 0x20: 0x40, 0x22: 8,   # MPTs, EQs, MTTs; some reserved
        0x29: 4, 0x2B: 4, 0x2F: 22, 0x38: 30,              # reads in flight; message size
        0x48: 0x80, 0x49: 2, 0x4B: 12,                     # UARs and their pages
        0x51: 32, 0x55: 32, 0x61: 6, 0x63: 13,             # scatter entries; multicast
        0x64: 0x40, 0x65: 15, 0x67: 15,                    # PDs and XRC domains
    }
    sizes = {0x52: 1008, 0x56: 512, 0x80: 32, 0x82: 256, 0x84: 128, 0x86: 64, 0x88: 64, 0x8A: 64,
             0x8C: 64, 0x8E: 64, 0x90: 8, 0x92: 64}
    loopback_source_check = 1 << 19
    return mailbox({
        **{offset: ("B", value) for offset, value in logs.items()},
        **{offset: ("H", value) for offset, value in sizes.items()},
        0x37: ("B", len(settings["ports"])),
        0x40: ("Q", flags),
        0x68: ("I", settings["counters"]),
        0x70: ("I", loopback_source_check),
        0x9C: ("I", settings["diag_per_port"] << 17),
        0xA0: ("Q", 1 << 40),   # ICM size
    })


def port(settings, number):
    return mailbox({
        0x00: ("B", {"ib": 1, "eth": 2}[settings["ports"][number - 1]]),
        0x01: ("B", 5),         # MTU of 4,096
        0x06: ("B", 3),         # widths
        0x07: ("B", 0x21),      # logs of the GIDs and P_Keys
        0x0A: ("B", 0x77),      # logs of the VLANs and MACs
        0x0B: ("B", 4),         # virtual lanes
        0x10: ("Q", 0x0002C9000400 + number),
    })


def mad(request):
    get_response, active, link_up, data = 0x81, 4, 5, 64
    fields = {
        NODE_INFO: {4: ("Q", GUID), 12: ("Q", GUID)},
        GUID_INFO: {0: ("Q", GUID)},
        PORT_INFO: {8: ("Q", 0xFE80 << 48), 16: ("H", 1), 31: ("B", 2), 32: ("B", active),
                    33: ("B", link_up << 4), 35: ("B", 0x10), 36: ("B", 0x50), 41: ("B", 5)},
        PKEY_TABLE: {0: ("H", 0xFFFF)},
    }.get(int.from_bytes(request[16:18], "big"), {})
    return mailbox({3: ("B", get_response),
                    **{data + offset: field for offset, field in fields.items()}}, request)
