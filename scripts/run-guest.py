#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Boot a QEMU guest with our modules and run a command, or a shell, in it.

The guest sees the host's files read-only and has no outside network. The exit
status is the command's, or 125 if the kernel hung, crashed or warned, or a model
caught its driver at fault. KERNEL=6.1 in the environment chooses that kernel.
"""

import argparse
import os
import re
import select
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from guest.machine import (KERNEL_OPTIONS, QEMU_OPTIONS, SYSTEM_PATH, TROUBLE, Models,
                           copy_module, die, pack, program)

TOP = Path(__file__).resolve().parents[1]
BUILD = TOP / subprocess.check_output([TOP / "scripts/build/ask.sh", "build-folder"],
                                      text=True).strip()
MEMORY = os.environ.get("GUEST_MEMORY", "2G")
KERNELS = ("debian", "test", "gcov", "kcsan")
MODELS = ("mlx5", "mlx5_second", "mlx4")
SAVE_PROFILES = """mkdir /run/profiles && mount -t 9p -o trans=virtio profiles /run/profiles &&
    find /sys/kernel/debug/gcov -regex '.*/infiniband/.*\\(counters\\|hw_stats_adapter\\).*gcda' \\
        -exec cp --parents -t /run/profiles {} +"""
DATA_RACE = re.compile(r"^[^\n]*BUG: KCSAN: .*? in ([^\n]*).*?={20}", re.M | re.S)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kernel", choices=KERNELS, default="debian",
                        help="Debian's kernel; the one with KASAN and lockdep; that one with "
                             "modules that count their lines; or the one with KCSAN")
    parser.add_argument("--stock", action="store_true",
                        help="use the kernel's own RDMA modules")
    parser.add_argument("--bare", action="store_true",
                        help="load no module and make no rxe0")
    parser.add_argument("--model", action="append", default=[], choices=MODELS,
                        help="add the model of an adapter; modprobe its driver to use it")
    parser.add_argument("--cpus", type=int, default=1)
    parser.add_argument("--icount", action="store_true",
                        help="let the guest's clock advance a nanosecond for each instruction")
    parser.add_argument("--timeout", type=float, metavar="SECONDS",
                        help="default: 600 for a command, none for a shell")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    if args.command[:1] == ["--"]:
        del args.command[0]
    if args.command and args.timeout is None:
        args.timeout = 600
    return args


def modprobe(kernel: Path) -> list[str]:
    release = (kernel / "modules").resolve().name
    return [program("modprobe"), "-d", str(kernel), "-S", release]


def copy_boot_modules(kernel: Path, folder: Path) -> None:
    """Those that reach the host's files and terminal, numbered in the order they load."""
    listing = subprocess.check_output(
        modprobe(kernel) + ["-C", "/dev/null", "--show-depends", "-a",
                            "virtio_pci", "virtio_console", "9pnet_virtio", "9p"], text=True)
    paths = dict.fromkeys(re.findall(r"^insmod (.*\S)", listing, re.M))
    for number, path in enumerate(paths):
        copy_module(Path(path), folder / f"{number:02}.ko")


def build_folder(kernel_name: str) -> Path:
    return BUILD if kernel_name == "debian" else BUILD / kernel_name


def our_modules(kernel_name: str) -> list[Path]:
    folder = build_folder(kernel_name) / "modules"
    return sorted(folder.glob("*.ko")) or die(
        f"no modules in {folder}; run 'make {kernel_name}-guest'")


def command_script(args: argparse.Namespace) -> str:
    lines = [
        f"export PATH=/run/guest:{shlex.quote(str(TOP / 'build/bin'))}:{SYSTEM_PATH}",
        "export HOME=/tmp LANG=C.UTF-8",
        f"export TERM={shlex.quote(os.environ.get('TERM', 'dumb'))}",
        f"export GUEST_KERNEL={args.kernel}",
        f"export GUEST_BUILD={shlex.quote(str(BUILD))}",
        "ulimit -l unlimited",
        f"cd {shlex.quote(os.getcwd())} || exit",
    ]
    if args.command:
        lines += ["stty -opost -echo", "exec </dev/null"]
    else:
        size = shutil.get_terminal_size()
        lines.append(f"stty rows {size.lines} cols {size.columns}")
    if not args.bare:
        lines.append(f"{shlex.quote(str(TOP / 'scripts/guest/guest-rxe.sh'))} || exit")
    shell = ["env", r"PS1=guest:\w# ", "bash", "--norc", "-i"]
    if args.kernel == "gcov":
        lines.append(f"trap {shlex.quote(SAVE_PROFILES)} EXIT; {shlex.join(args.command or shell)}")
    else:
        lines.append(f"exec {shlex.join(args.command or shell)}")
    return "\n".join(lines) + "\n"


