package httpapi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/semaphore"

	"mqttdb/internal/fault"
	"mqttdb/ops"
)

const (
	smallBody = 16 << 10 // needs no room; a larger one is read in pieces of this size
	bodyRoom  = 32 << 20 // of each kind
	roomTime  = transferTime / 2
	pieceTime = 10 * time.Second
)

// bodies is the room that large bodies share, for a client can open thousands of connections, and
// send on each without waiting for the disk.
//
// A body takes room as it arrives, so a slow sender holds only what it has sent. Once that room is
// full, it waits to be promised all the rest: bodies that waited for each piece could all stay half read.
type bodies struct{ arrived, promised *semaphore.Weighted }

func newBodies() bodies {
	return bodies{semaphore.NewWeighted(bodyRoom), semaphore.NewWeighted(bodyRoom)}
}

// body reads as much as the largest request may have.
func (c *call) body() ([]byte, error) {
	limit := int64(c.opts.DB.MaxDocument() + ops.RequestSlack)
	size := c.r.ContentLength
	if size < 0 {
		size = limit
	}
	var body bytes.Buffer
	for started := time.Now(); max(size, int64(body.Len())) <= limit; {
		if body.Len() > 0 {
			if err := c.takeRoom(size - int64(body.Len())); err != nil {
				return nil, err
			}
			c.readBy(time.Now().Add(min(pieceTime, transferTime-time.Since(started))))
		}
		_, err := io.CopyN(&body, c.r.Body, smallBody+1)
		switch {
		case errors.Is(err, io.EOF) && int64(body.Len()) <= limit:
			if body.Len() > smallBody {
				c.readBy(time.Time{}) // or it would cancel the request's context
			}
			return body.Bytes(), nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, withStatus(http.StatusRequestTimeout, fault.New(fault.Unavailable, "the body arrives too slowly"))
		case err != nil && !errors.Is(err, io.EOF):
			return nil, fault.New(fault.BadRequest, "reading the body: %w", err)
		}
	}
	return nil, fault.New(fault.TooLarge, "the body is larger than %d bytes (--max-document)", limit)
}

func (c *call) readBy(deadline time.Time) {
	_ = http.NewResponseController(c.w).SetReadDeadline(deadline) // if it fails, so does the read
}

// takeRoom makes room for the next piece of the rest. That lasts until the call has been answered.
func (c *call) takeRoom(rest int64) error {
	if c.promised > 0 || rest == 0 {
		return nil
	}
	if c.bodies.arrived.TryAcquire(smallBody) {
		c.arrived += smallBody
		return nil
	}
	ctx, cancel := context.WithTimeout(c.stopping, roomTime)
	defer cancel()
	rest = min(rest, bodyRoom)
	if c.bodies.promised.Acquire(ctx, rest) != nil {
		return fault.New(fault.Unavailable, "the server is stopping, or is busy with other large requests")
	}
	c.promised = rest
	return nil
}

func (c *call) freeRoom() {
	if c.arrived+c.promised > 0 {
		c.bodies.arrived.Release(c.arrived)
		c.bodies.promised.Release(c.promised)
	}
}
