# SPDX-License-Identifier: GPL-2.0
"""Where the build for the kernel under test is."""

import os
from pathlib import Path

TOP = Path(__file__).resolve().parents[3]
SERIES = os.environ.get("KERNEL", "6.12")
OUT = Path("build") / ("" if SERIES == "6.12" else SERIES)
BUILD = TOP / OUT
SOURCE = (BUILD / "debian-kernel/source").resolve()
HEADERS = (BUILD / "debian-kernel/headers").resolve()
