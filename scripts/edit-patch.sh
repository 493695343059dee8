#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Open patched kernel files in $EDITOR, then write the change into patches/.
#
# usage: [PATCH=NUMBER | SUBJECT=... REASON=...] edit-patch.sh KSRC FILE...

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

ksrc=$1
shift
[ $# -gt 0 ] || die "no file to edit" "Try: make edit FILE=drivers/infiniband/core/verbs.c"
patches=$(patch_folder "$ksrc")
work=$top/build/edit

need_programs git rsync
rm -rf "$work"
copy_kernel_folders "$ksrc" "$work"
cd "$work"
start_git_repository
while read -r name; do
	git am -q "$patches/$name" ||
		die "$name does not apply" "Edit it by hand until it does, then try again."
done <"$patches/series"

for file in "$@"; do
	[ ! -e "$top/$file" ] || die "$file is ours, not the kernel's" "Edit it where it is."
	[ -f "$file" ] || die "$file is not among the kernel files that we build" \
		"Those are in: ${kernel_folders[*]}"
done

if [ -n "${SUBJECT:-}" ]; then
	[ -n "${REASON:-}" ] || die "a new patch needs a reason" "Add REASON='...'"
	commit=(-m "$SUBJECT" -m "$(fmt -w 72 <<<"$REASON")")
elif [ -n "${PATCH:-}" ]; then
	target=$(git rev-list --reverse stock.. | awk -v n="$PATCH" 'NR == n + 0')
	[ -n "$target" ] || die "there is no patch number $PATCH"
	commit=(--fixup "$target")
else
	target=$(git rev-list -1 stock.. -- "$@")
	[ -n "$target" ] || die "no patch touches $* yet" \
		"Add PATCH=NUMBER to extend one, or SUBJECT='...' REASON='...' for a new one."
	commit=(--fixup "$target")
fi

sh -c "${EDITOR:-${VISUAL:-vi}} \"\$@\"" editor "$@"
if git diff --quiet; then
	say PATCH "nothing changed"
	exit 0
fi

git diff >"$work.diff"
git commit -qa "${commit[@]}"
GIT_SEQUENCE_EDITOR=: git rebase -q -i --autosquash stock ||
	die "the change collides with a later patch; patches/ is as it was" \
	    "Your edit is in $work.diff. Choose the later patch with PATCH=NUMBER."

rm -f "$patches"/*.patch
git format-patch --zero-commit --no-signature --no-numbered -o "$patches" stock |
	sed 's|.*/||' >"$patches/series"
# Blob ids change with every point release, and would make every patch differ.
sed -i '/^index [0-9a-f]*\.\.[0-9a-f]* [0-7]*$/d' "$patches"/*.patch
say PATCH "refreshed ${patches#"$top"/}"
