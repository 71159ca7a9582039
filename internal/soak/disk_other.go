//go:build !linux

package soak

import "errors"

func mountDisk(string) error { return errors.ErrUnsupported }

func unmountDisk(string) {}

func leaveRoom(string, int64) error { return errors.ErrUnsupported }
