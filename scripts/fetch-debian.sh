#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Unpack Debian packages into the cache and print the folder that holds them.
# Nothing is installed: the headers package would bring a kernel with it.
#
# usage: fetch-debian.sh kernel SERIES   gives source/, headers/, vmlinuz, modules/
#        fetch-debian.sh iproute2        gives rdma, from backports
#        fetch-debian.sh rdma-core       gives tests/
#        fetch-debian.sh prometheus      gives bin/, with promtool and node_exporter

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

apt_options=()

# Private package lists need no root and leave the host's apt state alone.
use_private_lists() {
	local state=$cache/apt-$1

	mkdir -p "$state/lists/partial"
	apt_options+=(-o "Dir::State::lists=$state/lists" -o "Dir::Cache=$state"
		      -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1
		      -o Acquire::Languages=none)
	apt-get "${apt_options[@]}" -qq update >&2 ||
		say WARNING "apt could not refresh every package list"
}

package_field() {
	{ apt-cache "${apt_options[@]}" show --no-all-versions "$1" 2>/dev/null || :; } |
		sed -n "s/^$2: //p"
}

# dependency PACKAGE PREFIX: the first dependency whose name starts so
dependency() {
	package_field "$1" Depends | grep -o "\b$2[^ ,]*" | sed -n 1p
}

# unpack FOLDER PACKAGE...
unpack() {
	local folder=$1 deb

	shift
	rm -rf "$folder"
	mkdir -p "$folder"
	say FETCH "$*"
	(cd "$folder" && apt-get "${apt_options[@]}" -qq download "$@" >&2) ||
		die "could not download $*" "Check the network and apt's sources."
	for deb in "$folder"/*.deb; do
		dpkg-deb -x "$deb" "$folder"
		rm "$deb"
	done
}

fetch_kernel() {
	local series=$1 version headers release folder

	need_programs apt-get depmod xz
	use_private_lists kernel
	version=$(package_field "linux-source-$series" Version)
	[ -n "$version" ] ||
		die "apt knows no package linux-source-$series" \
		    "On Debian 12 it is in bookworm-security: add that to apt's sources." \
		    "For a kernel of your own, run: make KSRC=SOURCE KDIR=BUILD"
	folder=$cache/linux-${version//[^0-9a-z.]/-}
	if [ -e "$folder/complete" ]; then
		echo "$folder"
		return
	fi

	headers=$(dependency "linux-headers-$series-amd64" linux-headers-) ||
		die "apt knows no package linux-headers-$series-amd64"
	release=${headers#linux-headers-}
	unpack "$folder" "linux-source-$series" "$headers" "linux-image-$release" \
		"$(dependency "$headers" linux-headers-)" \
		"$(dependency "$headers" linux-kbuild-)"

	say UNPACK "linux-source-$series $version"
	mkdir "$folder/source"
	tar -xf "$folder/usr/src/linux-source-$series.tar.xz" -C "$folder/source" \
		--strip-components=1 --no-same-owner
	rm "$folder/usr/src/linux-source-$series.tar.xz"
	sed -i "s|/usr/src/|$folder/usr/src/|" "$folder/usr/src/$headers/Makefile"
	ln -s "usr/src/$headers" "$folder/headers"
	ln -s "boot/vmlinuz-$release" "$folder/vmlinuz"
	ln -s "lib/modules/$release" "$folder/modules"
	depmod -b "$folder" "$release"
	touch "$folder/complete"
	echo "$folder"
}

fetch_iproute2() {
	local folder=$cache/iproute2-backports mirror

	if [ ! -e "$folder/rdma" ]; then
		# shellcheck disable=SC2016 # apt expands this, not the shell
		mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' \
			 'Release: bookworm' | sed -n 1p)
		[ -n "$mirror" ] || die "apt has no source for Debian 12 (bookworm)"
		echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
		     "$mirror bookworm-backports main" >"$cache/backports.list"
		apt_options=(-o "Dir::Etc::sourcelist=$cache/backports.list"
			     -o Dir::Etc::sourceparts=- -o Dir::State::status=/dev/null)
		use_private_lists backports
		unpack "$folder" iproute2
		ln -s "$(find "$folder" -type f -name rdma -executable)" "$folder/rdma"
	fi
	echo "$folder"
}

# The tests ship as compressed documentation, which many hosts do not install.
fetch_rdma_core() {
	local folder=$cache/rdma-core-tests

	if [ ! -e "$folder/tests" ]; then
		use_private_lists kernel
		unpack "$folder" python3-pyverbs
		gunzip "$folder"/usr/share/doc/rdma-core/tests/*.gz
		ln -s usr/share/doc/rdma-core/tests "$folder/tests"
	fi
	echo "$folder"
}

# Installing these would start their daemons.
fetch_prometheus() {
	local folder=$cache/prometheus

	if [ ! -e "$folder/bin" ]; then
		use_private_lists kernel
		unpack "$folder" prometheus prometheus-node-exporter
		ln -s usr/bin "$folder/bin"
	fi
	echo "$folder"
}

lock_cache_entry fetch
case ${1:-} in
kernel) fetch_kernel "$2" ;;
iproute2) fetch_iproute2 ;;
rdma-core) fetch_rdma_core ;;
prometheus) fetch_prometheus ;;
*) die "usage: fetch-debian.sh kernel SERIES | iproute2 | rdma-core | prometheus" ;;
esac
