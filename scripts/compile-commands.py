#!/usr/bin/python3
# SPDX-License-Identifier: GPL-2.0
"""Print a compilation database for clangd, with our files in place of stubs.

usage: compile-commands.py KDIR TREE
"""

import json
import re
import shlex
import sys
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent

# clang stops at the code generation options that only gcc has.
GCC_ONLY = re.compile(
    r"-Wp,|-W(no-)?error|-mpreferred-stack|-mindirect-branch|-mfunction-return"
    r"|-mrecord-mcount|-mno-fp-ret|-mskip-rax|-mharden-sls|-fconserve-stack"
    r"|-fno-allow-store|-fmin-function-align|-ftrivial-auto|-fplugin|-fsanitize"
)


def entry(kdir: Path, tree: Path, record: Path) -> dict[str, object] | None:
    command = re.match(r"savedcmd_\S+ := (.* -c -o \S+) (\S+\.c)\b",
                       record.read_text())
    if not command or command[2].endswith((".mod.c", "module-common.c")):
        return None
    # From 6.13 on kbuild runs in the tree, with relative paths.
    directory = kdir if Path(command[2]).is_absolute() else tree
    source = tree / command[2]
    ours = TOP / source.relative_to(tree)
    source = ours if ours.exists() else source
    words = [word for word in shlex.split(command[1]) if not GCC_ONLY.match(word)]
    return {"directory": str(directory), "file": str(source),
            "arguments": words + ["-Wno-unknown-warning-option", str(source)]}


def main() -> None:
    kdir, tree = (Path(name).resolve() for name in sys.argv[1:])
    entries = [entry(kdir, tree, record) for record in sorted(tree.rglob(".*.o.cmd"))]
    json.dump([item for item in entries if item], sys.stdout, indent=1)


if __name__ == "__main__":
    main()
