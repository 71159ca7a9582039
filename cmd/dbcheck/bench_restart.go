package main

import (
	"slices"
	"time"
)

func (b *benchmark) coldStart() error {
	b.shutDown()
	start := time.Now()
	if err := b.start(); err != nil {
		return err
	}
	b.report("restart_ms", millis(time.Since(start)))
	b.settle()
	if !slices.Contains(b.defined, "total") {
		return nil
	}
	return b.checkTotal()
}
