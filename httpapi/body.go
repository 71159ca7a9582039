package httpapi

import (
	"bytes"
	"context"
	"errors"
	"io"

	"mqttdb/internal/fault"
	"mqttdb/ops"
)

// A client can open thousands of connections, and send on each without waiting for the disk.
// So large bodies share a fixed room, and those that do not fit yet stay with their senders.
const (
	smallBody = 16 << 10 // needs no room
	bodyRoom  = 64 << 20
	roomTime  = transferTime / 2
)

// body reads as much as the largest request may have.
func (c *call) body() ([]byte, error) {
	limit := int64(c.opts.DB.MaxDocument() + ops.RequestSlack)
	size := c.r.ContentLength
	if size < 0 {
		size = limit
	}
	if size <= limit {
		var body bytes.Buffer
		_, err := io.CopyN(&body, c.r.Body, smallBody+1)
		if err == nil {
			if err := c.takeRoom(min(size, bodyRoom)); err != nil {
				return nil, err
			}
			_, err = io.CopyN(&body, c.r.Body, limit-smallBody)
		}
		if errors.Is(err, io.EOF) {
			return body.Bytes(), nil
		} else if err != nil {
			return nil, fault.New(fault.BadRequest, "reading the body: %w", err)
		}
	}
	return nil, fault.New(fault.TooLarge, "the body is larger than %d bytes (--max-document)", limit)
}

// takeRoom lasts until the call has been answered.
func (c *call) takeRoom(size int64) error {
	ctx, cancel := context.WithTimeout(c.stopping, roomTime)
	defer cancel()
	if c.bodies.Acquire(ctx, size) != nil {
		return fault.New(fault.Unavailable, "the server is stopping, or is busy with other large requests")
	}
	c.room = size
	return nil
}

func (c *call) freeRoom() {
	if c.room > 0 {
		c.bodies.Release(c.room)
	}
}
