# shellcheck shell=bash disable=SC2154
# Unpacks Debian's packages for other suites and ports into $cache, without installing any.

# Runs apt-get or apt-cache for one suite and port, with a state of its own.
private_apt() {
    local state=$cache/apt-$1-$2 port=$2 tool=$3
    shift 3
    "$tool" -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state" \
        -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=/dev/null \
        -o Dir::Etc::Preferences="$state/preferences" -o Dir::Etc::PreferencesParts=/dev/null \
        -o APT::Architecture="$port" -o APT::Architectures="$port" -o APT::Sandbox::User=root \
        -o Acquire::Languages=none -o Acquire::Retries=3 -o Acquire::Check-Valid-Until=false -o Debug::NoLocking=true "$@"
}

# A lock makes it run once, however many guests start together. It marks `$1` as done.
once() {
    local mark=$1
    shift
    (
        flock 9
        [ ! -e "$mark.done" ] || exit 0
        "$@" >&2
        touch "$mark.done"
    ) 9>"$mark.lock"
}

update_index() {
    local state=$cache/apt-$1-$2 mirror=${KPROBE_LUA_MIRROR:-}
    # shellcheck disable=SC2016 # apt expands it
    [ -n "$mirror" ] || mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    [ -n "$mirror" ] || fail "apt knows no Debian mirror: run apt-get update, or name one in KPROBE_LUA_MIRROR"
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    touch "$state/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" >"$state/sources.list"
    private_apt "$1" "$2" apt-get -qq update --error-on=any
}

# Versions leave the archive, so an index is good for a day.
need_index() {
    find "$cache" -maxdepth 1 -name "apt-$1-$2.done" -mtime +0 -delete
    once "$cache/apt-$1-$2" update_index "$1" "$2"
}

GUEST_MODULES=(binfmt_misc overlay)

# Moves the guests' modules from a tree into the directory above it.
take_modules() {
    local module
    for module in "${GUEST_MODULES[@]}"; do
        find "$1/tree" -name "$module.ko*" -exec mv {} "$1" \;
        [ ! -e "$1/$module.ko.xz" ] || xz -d "$1/$module.ko.xz"
    done
}

# In Debian testing, the image's package only depends on those with the kernel and its modules.
unpack_kernel() {
    local suite=$1 port=$2 directory=$4 image parts package
    say "fetching $3 from $suite"
    need_index "$suite" "$port"
    image=$(private_apt "$suite" "$port" apt-cache depends "$3" | sed -n 's/^ *Depends: \(linux-image-[0-9].*\)/\1/p')
    parts=$(private_apt "$suite" "$port" apt-cache depends "$image" | sed -En 's/^ *[|]?Depends: (linux-(binary|modules)-[0-9].*)/\1/p')
    mkdir -p "$directory/tree"
    for package in ${parts:-$image}; do
        (cd "$directory" && private_apt "$suite" "$port" apt-get -qq download "$package")
        dpkg-deb -x "$directory/$package"_*.deb "$directory/tree"
    done
    echo "$image" >"$directory/package"
    find "$directory/tree" -type f -name 'vmlinu[xz]*' -exec mv {} "$directory/kernel" \;
    take_modules "$directory"
    rm -rf "$directory/tree" "$directory"/*.deb
}

# For a configuration that Debian does not ship.
build_kernel() {
    local suite=$1 config=$2 source=$3 directory=$4 missing
    say "building $source from $suite with $(basename "$config"), which takes 10 to 30 minutes"
    install_packages "$KERNEL_BUILD_PACKAGES"
    need_index "$suite" amd64
    mkdir -p "$directory/tree"
    (cd "$directory" && private_apt "$suite" amd64 apt-get -qq download "$source")
    dpkg-deb --fsys-tarfile "$directory"/*.deb | tar -xO "./usr/src/$source.tar.xz" | tar -xJ -C "$directory/tree" --strip-components=1
    (
        cd "$directory/tree" || exit
        unset MAKEFLAGS MFLAGS
        make -s tinyconfig >/dev/null
        scripts/kconfig/merge_config.sh -Q .config "$config" >/dev/null
        missing=$(grep ^CONFIG_ "$config" | grep -vxFf .config || true)
        [ -z "$missing" ] || fail "the kernel did not take these options: $missing"
        make -s -j"$(nproc)" bzImage modules
    )
    mv "$directory/tree/arch/x86/boot/bzImage" "$directory/kernel"
    mv "$directory/tree/vmlinux" "$directory"
    take_modules "$directory"
    strip --strip-debug "$directory"/*.ko
    rm -rf "$directory/tree" "$directory"/*.deb
}

# need_kernel SUITE PORT PACKAGE DIRECTORY [CONFIG] fetches or builds it, unless the directory was made from the same recipe.
need_kernel() {
    local directory=$4 config=${5:-} recipe
    recipe=$(echo "$1 $2 $3 ${GUEST_MODULES[*]} with vmlinux" && cat "${config:-/dev/null}")
    (
        flock 9
        [ "$(cat "$directory/recipe" 2>/dev/null)" != "$recipe" ] || exit 0
        rm -rf "$directory"
        if [ -n "$config" ]; then build_kernel "$1" "$config" "$3" "$directory"; else unpack_kernel "$@"; fi >&2
        echo "$recipe" >"$directory/recipe"
    ) 9>"$directory.lock"
}

# need_vmlinux SUITE PORT DIRECTORY fetches the DWARF of the kernel there. One that we built has it.
need_vmlinux() {
    local directory=$3 package
    [ ! -e "$directory/vmlinux" ] || return 0
    package=$(sed 's/-unsigned$//' "$directory/package")-dbg
    say "fetching $package from $1"
    (cd "$directory" && private_apt "$1" "$2" apt-get -qq download "$package")
    dpkg-deb --fsys-tarfile "$directory/$package"_*.deb | tar -xO --wildcards './usr/lib/debug/*/vmlinux*' >"$directory/vmlinux.part"
    mv "$directory/vmlinux.part" "$directory/vmlinux"
    rm "$directory/$package"_*.deb
}

