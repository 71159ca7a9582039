package worker

import (
	"fmt"
	"os"
	"syscall"
)

// executable is this very binary, also after an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

// confine makes the kernel refuse the memory that worker.watch might see too late.
func confine(memory int64) error {
	_ = os.WriteFile("/proc/self/comm", []byte("mqttdb-worker"), 0) // or top would show "exe"
	var skip, pages uint64
	statm, _ := os.ReadFile("/proc/self/statm")
	if _, err := fmt.Sscan(string(statm), &skip, &skip, &skip, &skip, &skip, &pages); err != nil {
		return fmt.Errorf("reading /proc/self/statm: %w", err)
	}
	// The limit counts address space that Go has freed but keeps, so it needs some slack.
	const slack = 64 << 20
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Cur, pages*uint64(os.Getpagesize())+uint64(memory)+slack)
	return syscall.Setrlimit(syscall.RLIMIT_DATA, &limit)
}
