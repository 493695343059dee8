#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Put our modules in place for the installed kernels, or take them away. A kernel
# gets all of them or none. No module is loaded or unloaded.
#
# usage: host-modules.sh install                  build for every kernel that allows it
#        host-modules.sh install KDIR MODULES     those that are built; obeys DESTDIR
#        host-modules.sh uninstall                obeys DESTDIR
#        host-modules.sh dkms-install | dkms-remove

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

root=${DESTDIR:-}/lib/modules
folder=updates/rdma-counters
dkms_name=rdma-counters/$(cat "$top/VERSION")

needs_signatures() {
	grep -qs Y /sys/module/module/parameters/sig_enforce ||
		grep -qsv '\[none]' /sys/kernel/security/lockdown
}

# refuse_others RELEASE FOLDER: depmod would choose between them file by file
refuse_others() {
	local other

	other=$(find "$root/$1/" -regextype egrep -regex ".*/($module_names)\.ko.*" \
		! -path "$root/$1/kernel/*" ! -path "$root/$1/$2/*" -print -quit 2>/dev/null || :)
	[ -z "$other" ] || die "Linux $1 has other replacements for its RDMA modules: $other" \
		"Remove those first. For DKMS, then run: dpkg-reconfigure rdma-counters-dkms"
}

refresh_initramfs() {
	local image

	for image in "/boot/initrd.img-$1" "/boot/initramfs-$1.img"; do
		[ -f "$image" ] || continue
		{ lsinitramfs "$image" || lsinitrd "$image"; } 2>/dev/null |
			grep -E "/($module_names)\.ko" >/dev/null || continue
		if command -v update-initramfs >/dev/null; then
			update-initramfs -u -k "$1"
		else
			dracut --force "$image" "$1"
		fi || return
	done
}

# If this fails after an install, undo that: our drivers cannot load on the stock
# ib_core of an old initramfs. The other way round, stock drivers load on ours.
after_change() {
	[ -z "${DESTDIR:-}" ] || return 0
	[ ! -d "$root/$1/kernel" ] || depmod "$1" || return
	refresh_initramfs "$1" || return
	if [ "$1" = "$(uname -r)" ] && [ -d /sys/module/ib_core ]; then
		say REBOOT "the RDMA modules that are loaded stay in use until then"
		touch /run/reboot-required
	fi
}

remove_modules() {
	rm -rf "${root:?}/$1/$folder"
	rmdir --ignore-fail-on-non-empty "$root/$1/${folder%/*}"
	say REMOVE "$root/$1/$folder"
	after_change "$1"
}

# copy_modules RELEASE MODULES: by way of a folder where no depmod looks
copy_modules() {
	local stage=$root/.rdma-counters

	rm -rf "$stage"
	find "$2" -regextype egrep -regex ".*/($module_names)\.ko" \
		-exec install -D -m 644 -t "$stage" {} +
	kernel_identity "$1" >"$stage/built-for"
	mkdir -p "$root/$1/${folder%/*}"
	rm -rf "${root:?}/$1/$folder"
	mv "$stage" "$root/$1/$folder"
	say INSTALL "$root/$1/$folder"
	if ! after_change "$1"; then
		remove_modules "$1" || :
		die "could not finish installing for Linux $1, which keeps its stock modules"
	fi
}

# is_stale RELEASE RECORD...: a kernel's package can change and keep its release
is_stale() {
	[ -f "$root/$1/build/Module.symvers" ] && ! grep -qsF "$(kernel_identity "$1")" "${@:2}"
}

install_built() {
	local release

	release=$(cut -d'"' -f2 "$1/include/generated/utsrelease.h")
	refuse_others "$release" "$folder"
	copy_modules "$release" "$2"
}

install_everywhere() {
	local release out served=

	for release in $(installed_kernels); do
		out=$top/build/host/$release
		if [ -d "$root/$release/$folder" ] &&
		   is_stale "$release" "$root/$release/$folder/built-for"; then
			remove_modules "$release"
		fi
		if (refuse_others "$release" "$folder") &&
		   "$top/scripts/build-for-host.sh" "$release" "$out"; then
			copy_modules "$release" "$out/modules"
			served=yes
		else
			say SKIP "Linux $release keeps the modules that it has"
		fi
	done
	[ -n "$served" ] || die "no installed kernel could be served" "$(supported_series)"
}

uninstall() {
	local modules

	for modules in "$root"/*/"$folder"; do
		[ ! -d "$modules" ] || remove_modules "$(basename "${modules%/"$folder"}")"
	done
}

dkms_has() {
	dkms status "$dkms_name" -k "$1" | grep ", $1, .*: installed" >/dev/null
}

dkms_drop() {
	dkms remove "$dkms_name" -k "$1" >/dev/null && after_change "$1"
}

dkms_serve() {
	"$top/scripts/refuse-ofed.sh" && (refuse_others "$1" updates/dkms) &&
		"$top/scripts/build-for-host.sh" "$1" || return

	# Forced, as DKMS would otherwise judge each module's version by itself, and skip some.
	if ! dkms install --force "$dkms_name" -k "$1"; then
		sed -n '/^error: /,$p' "/var/lib/dkms/$dkms_name/build/make.log" >&2
		return 1
	fi
	if ! after_change "$1"; then
		dkms_drop "$1"
		return 1
	fi
}

# Never fails for one kernel's sake: apt would leave that kernel half installed.
dkms_install() {
	local release

	for release in $(installed_kernels); do
		if dkms_has "$release"; then
			is_stale "$release" "/var/lib/dkms/$dkms_name/$release"/*/log/make.log ||
				continue
			dkms_drop "$release" || :
		fi
		if ! dkms_serve "$release"; then
			say SKIP "Linux $release will boot with its stock RDMA modules"
		elif needs_signatures; then
			say WARNING "DKMS's key must be enrolled: mokutil --import /var/lib/dkms/mok.pub"
		fi
	done
}

dkms_remove() {
	local release served=()

	for release in $(installed_kernels); do
		! dkms_has "$release" || served+=("$release")
	done
	[ ! -d "/var/lib/dkms/$dkms_name" ] || dkms remove "$dkms_name" --all
	for release in "${served[@]}"; do
		after_change "$release"
	done
}

case ${1:-} in
install)
	"$top/scripts/refuse-ofed.sh"
	if [ -z "${DESTDIR:-}" ] && needs_signatures; then
		die "this kernel loads only signed modules, as under Secure Boot" \
		    "Install the package rdma-counters-dkms instead: see 'make deb'."
	fi
	if [ $# = 3 ]; then
		install_built "$2" "$3"
	else
		install_everywhere
	fi
	;;
uninstall) uninstall ;;
dkms-install) dkms_install ;;
dkms-remove) dkms_remove ;;
*) die "usage: host-modules.sh install [KDIR MODULES] | uninstall | dkms-install | dkms-remove" ;;
esac
