#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Install whichever Debian packages are missing for a purpose. Only "host" has any
# of a kernel's: the headers and source of the newest one that is installed.
#
# usage: install-deps.sh [test | host | deb | docs | patches | test-install]

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

modules=(binutils gcc kmod libc6-dev make pahole patch rsync xz-utils)
tool=(libjson-c-dev libkmod-dev libmnl-dev libncurses-dev)
deb=(build-essential debhelper rsync "${tool[@]}")
docs=(perl python3-sphinx)
patches=(git perl rsync unifdef)
advice=()

kernel_packages() {
	local release newest=

	for release in $(installed_kernels); do
		[ ! -d "$top/patches/$(series_of "$release")" ] || newest=$release
	done
	[ -n "$newest" ] || die "no supported kernel is installed" "$(supported_series)" \
		"On Debian 12, run: apt install linux-image-6.12-amd64"
	if dpkg-query -S "/lib/modules/$newest/kernel" &>/dev/null ||
	   dpkg-query -S "/usr/lib/modules/$newest/kernel" &>/dev/null; then
		packages+=("linux-headers-$newest" "linux-source-$(series_of "$newest")")
		advice=("Debian keeps the headers and source of its newest kernel only: install that one.")
	fi
	[[ $newest == 6.* ]] || packages+=(libdw-dev zlib1g-dev)
}

case ${1:-test} in
test)
	packages=(
		"${modules[@]}" "${tool[@]}" "${deb[@]}" "${docs[@]}" "${patches[@]}"
		# the test kernel
		bc bison flex libelf-dev libssl-dev python3
		# the tests of the tool and the packages
		bash-completion groff-base lintian systemd tmux udev
		# the guest, which runs the host's programs
		busybox-static cpio ibverbs-providers ibverbs-utils iproute2 libibverbs-dev
		perftest procps python3-pyverbs qemu-system-x86 rdmacm-utils util-linux
		# make lint
		flake8 mypy python3-jsonschema python3-yaml shellcheck sparse
	)
	;;
host)
	packages=("${modules[@]}" "${tool[@]}")
	command -v apt-get >/dev/null || exit 0
	kernel_packages
	;;
deb) packages=("${deb[@]}") ;;
docs) packages=("${docs[@]}") ;;
patches) packages=("${patches[@]}") ;;
test-install) packages=(e2fsprogs git mmdebstrap qemu-system-x86) ;;
*) die "unknown purpose '$1'" ;;
esac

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
"${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null ||
	die "apt could not install ${missing[*]}" "${advice[@]}"
