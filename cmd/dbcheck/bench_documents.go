package main

import (
	"fmt"
	"time"
)

func (b *benchmark) documents() error {
	if err := b.updates(); err != nil {
		return err
	}
	return b.firstSync()
}

func (b *benchmark) updates() error {
	c, err := b.watchDocuments()
	if err != nil {
		return err
	}
	defer c.close()
	if err := b.rate("update_per_s", c, endless, b.phase(), b.change); err != nil {
		return err
	}
	if err := b.rate("get_per_s", c, endless, b.phase(), b.get); err != nil {
		return err
	}
	return b.latency("write", func(n int) error {
		_, err := b.pipeline(c, 1, time.Hour, func(int) (string, []byte) { return b.change(n) })
		return err
	})
}

func (b *benchmark) firstSync() error {
	start := time.Now()
	c, err := dial(b.addr, "doc/#")
	if err != nil {
		return err
	}
	defer c.close()
	for i := range b.devices {
		if _, err := c.next(start.Add(stallTime)); err != nil {
			return fmt.Errorf("a new subscriber got %d of %d retained documents: %w", i, len(b.devices), err)
		}
	}
	b.report("first_sync_ms", millis(time.Since(start)))
	return nil
}
