#!/usr/bin/env bash
# Packs a build into a tarball that works wherever it is unpacked, and into a .deb.
#
#     dist.sh BUILD_DIR OUT_DIR
set -euo pipefail
umask 022

build_dir=$(realpath "$1")
mkdir -p "$2"
out=$(realpath "$2")
cd "$(dirname "$0")/../.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
name=race-$version-$(uname -m)-linux

# The licences of the code that is linked in ask for their texts to go with it.
third_party_licences() {
    cargo tree --locked --package race-cli --features kafka --package race-ffi --edges normal,no-proc-macro --prefix none --format '{p} {l}' |
        grep -vE '\(/|^$' | sed 's/ (\*)$//' | sort -u | while read -r crate release licence; do
        printf '\n======== %s %s: %s\n' "$crate" "$release" "$licence"
        find "${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$crate-${release#v}" -maxdepth 3 -type f \
            \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) -exec cat {} +
    done
    printf '\n======== OpenSSL: Apache-2.0\n'
}

# stage DESTDIR PREFIX LIBDIR. The ACE service goes as source, since it must be built against the user's ACE.
stage() {
    make --silent install CARGO=true ACE_LIBS= BUILD_DIR="$build_dir" DESTDIR="$1" PREFIX="$2" LIBDIR="$3" >/dev/null
    install -Dm644 -t "$1$2/share/race/ace" race-ffi/ace/*
    install -Dm644 -t "$1$2/share/doc/race" README.md CHANGELOG.md LICENSE-* "$work/LICENSE-THIRD-PARTY"
    install -Dm644 -t "$1$2/share/doc/race/docs" docs/*
}

tarball() {
    stage "$work" "/$name" "/$name/lib"
    # shellcheck disable=SC2016
    sed -i -e 's|^prefix=.*|prefix=${pcfiledir}/../..|' -e "s|=/$name|=\${prefix}|" "$work/$name/lib/pkgconfig/race.pc"
    tar --directory "$work" --sort=name --owner=0 --group=0 --numeric-owner -czf "$out/$name.tar.gz" "$name"
    echo "$out/$name.tar.gz"
}

deb() {
    local root=$work/deb architecture glibc
    architecture=$(dpkg --print-architecture)
    stage "$root" /usr "/usr/lib/$(uname -m)-linux-gnu"
    mv "$root/usr/share/zsh/"{site-functions,vendor-completions}
    gzip -9n "$root"/usr/share/man/man1/*
    cat LICENSE-MIT "$work/LICENSE-THIRD-PARTY" >"$root/usr/share/doc/race/copyright"
    rm "$root/usr/share/doc/race/LICENSE-THIRD-PARTY"
    glibc=$(objdump -p "$build_dir/race" "$build_dir/librace.so" | grep -oP 'GLIBC_\K[0-9.]+' | sort -V | tail -1)
    mkdir "$root/DEBIAN"
    echo 'activate-noawait ldconfig' >"$root/DEBIAN/triggers"
    echo "librace 0 race (>= $version)" >"$root/DEBIAN/shlibs"
    cat >"$root/DEBIAN/control" <<END
Package: race
Version: $version
Architecture: $architecture
Maintainer: The RACE project
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: libc6 (>= $glibc), libgcc-s1 | libgcc1
Section: devel
Priority: optional
Description: flight recorder for C, C++ and Rust programs
 The race command, librace and its headers.
END
    # Every dpkg knows gzip.
    dpkg-deb --root-owner-group -Zgzip --build "$root" "$out/race_${version}_$architecture.deb" >/dev/null
    echo "$out/race_${version}_$architecture.deb"
}

rm -f "$out"/race-*-linux.tar.gz "$out"/race_*.deb
third_party_licences >"$work/LICENSE-THIRD-PARTY"
tarball
deb
