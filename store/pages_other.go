//go:build !linux

package store

// releasePages leaves it to the system, which takes mapped pages back when memory is short.
func releasePages(string) {}
