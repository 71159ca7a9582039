package file

import (
	"cmp"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// volume syncs a whole file system at once, which for many files is several times faster than
// syncing each.
type volume struct {
	dir  *os.File // opened before the writes, or their errors would not be reported
	stat unix.Stat_t
}

// openVolume returns nil where such a sync may miss data or errors: on network and user-space
// file systems, and before Linux 5.8.
func openVolume(root *os.Root) *volume {
	var system unix.Utsname
	var major, minor int
	_ = unix.Uname(&system)
	_, _ = fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor)
	if major < 5 || major == 5 && minor < 8 {
		return nil
	}
	dir, err := root.Open(".")
	if err != nil {
		return nil
	}
	v := &volume{dir: dir}
	var kind unix.Statfs_t
	if unix.Fstat(int(dir.Fd()), &v.stat) == nil && unix.Fstatfs(int(dir.Fd()), &kind) == nil {
		switch uint32(kind.Type) {
		case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC:
			return v
		}
	}
	_ = dir.Close()
	return nil
}

// holds is false for a file under another mount point.
func (v *volume) holds(file *os.File) bool {
	var stat unix.Stat_t
	return unix.Fstat(int(file.Fd()), &stat) == nil && stat.Dev == v.stat.Dev
}

func (v *volume) syncAndClose() error {
	return cmp.Or(os.NewSyscallError("syncfs", unix.Syncfs(int(v.dir.Fd()))), v.dir.Close())
}