unpack_peer_files() {
    say "fetching ply's manual and OpenSSL"
    rm -rf "$1"
    mkdir -p "$1"
    for package in trixie/ply bookworm/libssl3; do
        need_index "${package%/*}" amd64
        (cd "$1" && private_apt "${package%/*}" amd64 apt-get -qq download "${package#*/}")
        dpkg-deb -x "$1/${package#*/}"_*.deb "$1"
    done
}

unpack_python() {
    local suite=$1 port=$2 directory=$3 name
    say "fetching Python for $port from $suite"
    need_index "$suite" "$port"
    name=$(private_apt "$suite" "$port" apt-cache depends python3-minimal | grep -o 'python3\.[0-9]*' | sed -n 1p)
    rm -rf "$directory"
    mkdir -p "$directory"
    (cd "$directory" && private_apt "$suite" "$port" apt-get -qq download {,lib}"$name-minimal" libexpat1)
    for package in "$directory"/*.deb; do
        dpkg-deb -x "$package" "$directory"
    done
    ln -s "$name" "$directory/usr/bin/python3"
}

SYSROOT_PACKAGES=(busybox-static bash lua5.4 lua-dkjson libc6-dev libbpf-dev liblua5.4-dev libelf-dev)

unpack_sysroot() {
    local suite=$1 port=$2 root=$3 archives=$cache/apt-$1-$2/archives
    say "fetching the programs and libraries for $port from $suite"
    need_index "$suite" "$port"
    rm -rf "$root" "$archives"/*.deb
    local wanted=("${SYSROOT_PACKAGES[@]}")
    # For the guest that has its vmlinux.
    [ "$port" != amd64 ] || wanted+=(libdw-dev)
    private_apt "$suite" "$port" apt-get -qq -y --download-only --no-install-recommends install "${wanted[@]}"
    (cd "$archives" && private_apt "$suite" "$port" apt-get -qq download systemtap-sdt-dev)
    mkdir -p "$root"/usr/{bin,sbin,lib,lib64}
    ln -s usr/bin usr/sbin usr/lib usr/lib64 "$root"
    for package in "$archives"/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -x -C "$root" --keep-directory-symlink --exclude=./usr/share/{doc,locale,man}
    done
    rm "$archives"/*.deb
    # The linker would follow an absolute link out of the tree.
    find "$root" -type l -lname '/*' | while read -r link; do
        ln -sfnr "$root$(readlink "$link")" "$link"
    done
}
