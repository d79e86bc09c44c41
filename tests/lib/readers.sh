#!/bin/sh
# Unpacks the programs that read our formats, and a server to trace, into the cache's `bin`, once. Installing the packages
# would start their servers.
set -eu
cache=${XDG_CACHE_HOME:-$HOME/.cache}/kprobe-lua
tree=$cache/readers
[ ! -e "$cache/bin/speedscope" ] || exit 0

rm -rf "$tree"
mkdir -p "$tree" "$cache/bin"
cd "$tree"
for package in prometheus promtool prometheus-node-exporter libdevel-nytprof-perl nginx; do
    # Where there is no such package, prometheus has promtool.
    [ "$package" != promtool ] || apt-cache show promtool >/dev/null 2>&1 || continue
    apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$package"
    dpkg-deb -x "$package"_*.deb .
    rm "$package"_*.deb
done
ln -sf "$tree"/usr/bin/prom* "$tree/usr/sbin/nginx" "$cache/bin"
install "$(find "$tree" -name flamegraph.pl | head -n 1)" "$cache/bin"
npm install --silent --ignore-scripts --prefix "$tree" speedscope@1.25.0
ln -sf "$tree/node_modules/.bin/speedscope" "$cache/bin"
