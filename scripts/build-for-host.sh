#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Build OUT/modules for a kernel that is installed here, from the source that is
# installed beside it. With no OUT, only stop if something is missing.
#
# usage: build-for-host.sh RELEASE [OUT]

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

release=$1 out=${2:-}
kdir=/lib/modules/$release/build
series=$(series_of "$release")
archive=/usr/src/linux-source-$series.tar.xz

package_version() {
	dpkg-query -W -f '${db:Status-Status} ${Version}' "$1" 2>/dev/null |
		sed -nE '/^(not-installed|config-files)/d; s/.* //p' || :
}

need_series "$series"
[ -f "$kdir/Module.symvers" ] ||
	die "Linux $release has no headers" "Run: apt install linux-headers-$release"

# A kernel that was built here links to its source.
for ksrc in "$kdir" "$kdir/source" "/lib/modules/$release/source" ""; do
	[ ! -f "$ksrc/drivers/infiniband/core/verbs.c" ] || break
done

if [ -z "$ksrc" ]; then
	wanted=$(package_version "linux-headers-$release")
	if [ ! -f "$archive" ] ||
	   [[ $wanted && $wanted != "$(package_version "linux-source-$series")" ]]; then
		die "Linux $release has no matching source" \
		    "Run: apt install linux-source-$series${wanted:+=$wanted}" \
		    "If apt no longer has that version, install the newest kernel and its source."
	fi
fi
[ -n "$out" ] || exit 0

# A package's new files may be older than the last build, so kbuild cannot tell.
identity=$(kernel_identity "$release")
[ "$(cat "$out/built-for" 2>/dev/null)" = "$identity" ] || rm -rf "$out"
mkdir -p "$out"
echo "$identity" >"$out/built-for"

if [ -z "$ksrc" ]; then
	ksrc=$out/source
	say UNPACK "$archive"
	rm -rf "$ksrc"
	mkdir -p "$ksrc"
	parts=(Makefile scripts "${kernel_folders[@]}" "${shared_headers[@]}")
	mapfile -t parts < <(printf "linux-source-$series/%s\n" "${parts[@]}" | sort -u)
	tar -xf "$archive" -C "$ksrc" --strip-components=1 --no-same-owner "${parts[@]}"
fi
say KERNEL "$identity"
"$top/scripts/build-modules.sh" "$ksrc" "$kdir" "$out"
