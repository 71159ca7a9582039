//go:build !linux

package child

// DiskUse is known only on Linux.
func DiskUse(string) int64 { return 0 }