def make_initramfs(args: argparse.Namespace, kernel: Path, work: Path) -> Path:
    root = work / "initramfs"
    for name in ("bin", "dev", "guest", "host", "modules", "proc", "root"):
        (root / name).mkdir(parents=True)
    guest = root / "guest"

    shutil.copy(program("busybox"), guest)
    (root / "bin/busybox").symlink_to("/guest/busybox")
    shutil.copy(TOP / "scripts/guest/guest-init.sh", root / "init")
    copy_boot_modules(kernel, root / "modules")

    # "modprobe --ignore-install NAME" still loads the stock module.
    rules = ["options dummy numdummies=0"] + [
        f"install {module.stem} insmod {shlex.quote(str(module))} $CMDLINE_OPTS"
        for module in ([] if args.stock else our_modules(args.kernel))]
    (guest / "modprobe.conf").write_text("\n".join(rules) + "\n")
    (guest / "modprobe").write_text(
        f"#!/bin/sh\nexport PATH={SYSTEM_PATH}\n"
        # Linux 6.1's mlx4_core asks for these, which would race with a test's choice of modules.
        'case "$*" in "-q -- mlx4_ib" | "-q -- mlx4_en") exit; esac\n'
        f'exec {shlex.join(modprobe(kernel))} -C /run/guest/modprobe.conf "$@"\n')
    (guest / "modprobe").chmod(0o755)
    (guest / "kernel").symlink_to(kernel)
    (guest / "command").write_text(command_script(args))

    # The guest has its own /tmp and /run, which must not hide what it needs.
    needed = {TOP, Path.cwd(), kernel.parent}
    (guest / "hidden-folders").write_text("".join(
        f"{path}\n" for path in sorted(needed) if re.match("/(tmp|run)/", str(path))))

    return pack(root)


def qemu_command(args: argparse.Namespace, kernel: Path, work: Path) -> list[str]:
    options = f"console=ttyS0 reboot=t no_timer_check tsc=reliable {KERNEL_OPTIONS}"
    extras = ["-icount", "shift=0"] if args.icount else []
    if args.kernel == "gcov":
        (folder := BUILD / "gcov/profiles" / work.name).mkdir(parents=True)
        extras += ["-virtfs", f"local,path={folder},mount_tag=profiles,security_model=none"]
    terminal = "file,path=/dev/stdout" if args.command else "stdio,signal=off"
    return [
        program("qemu-system-x86_64"), *QEMU_OPTIONS,
        # Parallel vCPUs deadlock in the proxy that models use.
        "-accel", "tcg,thread=single" if args.model or args.icount else
        os.environ.get("GUEST_ACCEL", "tcg"), *extras,
        "-smp", f"{args.cpus},sockets={args.cpus}", "-m", MEMORY,
        "-kernel", str(kernel / "vmlinuz"), "-append", options,
        "-initrd", str(make_initramfs(args, kernel, work)),
        "-virtfs", "local,path=/,mount_tag=host,security_model=none,"
                   "readonly=on,multidevs=remap",
        "-serial", f"file:{work / 'console'}",
        "-chardev", f"{terminal},id=terminal",
        "-device", "virtio-serial", "-device", "virtconsole,chardev=terminal",
    ]


def run_qemu(command: list[str], args: argparse.Namespace, models: Models | None) -> bool:
    """Return whether the guest ended by itself."""
    if not args.command:
        output = None
    else:
        # QEMU opens its output anew, which would truncate a file.
        output = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
    if models:
        command += models.qemu_options(MEMORY) + models.control_options()
    qemu = subprocess.Popen(command, pass_fds=models.qemu_fds if models else [],
                            stdout=output.stdin if output else None,
                            stdin=subprocess.DEVNULL if output else None)
    try:
        processes = [qemu, models.process] if models else [qemu]
        exits = [os.pidfd_open(process.pid) for process in processes]
        return bool(select.select(exits, [], [], args.timeout)[0])
    finally:
        qemu.terminate()
        qemu.wait()
        if output:
            output.communicate()


def without_others_races(console: str) -> str:
    """Stock drivers have data races of their own. One with a function of ours stays."""
    objects = [build_folder("kcsan") / "tree" / source.relative_to(TOP).with_suffix(".o")
               for source in TOP.glob("drivers/**/*.c")]
    # Some files are built only for other kernels.
    symbols = subprocess.check_output(
        [program("nm"), "--defined-only", *filter(Path.exists, objects)], text=True)
    ours = set(re.findall(r" [tT] (\w+)", symbols))

    def keep_if_ours(report: re.Match[str]) -> str:
        if ours & set(re.findall(r"\w+", report[1])):
            return report[0]
        print(f"# ignored, as a race of the stock code: {report[1].strip()}", file=sys.stderr)
        return ""

    return DATA_RACE.sub(keep_if_ours, console)


def verdict(console: str, ended: bool) -> int:
    status = re.search(r"guest exit status: (\d+)", console)
    trouble = TROUBLE.search(console)
    if status and ended and not trouble:
        return int(status[1])

    print(f"--- guest console ---\n{console}--- end of console ---", file=sys.stderr)
    if trouble:
        die(f"the guest's kernel logged '{trouble[0]}'")
    die("the guest died early" if ended else "the guest hung and was stopped")


def main() -> int:
    args = parse_arguments()
    kernel = (BUILD / f"{args.kernel}-kernel").resolve()
    if not (kernel / "vmlinuz").exists():
        die(f"no kernel to boot; run 'make {args.kernel}-guest'")

    with tempfile.TemporaryDirectory(prefix="rdma-counters-") as name:
        work = Path(name)
        (work / "console").touch()
        command = qemu_command(args, kernel, work)
        models = Models(args.model, kernel / "source") if args.model else None
        ended = run_qemu(command, args, models)
        content = not models or models.content()
        console = (work / "console").read_text(errors="replace")
        status = verdict(without_others_races(console) if args.kernel == "kcsan" else console,
                         ended)
    return status if content else die("a model caught its driver at fault, or crashed")


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
