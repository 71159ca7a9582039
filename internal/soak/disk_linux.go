package soak

import (
	"fmt"
	"syscall"
)

// mountDisk needs the right to mount.
func mountDisk(dir string) error {
	return syscall.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", ampleRoom))
}

func unmountDisk(dir string) { _ = syscall.Unmount(dir, syscall.MNT_DETACH) }

// leaveRoom resizes the disk, which is quicker than filling it.
func leaveRoom(dir string, free int64) (err error) {
	for range 100 { // it fails if more was written meanwhile
		var disk syscall.Statfs_t
		if err := syscall.Statfs(dir, &disk); err != nil {
			return err
		}
		used := int64(disk.Blocks-disk.Bfree) * int64(syscall.Getpagesize())
		if err = syscall.Mount("tmpfs", dir, "tmpfs", syscall.MS_REMOUNT, fmt.Sprint("size=", used+free)); err == nil {
			break
		}
	}
	return err
}
