#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Run every group of tests, two at a time, and count their TAP lines.

usage: run-tests.py [PATTERN]

A test's name is GROUP/FILE.CASE, as in debian/traffic.rc_send. PATTERN is a
group with its slash, any part of FILE.CASE, or both. The slow groups run only
with a pattern, or with FULL=1 in the environment.
"""

import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

HERE = Path(__file__).resolve().parent
GUEST = [str(HERE.parent.parent / "scripts/run-guest.py"), "--bare", "--timeout=1500"]
TEST_GUEST = GUEST + ["--kernel=test"]
BOTH_MODELS = ["--model=mlx5", "--model=mlx4"]

RXE = ["modes", "traffic", "scale", "namespaces", "requests", "lifetime"]
MLX5 = ["mlx5_sets", "mlx5_steering"]
ACCOUNTS = ["accounts", "accounts_models"]


def matching(files, pattern, case_pattern):
    """Those of the files that have a matching case, so that no guest boots in vain."""
    return [file for file in files if any(
        pattern in re.sub(r"^test_|_test$", "", file.stem) + "." + case
        for case in re.findall(case_pattern, file.read_text()))]


def python_tests(runner, folder, names):
    def command(pattern):
        files = matching([HERE / folder / f"test_{name}.py" for name in names],
                         pattern, r"def test_(\w+)")
        return files and runner + [str(HERE / "tap.py"), *map(str, files), "-k", pattern]
    return command


def kunit_tests(pattern):
    if not matching(HERE.glob("kunit/*_test.c"), pattern, r"KUNIT_CASE\w*\((\w+)"):
        return None
    suite, dot, case = pattern.partition(".")
    is_suite = (HERE / f"kunit/{suite}_test.c").exists()
    glob = f"*{suite}.{case}*" if dot or is_suite else f"*.*{pattern}*"
    return TEST_GUEST + [str(HERE / "kunit/run.sh"), glob]


# The longest first.
SLOW_GROUPS = [
    ("kasan", python_tests(TEST_GUEST + ["--model=mlx5"], "selftests", MLX5 + ["mlx5_faults"])),
    ("kasan", python_tests(TEST_GUEST + ["--model=mlx4"], "selftests", ["mlx4"])),
    ("kasan", python_tests(TEST_GUEST + BOTH_MODELS, "selftests", ACCOUNTS)),
    ("debian", python_tests(GUEST + BOTH_MODELS, "selftests", ACCOUNTS)),
    ("debian", python_tests(GUEST + ["--model=mlx5"], "selftests", ["mlx5_faults", "mlx5_stock"])),
    ("debian", python_tests(GUEST + ["--model=mlx5", "--model=mlx5_second"], "selftests",
                            ["mlx5_functions"])),
]
GROUPS = [
    ("kasan", python_tests(TEST_GUEST, "selftests", RXE + ["mock"])),
    ("debian", python_tests(GUEST + ["--cpus=2"], "selftests", RXE + ["stock_modules"])),
    ("debian", python_tests(GUEST + BOTH_MODELS, "selftests", ["tool", "prometheus"])),
    ("debian", python_tests(GUEST + ["--model=mlx5"], "selftests", MLX5)),
    ("debian", python_tests(GUEST + ["--model=mlx4"], "selftests", ["mlx4"])),
    ("host", python_tests([], "host", ["build", "guest", "monitoring"])),
    ("debian", python_tests(GUEST, "selftests", ["rdma_core"])),
    ("kunit", kunit_tests),
]


def run(group, command):
    started = time.monotonic()
    result = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, text=True, errors="replace")
    output = re.sub(r"^((not )?ok \d+ )", rf"\1{group}/", result.stdout, flags=re.M)
    passed = len(re.findall(r"^ok ", output, re.M))
    failed = len(re.findall(r"^not ok ", output, re.M))

    finished = re.search(rf"^1\.\.{passed + failed}$", output, re.M) and passed + failed
    if not finished or (result.returncode and not failed):
        output += f"not ok {group}/ did not end well (status {result.returncode})\n"
        failed += 1
    return f"# {group}: {time.monotonic() - started:.0f} s\n{output}", passed, failed


def main():
    wanted_group, _, pattern = "".join(sys.argv[1:2]).rpartition("/")
    slow_too = os.environ.get("FULL") or sys.argv[1:]
    jobs = [(group, command) for group, make_command in (SLOW_GROUPS if slow_too else []) + GROUPS
            if wanted_group in ("", group) and (command := make_command(pattern))]
    if not jobs:
        sys.exit(f"error: no test matches '{sys.argv[1]}'\n{__doc__}")

    print(f"# running {len(jobs)} groups; each reports when it ends", flush=True)
    passed = failed = 0
    failures = []
    with ThreadPoolExecutor(2) as pool:
        for job in as_completed([pool.submit(run, *job) for job in jobs]):
            output, group_passed, group_failed = job.result()
            print(output, end="", flush=True)
            failures += re.findall(r"^not ok .*", output, re.M)
            passed += group_passed
            failed += group_failed

    for line in failures:
        print("# FAILED:", line)
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
