package store

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// releasePages asks the kernel to take back the mapped pages of the data files in dir.
// MADV_PAGEOUT changes no content, so it does no harm if badger unmaps a file meanwhile.
func releasePages(dir string) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return
	}
	maps, _ := os.ReadFile("/proc/self/maps") // without it the pages stay until memory is short
	for line := range strings.Lines(string(maps)) {
		if !strings.Contains(line, dir+"/") || strings.HasSuffix(line, ".mem\n") {
			continue
		}
		var start, end uintptr
		if _, err := fmt.Sscanf(line, "%x-%x", &start, &end); err == nil {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_PAGEOUT)
		}
	}
}
