#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Make a Debian 12 system in the cache, unless it is there already, and print its
# folder: root/, the same as disk.img, and the kernel's headers.deb. It has all that
# installing needs, as a guest has no network. It runs what arrives on a serial port.

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

[ "$(id -u)" = 0 ] || die "making a Debian system needs root"

release=$(basename "$(realpath "$("$top/scripts/fetch-debian.sh" kernel 6.12)/modules")")
packages=(
	systemd systemd-sysv udev initramfs-tools zstd iproute2 ibverbs-providers ibverbs-utils
	"linux-image-$release" "linux-headers-$release" linux-source-6.12
	binutils ccache dkms gcc git kmod libc6-dev make openssl pahole patch rsync xz-utils
	libjson-c-dev libkmod-dev libmnl-dev libncurses-dev
)
folder=$cache/disk-$({ echo "$release"; cat "$0"; } | sha256sum | cut -c1-16)
root=$folder/root

add_service() {
	cat >"$root/usr/local/sbin/serve" <<-'END'
	#!/bin/bash
	exec <>/dev/virtio-ports/control >&0
	echo ready
	while read -r command; do
		output=$(bash -eo pipefail -c "$(base64 -d <<<"$command")" 2>&1 </dev/null)
		echo "$? $(base64 -w0 <<<"$output")"
	done
	END
	chmod +x "$root/usr/local/sbin/serve"
	cat >"$root/etc/systemd/system/serve.service" <<-'END'
	[Unit]
	Requires=dev-virtio\x2dports-control.device
	After=dev-virtio\x2dports-control.device
	[Service]
	ExecStart=/usr/local/sbin/serve
	END
	ln -s ../serve.service "$root/etc/systemd/system/multi-user.target.wants/"
}

lock_cache_entry disk
if [ ! -e "$folder/complete" ]; then
	say DISK "$folder (once; a few minutes)"
	rm -rf "$folder"
	mkdir -p "$folder"
	# shellcheck disable=SC2016 # apt and mmdebstrap expand these
	{
		apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' |
			grep -E ' bookworm(-security)? ' | sort -u |
			mmdebstrap --quiet --variant=apt --include="${packages[*]}" \
				--setup-hook='mkdir -p "$1/etc/initramfs-tools/conf.d" &&
					printf "%s\n" MODULES=list COMPRESSLEVEL=1 \
						>"$1/etc/initramfs-tools/conf.d/small"' \
				bookworm "$root" - >&2
	}

	# With ib_core in it, the initramfs has to follow each change.
	printf '%s\n' virtio_pci virtio_blk ext4 crc32c_generic ib_core \
		>>"$root/etc/initramfs-tools/modules"
	chroot "$root" update-initramfs -u >&2
	echo '/dev/vda / ext4 rw,noatime 0 0' >"$root/etc/fstab"
	add_service

	(cd "$folder" && apt-get -qq download "linux-headers-$release" 2>/dev/null &&
	 mv linux-headers-*.deb headers.deb)
	mke2fs -q -t ext4 -d "$root" "$folder/disk.img" 5G >&2
	touch "$folder/complete"
fi
echo "$folder"
