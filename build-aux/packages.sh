# shellcheck shell=sh disable=SC2034
# The packages that the project needs, by Debian's names, and how to install them.
# `a|b` is satisfied by either, and installs the first that the distribution has.

BUILD_PACKAGES="gcc libc6-dev make autoconf automake libtool pkg-config|pkgconf libbpf-dev liblua5.4-dev lua5.4 libelf-dev"
BUILD_PACKAGES="$BUILD_PACKAGES libcapstone-dev libdebuginfod-dev libdw-dev libiberty-dev libjansson-dev liblzma-dev libzstd-dev zlib1g-dev"
TEST_PACKAGES="g++ groff-base lua-dkjson binutils debuginfod xz-utils zstd systemtap-sdt-dev bpftrace bpftool|linux-tools-generic linux-perf|linux-tools-generic"
PEER_PACKAGES="mmdebstrap chromium golang-go curl iproute2 perl nodejs default-jdk-headless python3 clang rustc libc6-dbg strace apache2-utils"
LAB_PACKAGES="cpio xz-utils debian-archive-keyring"
KERNEL_BUILD_PACKAGES="bc bison dwarves flex libssl-dev"
PACKAGING_PACKAGES="build-essential debhelper"
FUZZ_PACKAGES="clang libclang-rt-dev"
PROFILED_PACKAGES="g++ python3 sqlite3 nginx redis-server openssl ripgrep postgresql golang-go nodejs curl perl"
LINT_PACKAGES="clang-format clang-tidy lua-check musl-dev shellcheck git"

say() {
    echo "quickstart: $*" >&2
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

is_installed() {
    for name in $(echo "$1" | tr '|' ' '); do
        case $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) in
        installed*) return 0 ;;
        esac
    done
    return 1
}

first_available() {
    for name in $(echo "$1" | tr '|' ' '); do
        if LC_ALL=C apt-cache policy "$name" | grep -q 'Candidate: [0-9]'; then break; fi
    done
    echo "$name"
}

install_packages() {
    if ! command -v apt-get >/dev/null; then
        if ! command -v autoreconf >/dev/null || ! pkg-config --exists libbpf 2>/dev/null; then
            say "install your distribution's packages for: $1"
            exit 1
        fi
        say "this is not Debian or Ubuntu; if the build fails, install the packages for: $1"
        return
    fi

    missing=
    for package in $1; do
        is_installed "$package" || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    if [ "$(id -u)" != 0 ] && ! command -v sudo >/dev/null; then
        say "as root, install these packages, and then run this again:$missing"
        exit 1
    fi

    # One unreachable source fails the update, although the others may have all that is needed.
    as_root apt-get -qq update >&2 || true
    chosen=
    for package in $missing; do
        chosen="$chosen $(first_available "$package")"
    done
    say "installing$chosen"
    # shellcheck disable=SC2086 # the packages are separate words
    as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o Dpkg::Use-Pty=0 -o DPkg::Lock::Timeout=600 \
        install -y --no-install-recommends $chosen </dev/null >/dev/null
}
