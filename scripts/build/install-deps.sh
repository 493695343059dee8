#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Install whichever packages are missing for a purpose. Only "host" has any of a kernel's:
# the headers and source of the newest one that is installed. With dnf, only the purposes
# that an operator has are known.
#
# usage: install-deps.sh PURPOSE

# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/../lib.sh"

cross=()
[ -z "$(cross_prefix)" ] || cross=("gcc-$(gnu_triplet | tr _ -)")
qemu=qemu-system-$(debian_architecture | sed 's/amd64/x86/; s/arm64/arm/')

build=(binutils gcc kmod libc6-dev libdw-dev make pahole patch python3 rsync xz-utils
       "${tool_packages[@]}" "${cross[@]}")
verify=("${build[@]}" "${traffic_packages[@]}" cpio libibverbs-dev "$qemu" zstd)
# This guest runs the host's programs.
guest=("${verify[@]}" perftest procps rdmacm-utils util-linux)
deb=(build-essential debhelper python3 rsync "${tool_packages[@]}")
rpm=(gcc libc6-dev make rpm rsync "${tool_packages[@]}")
unpack=(kmod xz-utils)
docs=("${unpack[@]}" perl python3-sphinx)
patches=("${unpack[@]}" git perl python3 rsync unifdef)
lint=("${build[@]}" flake8 git mypy perl shellcheck sparse unifdef)
test=(
	"${guest[@]}" "${deb[@]}" "${rpm[@]}" "${docs[@]}" "${patches[@]}"
	# the test kernel
	bc bison flex libelf-dev libssl-dev openssl
	# the tests of the tool, the packages and the netlink spec
	bash-completion bzip2 groff-base lintian python3-jsonschema python3-yaml rpmlint systemd tmux
	udev
	# what the selftests run
	python3-pyverbs ucx-utils
)
advice=() ask_again=

kernel_packages() {
	local release image source version

	release=$(installed_kernels | tail -n 1)
	[ -n "$release" ] || die "no kernel is installed"
	image=$({ dpkg-query -S {,/usr}"/lib/modules/$release/kernel" 2>/dev/null || :; } |
		sed -n '1s/[:,].*//p')
	[ -n "$image" ] || return 0

	packages+=("linux-headers-$release" "$(compiler_of "$root/$release/build")")
	[ -d "$root/$release/build" ] || ask_again=yes
	advice=("The archive keeps the headers and source of recent kernels only: install the newest.")
	! has_ofed "$root/$release" || return 0

	# With no such package, find-source.sh fetches the kernel's source package.
	source=$(source_package "$release")=$(package_version "$image")
	if apt-cache show "$source" 2>/dev/null | grep . >/dev/null; then
		packages+=("$source")
	else
		packages+=(dpkg-dev)
	fi
}

# compiler_of KDIR: Ubuntu's HWE headers call one by name, and do not depend on it
compiler_of() {
	local name

	name=$(grep -soP '^CONFIG_CC_VERSION_TEXT=\S*\Kgcc-[0-9]+' "$1/include/config/auto.conf") ||
		return 0
	! apt-cache show "$name" &>/dev/null || echo "$name"
}

# as_root COMMAND...
as_root() {
	if [ "$(id -u)" = 0 ]; then
		"$@"
	elif command -v sudo >/dev/null; then
		sudo "$@"
	else
		die "installing packages needs root, and there is no sudo" "As root, run: $*"
	fi
}

install_with_dnf() {
	local package missing=() repositories
	local packages=(binutils cpio diffutils 'dnf-command(download)' dwarves elfutils-devel gcc kmod
			make patch python3 rsync tar xz json-c-devel kmod-devel libarchive-devel
			libmnl-devel ncurses-devel sqlite-devel xxhash-devel zlib-devel)

	case $1 in
	host) packages+=("kernel-devel-uname-r = $(installed_kernels | tail -n 1)") ;;
	modules) ;;
	rpm) packages+=(rpm-build) ;;
	*) return 1 ;;
	esac
	for package in "${packages[@]}"; do
		rpm -q --whatprovides --qf '[%{PROVIDENAME} = %{PROVIDEVERSION}\n]' "${package%% *}" |
			grep -F "$package" | grep -v '^no package' >/dev/null || missing+=("$package")
	done
	[ ${#missing[@]} -gt 0 ] || return 0

	say INSTALL "${missing[*]}"
	# Some libraries' headers are in a repository that is off by default.
	mapfile -t repositories < <(dnf -q repolist --all |
		sed -nE 's/^(crb|powertools|codeready-builder-for-rhel-[0-9]+-[^-]*-rpms) .*/--enablerepo=\1/p')
	as_root dnf -qy "${repositories[@]}" install "${missing[@]}" >&2 ||
		die "dnf could not install ${missing[*]}"
}

if ! command -v apt-get >/dev/null && command -v dnf >/dev/null && install_with_dnf "${1:-all}"; then
	exit 0
fi

case ${1:-all} in
all) packages=("${test[@]}" "${lint[@]}") ;;
bench) packages=(jq time) ;;
coverage) packages=(gcovr) ;;
cross) packages=("${cross[@]}") ;;
deb) packages=("${deb[@]}") ;;
docs) packages=("${docs[@]}") ;;
guest) packages=("${guest[@]}") ;;
host)
	packages=("${build[@]}")
	! command -v apt-get >/dev/null || kernel_packages
	;;
image) packages=(buildah mmdebstrap) ;;
lint) packages=("${lint[@]}") ;;
modules) packages=("${build[@]}") ;;
patches) packages=("${patches[@]}") ;;
rpm) packages=("${rpm[@]}") ;;
test) packages=("${test[@]}") ;;
test-dashboard)
	packages=(python3)
	command -v npm >/dev/null || packages+=(npm)
	;;
test-install) packages=(dpkg-dev e2fsprogs git mmdebstrap "$qemu") ;;
verify) packages=("${verify[@]}") ;;
*) die "unknown purpose '$1'" ;;
esac
[ -z "${KDIR:-}" ] || [[ ${1:-} != modules && ${1:-} != verify ]] || packages+=("$(compiler_of "$KDIR")")
mapfile -t packages < <(printf '%s\n' "${packages[@]}" | sort -u | grep .)

if ! command -v apt-get >/dev/null; then
	say NOTE "this is not a Debian system; it needs the equivalents of: ${packages[*]}"
	exit 0
fi

missing=()
for package in "${packages[@]}"; do
	version=$(package_version "${package%=*}")
	[[ $version && ($package != *=* || $version == "${package#*=}") ]] || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

apt=(as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
[ "$(id -u)" = 0 ] || command -v sudo >/dev/null ||
	die "installing packages needs root, and there is no sudo" \
	    "As root, run: apt-get install ${missing[*]}"

say INSTALL "${missing[*]}"
"${apt[@]}" update || say WARNING "apt could not refresh every package list"
"${apt[@]}" install -y --allow-downgrades --no-install-recommends "${missing[@]}" \
	>/dev/null ||
	die "apt could not install ${missing[*]}" "${advice[@]}"

# Now the headers can say which compiler they want.
[ -z "$ask_again" ] || exec "$0" "$@"
