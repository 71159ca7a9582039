//go:build !linux

package file

import (
	"errors"
	"os"
)

// volume is for Linux. Elsewhere each file is synced by itself.
type volume struct{}

func openVolume(*os.Root) *volume   { return nil }
func (*volume) holds(*os.File) bool { return false }
func (*volume) syncAndClose() error { return errors.ErrUnsupported }
