#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Build our modules into OUT/modules. A build that fails leaves none there.
#
# usage: build-modules.sh KSRC KDIR OUT [KBUILD_ARGUMENT...]

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

ksrc=$(realpath -m "$1") kdir=$(realpath -m "$2") out=$(realpath -m "$3")
shift 3
tree=$out/tree

trap '[ $? = 0 ] || rm -rf "$out/modules"' EXIT
need_programs gcc objcopy patch rsync
"$top/scripts/check-source.sh" "$ksrc" "$kdir"

# kbuild does not notice that it is given another kernel.
[ "$(cat "$tree/.kernel" 2>/dev/null)" = "$kdir" ] || rm -rf "$tree" "$out/modules"
mkdir -p "$tree"
"$top/scripts/prepare-tree.sh" "$ksrc" "$tree"
echo "$kdir" >"$tree/.kernel"

unset MAKEFLAGS
# By the srcversion, "rdma-counters check" tells the loaded modules from the installed.
with_toolchain "$ksrc" make --no-print-directory -C "$kdir" M="$tree" -j"$(nproc)" \
	CONFIG_MODULE_SRCVERSION_ALL=y "$@" modules | sed -u "s|$tree/||"
"$top/scripts/check-abi.sh" "$ksrc" "$kdir" "$tree"

# By renaming, so that a guest that is running never finds a module missing.
mkdir -p "$out/modules"
while read -r object; do
	module=$(basename "$object" .o).ko
	objcopy --strip-debug "$tree/$module" "$tree/stripped"
	cmp -s "$tree/stripped" "$out/modules/$module" || mv "$tree/stripped" "$out/modules/$module"
done <"$tree/modules.order"

for module in rdma_rxe mlx5_ib mlx4_ib; do
	[ -e "$out/modules/$module.ko" ] ||
		say WARNING "$module is not built: that kernel does not have it as a module"
done
