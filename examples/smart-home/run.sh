#!/bin/sh
# Serves the smart home until Ctrl-C, on ports and in a folder of its own.
set -eu
here=$(dirname "$0")
address=127.0.0.1:${PORT:-11883}
export MQTTDB_DATA_DIR="$PWD/smart-home-data"
unset MQTTDB_URL MQTTDB_NAME

load() (
	export MQTTDB_URL="mqtt://$address"
	mqttdb import "$here/documents.jsonl"
	mqttdb view power "$here/views/power.js" _sum --filter 'device/+'
	mqttdb view lights-on "$here/views/lights-on.js" --filter 'device/+'
	mqttdb view low-battery "$here/views/low-battery.js" --filter 'device/+'
	touch "$MQTTDB_DATA_DIR/loaded"
)

# The server prints its first line once it listens.
mqttdb --listen "$address" --web-port "${WEB_PORT:-18092}" --config "$here/archivers.yaml" | {
	read -r greeting
	[ -e "$MQTTDB_DATA_DIR/loaded" ] || load >/dev/null
	echo "$greeting"
	cat
}
