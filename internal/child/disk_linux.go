package child

import (
	"io/fs"
	"path/filepath"
	"syscall"
)

// DiskUse counts blocks, as files are sparse, and passes over files that vanish meanwhile.
func DiskUse(dir string) (bytes int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return bytes
}
