#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# For the package: have DKMS serve every installed kernel that allows it, or none.
#
# usage: host-dkms.sh install | remove

folder=updates/dkms
# shellcheck source=scripts/host-lib.sh
. "$(dirname "$0")/host-lib.sh"

package=rdma-counters/$(cat "$top/VERSION")

is_served() {
	dkms status "$package" -k "$1" | grep ", $1, .*: installed" >/dev/null
}

is_alone() {
	"$top/scripts/refuse-ofed.sh" && (refuse_others "$1")
}

modules_in_place() {
	find "$root/$1/$folder" -regextype egrep -regex ".*/($module_names)\.ko.*" 2>/dev/null || :
}

# DKMS would also delete a module that another package has since put in place of ours.
drop() {
	local file others=() status=0

	for file in $(modules_in_place "$1"); do
		cmp -s "$file" "/var/lib/dkms/$package/$1"/*/module/"${file##*/}" && continue
		mv "$file" "${file%/*}/other-${file##*/}" && others+=("$file")
	done
	dkms remove --no-depmod "$package" -k "$1" >/dev/null || status=1
	for file in "${others[@]}"; do
		mv "${file%/*}/other-${file##*/}" "$file"
	done
	after_change "$1" "$folder" && return $status
}

# Newer DKMS moves the stock modules aside, and would one day move them back over
# those of an updated kernel.
put_stock_modules_back() {
	local origin

	for origin in "/var/lib/dkms/${package%/*}/original_module/$1"/*/*.origin; do
		[ -f "$origin" ] || continue
		mv "${origin%.origin}" "$(cat "$origin")" || return
		rm "$origin"
	done
}

serve() {
	# Any such modules in DKMS's own folder are another package's.
	folder=none is_alone "$1" && "$top/scripts/build-for-host.sh" "$1" || return

	# Forced, as DKMS would otherwise judge each module's version by itself, and skip some.
	if dkms install --force --no-depmod "$package" -k "$1"; then
		put_stock_modules_back "$1" && after_change "$1" && return
		drop "$1"
	else
		sed -n '/^error: /,$p' "/var/lib/dkms/$package/build/make.log" >&2
		# A full disk can stop DKMS between two modules, and it then knows of none.
		modules_in_place "$1" | xargs -r rm
		put_stock_modules_back "$1" ||
			say WARNING "Linux $1 has lost a stock module: reinstall its package"
	fi
	return 1
}

# Never fails for one kernel's sake: apt would leave that kernel half installed.
install_everywhere() {
	local release served=

	for release in $(installed_kernels); do
		if is_served "$release"; then
			if is_alone "$release" 2>/dev/null &&
			   ! is_stale "$release" "/var/lib/dkms/$package/$release"/*/log/make.log; then
				continue
			fi
			drop "$release" || :
		fi
		if serve "$release"; then
			served=$release
		else
			say SKIP "Linux $release will boot with its stock RDMA modules"
		fi
	done

	[ -n "$served" ] || return 0
	advise_kernel "$served"
	! needs_signatures ||
		say WARNING "DKMS's key must be enrolled: mokutil --import /var/lib/dkms/mok.pub"
}

# dpkg goes on with an upgrade even if this fails, so no kernel may be left for later.
remove_everywhere() {
	local release status=0

	for release in $(installed_kernels); do
		! is_served "$release" || drop "$release" || status=1
	done
	[ ! -d "/var/lib/dkms/$package" ] || dkms remove "$package" --all
	finish_removal && return $status
}

case ${1:-} in
install) install_everywhere ;;
remove) remove_everywhere ;;
*) die "usage: host-dkms.sh install | remove" ;;
esac
