#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Install whichever Debian packages are missing. None of them is a kernel.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

packages=(
	# the modules and the test kernel
	bc binutils bison flex gcc git kmod libc6-dev libelf-dev libssl-dev make
	pahole patch perl python3 rsync xz-utils
	# the tool
	libjson-c-dev libmnl-dev libncurses-dev
	# its tests
	bash-completion groff-base systemd tmux udev
	# the guest, which runs the host's programs
	busybox-static cpio ibverbs-providers ibverbs-utils iproute2 libibverbs-dev
	perftest procps python3-pyverbs qemu-system-x86 rdmacm-utils util-linux
	# make lint
	flake8 mypy python3-jsonschema python3-yaml shellcheck sparse
)

command -v apt-get >/dev/null ||
	die "this is not a Debian system" "Install the equivalents of: ${packages[*]}"

missing=()
for package in "${packages[@]}"; do
	[ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] ||
		missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
if [ "$(id -u)" != 0 ]; then
	command -v sudo >/dev/null ||
		die "installing packages needs root, and there is no sudo" \
		    "As root, run: apt-get install ${missing[*]}"
	apt=(sudo "${apt[@]}")
fi

say INSTALL "${missing[*]}"
"${apt[@]}" update || say WARNING "apt could not refresh every package list"
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
