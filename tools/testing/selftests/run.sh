#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# kselftest's entry. In a guest that may be thrown away, set GUEST_KERNEL=any.

cd "$(dirname "$0")" && exec ./tap.py test_*.py "$@"
