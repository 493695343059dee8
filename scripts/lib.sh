# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Shared by every script in this folder.

set -euo pipefail

top=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${RDMA_COUNTERS_CACHE:-${XDG_CACHE_HOME:-${HOME:-/root}/.cache}/rdma-counters}
export top cache PATH=$PATH:/usr/sbin:/sbin

say() {
	printf '  %-8s %s\n' "$1" "$2" >&2
}

# die WHAT [ADVICE...]
die() {
	printf 'error: %s\n' "$1" >&2
	shift
	[ $# -eq 0 ] || printf '  %s\n' "$@" >&2
	exit 1
}

need_programs() {
	local name

	for name in "$@"; do
		command -v "$name" >/dev/null || die "$name is not installed" "Run: make deps"
	done
}

# Checkouts share the cache. The lock is held until the script exits.
lock_cache_entry() {
	mkdir -p "$cache"
	exec 9>"$cache/$1.lock"
	flock 9
}

# with_toolchain KSRC COMMAND...: a kernel that needs a newer compiler and libc than
# the host's has them beside its source. They hide the host's /usr from the command.
with_toolchain() {
	local toolchain as_root=()

	toolchain=$(realpath "$1")/../toolchain
	shift
	if [ ! -e "$toolchain/complete" ]; then
		"$@"
		return
	fi

	[ "$(id -u)" = 0 ] || as_root=(--map-root-user)
	# shellcheck disable=SC2016 # for the inner shell
	unshare --mount "${as_root[@]}" sh -c 'mount --bind "$0/usr" /usr &&
		exec /usr/bin/env PATH=/usr/bin:/usr/sbin LC_ALL=C "$@"' "$toolchain" "$@"
}

# What is taken from the kernel's source, and what of ours is laid over it.
kernel_folders=(drivers/infiniband/core drivers/infiniband/sw/rxe
		drivers/infiniband/hw/mlx5 drivers/infiniband/hw/mlx4 include/rdma)
# shellcheck disable=SC2034
our_folders=(drivers include tools/testing/kunit)
# What the source and the headers of one kernel must agree on.
# shellcheck disable=SC2034
shared_headers=(include/rdma include/uapi/rdma include/linux/mlx4 include/linux/mlx5)
# shellcheck disable=SC2034
module_names='ib_core|rdma_rxe|mlx5_ib|mlx4_ib'

# copy_kernel_folders KSRC TREE, without what a build may have left in KSRC
copy_kernel_folders() {
	mkdir -p "$2"
	(cd "$1" && rsync -rR --chmod=u+w --exclude='*.mod.c' --include='*/' \
		--include='*.[ch]' --include=Makefile --include=Kconfig --exclude='*' \
		"${kernel_folders[@]}" "$2") ||
		die "$1 lacks the RDMA drivers" "KSRC must be a whole kernel source tree."
}

# makefile_version FILE: 6.12.34, say
makefile_version() {
	sed -nE 's/^(VERSION|PATCHLEVEL|SUBLEVEL) = //p' "$1" | paste -sd.
}

# series_of VERSION: 6.12, say
series_of() {
	grep -oE '^[0-9]+\.[0-9]+' <<<"$1" || echo "of unknown version"
}

supported_series() {
	echo "Supported: $(cd "$top/patches" && echo *)"
}

need_series() {
	[ -f "$top/patches/$1/series" ] || die "Linux $1 is not supported" "$(supported_series)"
}

installed_kernels() {
	find /lib/modules/ -mindepth 2 -maxdepth 2 -name kernel -printf '%h\n' 2>/dev/null |
		sed 's|.*/||' | sort -V
}

# kernel_identity RELEASE: changes with any new build of an installed kernel
kernel_identity() {
	echo "$1 $({ cat "/lib/modules/$1/build"/{Module.symvers,include/generated/uts*.h} || :
		     dpkg-query -W "linux-headers-$1" || :; } 2>/dev/null | sha256sum | cut -c1-16)"
}

# In the current folder, with its files as the commit "stock", and none of the user's settings.
start_git_repository() {
	export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_SYSTEM=/dev/null
	export GIT_AUTHOR_NAME=rdma-counters GIT_AUTHOR_EMAIL=rdma-counters@example.invalid
	export GIT_COMMITTER_NAME=$GIT_AUTHOR_NAME GIT_COMMITTER_EMAIL=$GIT_AUTHOR_EMAIL

	git init -q -b main
	git add -A
	git commit -qm stock
	git tag stock
}

# patch_folder KSRC
patch_folder() {
	local series

	[ -f "$1/Makefile" ] ||
		die "$1 is not a kernel source tree" "Set KSRC to the top of one."
	series=$(series_of "$(makefile_version "$1/Makefile")")
	need_series "$series"
	echo "$top/patches/$series"
}
