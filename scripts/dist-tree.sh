#!/usr/bin/env bash
# Lays bin/vramprof and all that goes with it out as under a prefix: dist-tree.sh VERSION FOLDER
set -euo pipefail
cd "$(dirname "$0")/.."
version=$1 tree=$2 go=${GO:-go}
share=$tree/share
doc=$share/doc/vramprof

rm -rf "$tree"
mkdir -p "$tree/bin" "$doc" "$share"/{man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
cp bin/vramprof "$tree/bin"

"$go" run -trimpath -tags man -ldflags "-s -X main.version=$version" ./cmd/vramprof man "$share/man/man1"
bin/vramprof completion bash >"$share/bash-completion/completions/vramprof"
bin/vramprof completion zsh >"$share/zsh/site-functions/_vramprof"
bin/vramprof completion fish >"$share/fish/vendor_completions.d/vramprof.fish"

# These keep their paths, so that the manual's links lead to them.
tar -c --exclude='*.go' --exclude=go.mod --exclude=go.sum --exclude=__pycache__ \
    README.md LICENSE bpf/c/LICENSE.GPL-2.0 docs deploy examples | tar -x --no-same-owner -C "$doc"

# licences NAME FOLDER copies the terms of something that is linked in.
licences() {
    mkdir -p "$doc/licences/$1"
    find "$2/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) \
        -exec install -m 644 -t "$doc/licences/$1" {} +
    [ -n "$(ls "$doc/licences/$1")" ] || echo "warning: $1 has no licence file in $2" >&2
}
licences go "$("$go" env GOROOT)"
licences report.html internal/output/page/dist
"$go" list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/vramprof | sort -u |
    while read -r module folder; do licences "$module" "$folder"; done

chmod -R u=rwX,go=rX "$tree"
