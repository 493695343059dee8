#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# In a guest with rxe0: the story that "make demo" tells.

set -euo pipefail
link=rxe0/1
counters=/sys/class/infiniband/rxe0/ports/1/hw_counters

tell() {
	printf '\n== %s\n' "$*"
}

show() {
	echo "\$ $*"
	"$@"
}

# The stock tool's rows, without the many fields that are zero.
show_busy() {
	show "$@" | sed -E 's/ [a-z_]+ 0\b//g'
}

await() {
	local tries

	for ((tries = 0; tries < 300; tries++)); do
		! "$@" || return 0
		sleep 0.2
	done
	echo "error: gave up waiting for: $*" >&2
	exit 1
}

listening() {
	[ -n "$(ss -Hltn "sport = $1")" ]
}

# pair TCP_PORT PROGRAM...: start a server and its client, and set $client
pair() {
	local port=$1

	shift
	"$@" -p "$port" >/dev/null &
	await listening "$port"
	"$@" -p "$port" 127.0.0.1 >/dev/null &
	client=$!
	echo "\$ $* &    # a server, and a client with pid $client"
}

counts_traffic() {
	rdma statistic qp show link "$link" "$@" | grep 'sent_pkts [1-9][0-9]' >/dev/null
}

client_qp() {
	rdma resource show qp link "$link" pid "$client" state RTS | grep -oP 'lqpn \K\d+'
}

has_qp() {
	client_qp >/dev/null
}

# shellcheck disable=SC2046 # one word for each job
stop_programs() {
	kill $(jobs -p) 2>/dev/null || :
	wait
}

pingpong=(ibv_rc_pingpong -d rxe0 -g 1 -e -s 1000 -n 100000000)

tell "Linux $(uname -r), with our ib_core and rdma_rxe. Count for each process:"
show rdma statistic qp set link "$link" auto pid on

tell "Two ordinary programs start talking, each to its own server."
pair 18515 "${pingpong[@]}"
await counts_traffic pid "$client"
pair 18516 ib_send_bw -d rxe0 -x 1 -s 4096 -t 1 -e -F -n 100000000
await counts_traffic pid "$client"

tell "Each process has a counter. (Fields that are zero are left out here.)"
show_busy rdma statistic qp show link "$link"

tell "They exit. Their counters go, and the port keeps their totals."
stop_programs
show rdma statistic qp show link "$link"
show_busy rdma statistic show link "$link"

tell "With auto mode off, a running QP can be bound by hand."
show rdma statistic qp set link "$link" auto off
pair 18517 "${pingpong[@]}"
await has_qp
show rdma statistic qp bind link "$link" lqpn "$(client_qp)"
await counts_traffic
show_busy rdma statistic qp show link "$link"

tell "It exits too. The port has it all, in sysfs as well."
stop_programs
show_busy rdma statistic show link "$link"
show cat "$counters/sent_pkts" "$counters/sent_bytes"

tell "Try it yourself: make shell"
