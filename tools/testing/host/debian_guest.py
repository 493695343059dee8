# SPDX-License-Identifier: GPL-2.0
"""A Debian system with no network: in QEMU with its own disk and systemd, or in a chroot."""

import base64
import re
import shlex
import socket
import subprocess
from pathlib import Path

# Compiling under emulation takes half an hour. With this, the guest finds the objects
# that the same commands have made in a chroot; any difference in the input is a miss.
# It finds the unpacked source likewise.
ENVIRONMENT = ("export DEBIAN_FRONTEND=noninteractive DEBIAN_KERNEL_USE_CCACHE=1 "
               "RDMA_COUNTERS_CACHE=/mnt/cache HOME=/root "
               "CCACHE_DIR=/mnt/ccache CCACHE_TEMPDIR=/tmp CCACHE_NOSTATS=1 "
               "CCACHE_SLOPPINESS=include_file_mtime,include_file_ctime,locale; ")


class System:
    """Runs commands, through the program that scripts/guest/build-disk.sh has put there."""

    def start(self, command):
        """That function gets the system's end of the channel, and starts its process."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self.process = command(theirs.fileno())
            self.channel = ours.makefile("rw")
        assert self.channel.readline() == "ready\n", self.console()

    def send(self, command):
        print(base64.b64encode((ENVIRONMENT + command).encode()).decode(), file=self.channel,
              flush=True)

    def run(self, command, succeeds=True):
        """Return the output, with standard error."""
        self.send(command)
        answer = self.channel.readline()
        assert answer, self.console()
        status, encoded = answer.split()
        output = base64.b64decode(encoded).decode(errors="replace")
        assert (status == "0") == succeeds, f"{command}: status {status}\n{output}"
        return output

    def stop(self):
        self.process.kill()
        self.process.wait()


class Chroot(System):
    """A copy of the system that is then thrown away. The folder share is its /mnt."""

    def __init__(self, system, share, folder):
        script = """mount -t tmpfs scratch "$1" && cd "$1" && mkdir upper work root &&
            mount -t overlay -o "lowerdir=$0/root,upperdir=upper,workdir=work" copy root &&
            mount --bind "$2" root/mnt && mount -t proc proc root/proc &&
            mount --rbind /dev root/dev &&
            exec env -i PATH=/usr/sbin:/usr/bin chroot root /usr/local/sbin/serve"""
        self.start(lambda end: subprocess.Popen(
            ["unshare", "--mount", "--net", "sh", "-c", script, system, folder, share],
            stdin=end, stdout=end))

    def console(self):
        return "the chroot has ended"


class Guest(System):
    """A copy of the disk, booted. The folder share is its /mnt."""

    def __init__(self, disk, share, folder):
        self.disk, self.share, self.folder = folder / "disk.img", share, folder
        subprocess.run(["cp", "--sparse=always", "--reflink=auto", disk, self.disk], check=True)
        self.boot()

    def from_disk(self, name):
        """In place of a boot loader."""
        listing = subprocess.check_output(["/sbin/debugfs", "-R", "ls -p /boot", self.disk],
                                          text=True, stderr=subprocess.DEVNULL)
        (file,) = re.findall(rf"/({name}-[^/]*amd64)/", listing)
        subprocess.run(["/sbin/debugfs", "-R", f"dump /boot/{file} {self.folder / name}",
                        self.disk], check=True, capture_output=True)
        return self.folder / name

    def boot(self):
        self.start(lambda end: subprocess.Popen([
            "qemu-system-x86_64", "-kernel", self.from_disk("vmlinuz"),
            "-initrd", self.from_disk("initrd.img"), *shlex.split(f"""
            -nodefaults -no-reboot -display none -nic none -accel tcg -smp 2,sockets=2 -m 3G
            -append 'root=/dev/vda rw console=ttyS0 loglevel=5 panic=-1 mitigations=off
                     no_timer_check tsc=reliable cryptomgr.notests norandmaps
                     systemd.default_device_timeout_sec=900'
            -drive file={self.disk},format=raw,if=virtio,cache=unsafe
            -virtfs local,path={self.share},mount_tag=share,security_model=none
            -serial file:{self.folder / 'console'} -chardev socket,id=control,fd={end}
            -device virtio-serial -device virtserialport,chardev=control,name=control""")],
            pass_fds=[end], stdin=subprocess.DEVNULL))
        # While udev is loading that module, mount finds the transport but not yet the share.
        self.run("modprobe 9pnet_virtio && "
                 "mount -t 9p -o trans=virtio,msize=512000,cache=loose share /mnt")

    def console(self):
        return Path(self.folder / "console").read_text(errors="replace")

    def shut_down(self):
        self.send("systemctl reboot")
        self.process.wait()
        self.channel.close()
        assert not re.search("Call Trace:|Unknown symbol|disagrees about version",
                             self.console()), self.console()

    def crash_and_boot(self):
        self.run("sync")
        self.stop()
        self.channel.close()
        self.boot()

    def reboot(self):
        self.shut_down()
        self.boot()
