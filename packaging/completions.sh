#!/bin/sh
# Writes the shells' completion scripts for the release packages.
set -eu
cd "$(dirname "$0")"
mkdir -p completions
for shell in bash zsh fish; do
	go tool mqttdb completion $shell >completions/mqttdb.$shell
done
