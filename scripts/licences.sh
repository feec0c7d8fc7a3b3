#!/usr/bin/env bash
# Collects the licences of all that is linked into the binary: licences.sh FOLDER [NAME SOURCE]...
# Each NAME and SOURCE adds one more part, whose licence is in the folder SOURCE.
set -euo pipefail
cd "$(dirname "$0")/.."
out=$1 go=${GO:-go}
shift

collect() {
    mkdir -p "$out/$1"
    find "$2/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) \
        -exec install -m 644 -t "$out/$1" {} +
    [ -n "$(ls "$out/$1")" ] || echo "warning: $1 has no licence file in $2" >&2
}

# Some packages of Go leave its licence out. The Go project's own modules have the same text.
goroot=$("$go" env GOROOT)
[ -f "$goroot/LICENSE" ] || goroot=$goroot/src/vendor/golang.org/x/net
collect go "$goroot"
collect report.html internal/output/page/dist
"$go" list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/vramprof | sort -u |
    while read -r module folder; do collect "$module" "$folder"; done
while (($# > 0)); do
    collect "$1" "$2"
    shift 2
done
