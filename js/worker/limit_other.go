//go:build !linux

package worker

import "os"

func executable() (string, error) { return os.Executable() }

// limitMemory leaves the limit to worker.watch.
func limitMemory(int64) error { return nil }
