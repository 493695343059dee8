#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Make TREE the kernel's RDMA folders, patched, with our files laid over them.
# Files that would not change are left alone, so kbuild rebuilds little.
#
# usage: prepare-tree.sh KSRC TREE

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

ksrc=$1 tree=$2
patches=$(patch_folder "$ksrc")
stage=$tree.stage
trap 'rm -rf "$stage"' EXIT
rm -rf "$stage"
copy_kernel_folders "$ksrc" "$stage"

while read -r name; do
	output=$(patch -d "$stage" -p1 --force --fuzz=0 --no-backup-if-mismatch \
		 --reject-file=- --input="$patches/$name" 2>&1) ||
		die "${patches#"$top"/}/$name does not apply to $ksrc" \
		    "$(grep -B1 -E 'FAILED|\*\*\*|find file' <<<"$output" | sed '2,$s/^/  /')" \
		    "Use an unmodified source tree, or port the patch to this one:" \
		    "see Documentation/contributing.rst."
done <"$patches/series"

# A one-line stub, not a copy or a link, so that the compiler names our file. The
# checksum is for the module's srcversion, which covers only files in the tree.
cd "$top"
find Kbuild "${our_folders[@]}" -name '*.[ch]' -o -name Makefile -o -name Kbuild |
while read -r file; do
	mkdir -p "$stage/$(dirname "$file")"
	case $file in
	*.[ch]) echo "#include \"$top/$file\" /* $(cksum <"$file") */" >"$stage/$file" ;;
	*) cp "$file" "$stage/$file" ;;
	esac
done

rsync -r --checksum --delete --exclude='*.mod.c' --include='*/' --include='*.[ch]' \
	--include=Makefile --include=Kbuild --exclude='*' "$stage/" "$tree"
