#!/bin/sh
# Prints the name of the build that this tree gives.
set -eu
cd "$(dirname "$0")/.."

# Without the test, a tree that is unpacked inside another repository would take that one's name.
if [ -e .git ] && git describe --tags --always --dirty 2>/dev/null; then
    exit
fi

# git archive fills these in.
# shellcheck disable=SC2016
for name in '$Format:%(describe:tags)$' '$Format:%h$'; do
    case $name in
    '' | *%*) ;;
    *) echo "$name" && exit ;;
    esac
done

digest=$(find go.mod go.sum analyzer bpf cmd internal profile python shim \
    \( -name node_modules -o -name __pycache__ \) -prune -o -type f -print0 |
    LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum | cut -c 1-12)
echo "source-$digest"
