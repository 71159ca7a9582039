#!/bin/sh
# Prints the licences and notices of all that is linked into a release. Run go generate first.
set -eu
cd "$(dirname "$0")/.."

heading() { printf '\n\n======== %s ========\n\n' "$1"; }

# One line for each linked package: its module, the module's folder and its own.
packages=$(for system in linux darwin windows; do
	CGO_ENABLED=0 GOOS=$system go list -deps \
		-f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}}|{{.Dir}}|{{$.Dir}}{{end}}{{end}}' ./cmd/mqttdb
done)

# A package can have a licence of its own, in any folder up to its module's. Eclipse calls two of them edl and epl.
files=$(echo "$packages" | sort -u | while IFS='|' read -r module root folder; do
	found=$(while [ ${#folder} -ge ${#root} ]; do
		find "$folder" -maxdepth 1 -type f | grep -iE '/(licen[cs]e|copying|notice|patents|e[dp]l-v)[^/]*$' | grep -v '\.go$' || true
		folder=${folder%/*}
	done)
	[ -n "$found" ] || { echo "$module has no licence file" >&2 && exit 1; }
	echo "$found" | while read -r file; do echo "$module${file#"$root"}|$file"; done
done)

echo "mqttdb contains the following software. The source of a Go module is at the address in its heading,"
echo "and go mod download MODULE@VERSION fetches it."
heading "Go $(go env GOVERSION)"
cat "$(go env GOROOT)/LICENSE" "$(go env GOROOT)/PATENTS"
echo "$files" | LC_ALL=C sort -u | while IFS='|' read -r name file; do
	heading "$name"
	cat "$file"
done
heading "CodeMirror, in the web page"
sed -n '/^\*\//q; 2,$p' httpapi/page/static/bundle/codemirror.js
