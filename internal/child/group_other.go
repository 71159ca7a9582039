//go:build !linux

package child

import (
	"os"
	"syscall"
)

// Without a parent-death signal it is better to stay in the parent's group, which Ctrl-C reaches.
func groupAttributes() *syscall.SysProcAttr { return nil }

func killGroup(leader *os.Process) { _ = leader.Kill() }
