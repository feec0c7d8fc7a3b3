#!/usr/bin/env bash
# Builds the folder that runs the end-to-end tests on a machine with a GPU: bundle.sh TESTDATA FOLDER
set -euo pipefail
cd "$(dirname "$0")/.."
testdata=$1 bundle=$2
limit=${GPU_BUNDLE_LIMIT:-50000000}

nvidia=$(scripts/conda-env.sh cuda12)/targets/x86_64-linux/lib
make -s -C testdata OUT="$testdata" NVIDIA_LIB="$nvidia" "$testdata/bin/runtime-nvidia"

rm -rf "$bundle"
mkdir -p "$bundle/lib" "$bundle/src"
"${GO:-go}" test -c -trimpath -ldflags=-s -o "$bundle/e2e.test" ./e2e
strip -o "$bundle/vramprof" bin/vramprof
cp -R "$testdata/bin" "$bundle"
# The tests need the programs' line numbers, so their debug information is compressed and not removed.
find "$bundle/bin" -type f -print0 | xargs -0 -n 1 objcopy --compress-debug-sections=zlib
cp -R testdata/samples testdata/programs testdata/frameworks testdata/gpu "$bundle/src"
cp -L "$nvidia/libcudart.so.12" "$bundle/lib"

cp testdata/gpu/run "$bundle"

size=$(du -sb "$bundle" | cut -f1)
if ((size >= limit)); then
    rm -rf "$bundle"
    echo "$0: the bundle would have $size bytes, and must stay under $limit" >&2
    exit 1
fi
echo "$bundle: $size bytes, of at most $limit"
