# SPDX-License-Identifier: GPL-2.0
"""The transport: a PCI function behind QEMU's x-pci-proxy-dev.

QEMU forwards configuration and BAR accesses, and shares the guest's memory.
Its interrupt descriptors need KVM, so MSI-X messages are written by qtest.
"""

import mmap
import os
import socket
import struct

SYNC_MEMORY, REPLY, CONFIG_WRITE, CONFIG_READ, BAR_WRITE, BAR_READ, IRQ_FDS, RESET = range(8)
HEADER = struct.Struct("I4xQ")

VENDOR = 0x15B3
BAR0, MSIX_CAPABILITY = 0x10, 0x40
VECTORS = 64


class GuestMemory:
    def __init__(self):
        self.regions = []

    def remap(self, body, fds):
        words = struct.unpack("24Q", body)
        self.regions = [(words[i], words[8 + i],
                         mmap.mmap(fd, words[8 + i], offset=words[16 + i]))
                        for i, fd in enumerate(fds)]

    def locate(self, address, size):
        for start, length, region in self.regions:
            if start <= address and address + size <= start + length:
                return region, address - start
        raise LookupError(f"DMA outside the guest's memory, at {address:#x}")

    def read(self, address, size):
        region, offset = self.locate(address, size)
        return region[offset:offset + size]

    def write(self, address, data):
        region, offset = self.locate(address, len(data))
        region[offset:offset + len(data)] = data


class Function:
    """Serves a device, which has pci_id, bars, msix_table, read_bar and write_bar."""

    def __init__(self, device, proxy, qtest):
        self.device, self.proxy, self.qtest = device, proxy, qtest
        self.memory = GuestMemory()
        self.table = bytearray(struct.pack("12xI", 1) * VECTORS)
        self.pending = set()

        self.config, self.writable = bytearray(256), bytearray(256)
        capability_list, network_controller, intx_pin = 0x10, 0x02000000, 1
        struct.pack_into("HHHHI", self.config, 0, VENDOR, device.pci_id, 0, capability_list,
                         network_controller)
        self.config[0x34], self.config[0x3D] = MSIX_CAPABILITY, intx_pin
        struct.pack_into("BBHII", self.config, MSIX_CAPABILITY, 0x11, 0, VECTORS - 1,
                         device.msix_table, device.msix_table + 0x800)
        self.writable[4:6] = b"\x07\x04"
        self.writable[0x3C], self.writable[MSIX_CAPABILITY + 3] = 0xFF, 0xC0
        for bar, size in device.bars.items():
            struct.pack_into("I", self.writable, BAR0 + 4 * bar, -size & 0xFFFFFFFF)

    def serve(self):
        """Answer one message. Return False once QEMU has gone."""
        header, fds, _, _ = socket.recv_fds(self.proxy, HEADER.size, 8, socket.MSG_WAITALL)
        if not header:
            return False
        kind, size = HEADER.unpack(header)
        body = self.proxy.recv(size, socket.MSG_WAITALL) if size else b""

        if kind == SYNC_MEMORY:
            self.memory.remap(body, fds)
        elif kind in (CONFIG_READ, CONFIG_WRITE):
            self.reply(self.access_config(kind == CONFIG_WRITE, *struct.unpack_from("III", body)))
        elif kind in (BAR_READ, BAR_WRITE):
            self.reply(self.access_bar(kind == BAR_WRITE, *struct.unpack_from("QQI", body)))
        elif kind == RESET:
            self.reply(0)
        for fd in fds:
            os.close(fd)
        return True

    def reply(self, value):
        self.proxy.sendall(HEADER.pack(REPLY, 8) + struct.pack("Q", value))

    def access_config(self, write, offset, value, size):
        if not write:
            return int.from_bytes(self.config[offset:offset + size], "little")
        for at, byte in zip(range(offset, min(offset + size, 256)), value.to_bytes(4, "little")):
            self.config[at] = self.config[at] & ~self.writable[at] | byte & self.writable[at]
        self.deliver()
        return 0

    def access_bar(self, write, address, value, size):
        data = value.to_bytes(8, "little")[:size]
        for bar, length in self.device.bars.items():
            offset = address - struct.unpack_from("I", self.config, BAR0 + 4 * bar)[0]
            if 0 <= offset < length:
                break
        else:
            return 0

        entry = offset - self.device.msix_table
        if bar == 0 and 0 <= entry < len(self.table):
            if write:
                self.table[entry:entry + size] = data
                self.deliver()
            data = self.table[entry:entry + size]
        elif write:
            self.device.write_bar(bar, offset, data)
        else:
            data = self.device.read_bar(bar, offset, size)
        return 0 if write else int.from_bytes(data, "little")

    def interrupt(self, vector):
        self.pending.add(vector)
        self.deliver()

    def deliver(self):
        enabled_and_unmasked = self.config[MSIX_CAPABILITY + 3] & 0xC0 == 0x80
        for vector in sorted(self.pending) if enabled_and_unmasked else ():
            address, data, masked = struct.unpack_from("QII", self.table, 16 * vector)
            if not masked & 1:
                self.pending.remove(vector)
                self.qtest.sendall(f"writel {address:#x} {data:#x}\n".encode())
