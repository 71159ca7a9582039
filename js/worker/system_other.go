//go:build !linux

package worker

import "os"

func executable() (string, error) { return os.Executable() }

// confine leaves the limit to worker.watch.
func confine(int64) error { return nil }
