#!/bin/sh
# Usage: embed.sh FOLDER FILE...
# Prints C that holds each FILE, a path under FOLDER, as a module: kprobe/a.lua is kprobe.a.
set -eu
cd "$1"
shift

echo '#include "runtime/script/script.h"'
number=0
for file; do
    number=$((number + 1))
    echo "static const unsigned char module${number}[] = {"
    od -An -v -tu1 "$file" | sed 's/[0-9][0-9]*/&,/g'
    echo '0 };'
done

echo 'const struct embedded_module embedded_modules[] = {'
number=0
for file; do
    number=$((number + 1))
    name=$(echo "${file%.lua}" | tr / .)
    echo "{ \"$name\", (const char *)module$number, sizeof module$number - 1 },"
done
echo '{ NULL, NULL, 0 } };'
