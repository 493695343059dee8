#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Unpack Debian packages into the cache and print the folder that holds them.
# Nothing is installed: the headers package would bring a kernel with it.
#
# usage: fetch-debian.sh kernel SERIES   gives source/, headers/, vmlinuz, modules/,
#                                        and toolchain/ if the host's is too old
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

# use_suites NAME SUITE...: in place of the host's, from the host's mirror
use_suites() {
	local name=$1 mirror suite

	shift
	# shellcheck disable=SC2016 # apt expands this, not the shell
	mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' |
		 sed -n 1p)
	for suite in "$@"; do
		echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
		     "${mirror:-http://deb.debian.org/debian} $suite main"
	done >"$cache/$name.list"
	apt_options=(-o "Dir::Etc::sourcelist=$cache/$name.list"
		     -o Dir::Etc::sourceparts=- -o Dir::State::status=/dev/null)
	use_private_lists "$name"
}

package_field() {
	{ apt-cache "${apt_options[@]}" show --no-all-versions "$1" 2>/dev/null || :; } |
		sed -n "s/^$2: //p"
}

# unpack FOLDER PACKAGE...
unpack() {
	local folder=$1 deb

	shift
	rm -rf "$folder"
	mkdir -p "$folder"
	say FETCH "$(cut -c1-200 <<<"$*")"
	(cd "$folder" && apt-get "${apt_options[@]}" -qq download "$@" >&2) ||
		die "could not download $*" "Check the network and apt's sources."
	for deb in "$folder"/*.deb; do
		dpkg-deb -x "$deb" "$folder"
		rm "$deb"
	done
}

# A /usr with the compiler and libc of Debian 13: see with_toolchain in lib.sh.
fetch_toolchain() {
	local folder=$cache/toolchain-trixie packages

	if [ ! -e "$folder/complete" ]; then
		packages=$(apt-get "${apt_options[@]}" --simulate --no-install-recommends install \
			bash bc bison coreutils dash diffutils findutils flex gcc grep gzip kmod \
			libc6-dev libdw-dev libelf-dev libssl-dev make mawk pahole perl sed \
			zlib1g-dev | awk '$1 == "Inst" { print $2 }')
		# shellcheck disable=SC2086 # package names have no spaces
		unpack "$folder" $packages
		ln -s mawk "$folder/usr/bin/awk"
		ln -s gcc "$folder/usr/bin/cc"
		touch "$folder/complete"
	fi
	echo "$folder"
}

fetch_kernel() {
	local series=$1 version release folder packages toolchain

	need_programs apt-get depmod xz
	if [ "$series" = 6.12 ]; then
		use_private_lists kernel
	else
		use_suites trixie trixie trixie-backports
	fi
	version=$(package_field "linux-source-$series" Version)
	[ -n "$version" ] ||
		die "apt knows no package linux-source-$series" \
		    "6.12 is in bookworm-security: add that to apt's sources." \
		    "For a kernel of your own, run: make KSRC=SOURCE KDIR=BUILD"
	folder=$cache/linux-${version//[^0-9a-z.]/-}
	if [ -e "$folder/complete" ]; then
		echo "$folder"
		return
	fi

	release=$(apt-cache "${apt_options[@]}" pkgnames "linux-headers-${version%%-*}+" |
		  sed -nE 's/^linux-headers-([^-]*-amd64)$/\1/p' | sed -n 1p)
	[ -n "$release" ] || die "apt knows no headers for linux-source-$series $version"
	if [ "$series" = 6.12 ]; then
		packages=("linux-image-$release")
	else
		packages=("linux-"{base,binary-unsigned,modules}"-$release")
		command -v gcc-14 >/dev/null || toolchain=$(fetch_toolchain)
	fi
	unpack "$folder" "linux-source-$series" "linux-headers-$release" "${packages[@]}" \
		"linux-headers-${release%amd64}common" "linux-kbuild-${release%-amd64}"

	say UNPACK "linux-source-$series $version"
	mkdir "$folder/source"
	tar -xf "$folder/usr/src/linux-source-$series.tar.xz" -C "$folder/source" \
		--strip-components=1 --no-same-owner
	rm "$folder/usr/src/linux-source-$series.tar.xz"
	sed -i "s|/usr/src/|$folder/usr/src/|" "$folder/usr/src/linux-headers-$release/Makefile"
	[ -e "$folder/lib" ] || ln -s usr/lib "$folder/lib"
	[ -z "${toolchain:-}" ] || ln -s "$toolchain" "$folder/toolchain"
	ln -s "usr/src/linux-headers-$release" "$folder/headers"
	ln -s "$(find "$folder" -path '*/source' -prune -o -type f -name 'vmlinuz*' -print)" "$folder/vmlinuz"
	ln -s "lib/modules/$release" "$folder/modules"
	depmod -b "$folder" "$release"
	touch "$folder/complete"
	echo "$folder"
}

fetch_iproute2() {
	local folder=$cache/iproute2-backports

	if [ ! -e "$folder/rdma" ]; then
		use_suites backports bookworm-backports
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
