#!/usr/bin/env bash
# Lays the binary and all that goes with it out as under a prefix: dist-tree.sh VERSION FOLDER [WHEEL]
# The binary is the one in the wheel, or bin/vramprof if no wheel is given.
set -euo pipefail
cd "$(dirname "$0")/.."
version=$1 tree=$2 wheel=${3:-} go=${GO:-go}
share=$tree/share
doc=$share/doc/vramprof

rm -rf "$tree"
mkdir -p "$tree/bin" "$doc" "$share"/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
if [ -n "$wheel" ]; then
    "${PYTHON:-python3}" -m zipfile -e "$wheel" "$tree/wheel"
    install -m 755 "$tree"/wheel/*.data/scripts/vramprof "$tree/bin"
    mv "$tree"/wheel/*.dist-info/extra_metadata/licences "$doc"
    rm -r "$tree/wheel"
else
    cp bin/vramprof "$tree/bin"
    scripts/licences.sh "$doc/licences"
fi

"$go" run -trimpath -tags man -ldflags "-s -X main.version=$version" ./cmd/vramprof man "$share/man/man1"
"$tree/bin/vramprof" completion bash >"$share/bash-completion/completions/vramprof"
"$tree/bin/vramprof" completion zsh >"$share/zsh/site-functions/_vramprof"
"$tree/bin/vramprof" completion fish >"$share/fish/vendor_completions.d/vramprof.fish"

# These keep their paths, so that the manual's links lead to them.
tar -c --exclude='*.go' --exclude=go.mod --exclude=go.sum --exclude=__pycache__ \
    README.md LICENSE bpf/c/LICENSE.GPL-2.0 docs deploy examples | tar -x --no-same-owner -C "$doc"

chmod -R u=rwX,go=rX "$tree"
