#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Stop unless every export of the stock modules that we replace keeps its CRC.
#
# usage: check-abi.sh STOCK_SYMVERS OUR_SYMVERS

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

# exports FILE: sorted lines of "symbol CRC licence namespace"
exports() {
	awk '$3 ~ /(^|\/)(ib_core|rdma_rxe|mlx[45]_ib)$/ { print $2, $1, $4, $5 }' "$1" | sort
}

if hidden=$(cd "$top" && grep -rl __GENKSYMS__ drivers include patches); then
	die "__GENKSYMS__ would hide a changed layout from this check:" "$hidden" \
	    "Keep new state outside the kernel's types instead."
fi

stock=$(exports "$1")
[ -n "$stock" ] ||
	die "$1 lists no export of ib_core" "Build that kernel's modules first."

if ! grep -qv ' 0x00000000 ' <<<"$stock"; then
	say WARNING "module ABI NOT verified: this kernel has no symbol versions (CONFIG_MODVERSIONS)"
	exit 0
fi

changed=$(comm -23 - <(exports "$2") <<<"$stock" | cut -d' ' -f1)
[ -z "$changed" ] ||
	die "the module ABI changed: the CRC of $(wc -l <<<"$changed") export(s) differs or is gone" \
	    "$(head -n 8 <<<"$changed" | paste -sd' ')" \
	    "The distribution's other RDMA modules would refuse to load. Undo the change to a" \
	    "kernel type, or the new #include in a kernel file: see Documentation/contributing.rst."

say ABI "all $(wc -l <<<"$stock") stock exports keep their CRC"
