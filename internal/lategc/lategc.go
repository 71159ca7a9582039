// Package lategc makes garbage collections rare, and puts the first off from 4 MiB to 16 MiB. The libraries'
// init functions alone pass 4 MiB, and a command that holds only a few pages would collect after each.
//
// Go initialises packages in the order of their paths, as soon as their imports allow. With so few
// imports, this one comes before the libraries that allocate most.
package lategc

import (
	"os"
	"runtime/debug"
)

var active = os.Getenv("GOGC") == ""

func init() {
	if active {
		debug.SetGCPercent(400)
	}
}

// End brings back the usual pace, for a process that lasts or holds much.
func End() {
	if active {
		debug.SetGCPercent(100)
	}
}
