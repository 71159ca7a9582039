package main

import (
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const writerCount = 100

func (b *benchmark) writers() error {
	c, err := b.watchDocuments()
	if err != nil {
		return err
	}
	c.qos = 1
	err = b.rate("update_qos1_per_s", c, endless, b.phase(), b.change)
	c.close()
	for qos := byte(0); qos <= 1 && err == nil; qos++ {
		err = b.manyWriters(qos)
	}
	b.report("documents_mb", b.proc.MemoryMB())
	return err
}

// manyWriters gives each client a document of its own, and one write in flight.
func (b *benchmark) manyWriters(qos byte) error {
	var clients []*client
	defer func() {
		for _, c := range clients {
			c.close()
		}
	}()
	for i := range min(writerCount, len(b.devices)) {
		c, err := dial(b.addr, "doc/"+deviceID(i))
		if err != nil {
			return err
		}
		c.qos = qos
		clients = append(clients, c)
	}
	var fleetInUse sync.Mutex
	var writes atomic.Int64
	var running errgroup.Group
	start := time.Now()
	for i, c := range clients {
		running.Go(func() (err error) {
			for n := 0; err == nil && time.Since(start) < b.phase(); n++ {
				_, err = b.pipeline(c, 1, time.Hour, func(int) (string, []byte) {
					fleetInUse.Lock()
					defer fleetInUse.Unlock()
					return b.changeDevice(i, n)
				})
				writes.Add(1)
			}
			return err
		})
	}
	if err := running.Wait(); err != nil {
		return err
	}
	b.report(fmt.Sprintf("writers_%d_qos%d_per_s", writerCount, qos), float64(writes.Load())/time.Since(start).Seconds())
	return nil
}
