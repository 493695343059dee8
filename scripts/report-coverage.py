#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Add up the profiles that guests have saved, and print the line coverage of our files.

usage: report-coverage.py BUILD_FOLDER

The lines that never ran go to BUILD_FOLDER/missed.txt. Below the goal, the status is 1.
"""

import json
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
GOAL = 0.95


def line_counts(build: Path) -> dict[Path, Counter[int]]:
    counts: dict[Path, Counter[int]] = defaultdict(Counter)
    for notes in (build / "tree").glob("drivers/**/*.gcno"):
        source = notes.relative_to(build / "tree").with_suffix(".c")
        if not (TOP / source).exists():
            continue

        # Without a profile, gcov reports every line of the notes as missed.
        profiles = list((build / "profiles").glob(f"**/{source.with_suffix('.gcda')}"))
        for profile in profiles:
            profile.with_suffix(".gcno").unlink(missing_ok=True)
            profile.with_suffix(".gcno").symlink_to(notes)
        for profile in profiles or [notes]:
            report = subprocess.check_output(["gcov", "--json-format", "--stdout", profile],
                                             stderr=subprocess.DEVNULL)
            for file in json.loads(report)["files"]:
                if file["file"].startswith(f"{TOP}/drivers/"):
                    for line in file["lines"]:
                        counts[Path(file["file"])][line["line_number"]] += line["count"]
    return counts


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    missed, total = [], 0
    for file, counts in sorted(line_counts(build).items()):
        name, text = file.relative_to(TOP), file.read_text().splitlines()
        never = [number for number in sorted(counts) if not counts[number]]
        missed += [f"{name}:{number}: {text[number - 1].strip()}\n" for number in never]
        total += len(counts)
        share = 1 - len(never) / len(counts)
        print(f"{share:7.1%} {len(never):4} of {len(counts):4} missed  {name}")

    (build / "missed.txt").write_text("".join(missed))
    share = 1 - len(missed) / total
    print(f"{share:7.1%} {len(missed):4} of {total:4} missed: see {build / 'missed.txt'}")
    return int(share < GOAL)


if __name__ == "__main__":
    sys.exit(main())
