#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In a guest on the test kernel: run the KUnit suites, and print flat TAP.
#
# usage: run.sh [SUITE[.CASE]]

set -euo pipefail
modprobe kunit "filter_glob=${1:-*}"
modprobe -a ib_core rdma_counters_mock
modprobe rdma_counters_kunit ${SEED:+"seed=$SEED"}

echo "TAP version 13"
awk '/# Subtest:/ { suite = $3 }
     /^ +(not )?ok / { print ($1 == "ok" ? "ok" : "not ok"), ++n, suite "." $NF; next }
     !/KTAP|# module:|# Totals|speed|pass:|^ *1\.\.|^(not )?ok / { print "# " $0 }
     END { print "1.." n + 0 }' /sys/kernel/debug/kunit/*/results

rmmod rdma_counters_kunit rdma_counters_mock
