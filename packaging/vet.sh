#!/bin/sh
# Vets the code, tests included, for the systems that the tests do not run on.
set -eu
cd "$(dirname "$0")/.."
for target in windows/amd64 darwin/arm64 linux/arm; do
	echo "$target"
	CGO_ENABLED=0 GOOS=${target%/*} GOARCH=${target#*/} go vet ./...
done
