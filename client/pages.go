package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"mqttdb/internal/fault"
	"mqttdb/internal/mqttconn"
)

const (
	// PageLimit is the largest page that a server gives.
	PageLimit = 10_000
	// pollEvery covers for a rev message that a broker drops or withholds.
	pollEvery = 2 * time.Second
)

// Pages yields the replies to r, each of which continues where the last one's next says. That goes
// into the field named cursor. The next page is asked for while the caller reads one.
func (c *Client) Pages(ctx context.Context, r Request, cursor string) iter.Seq2[Reply, error] {
	return func(yield func(Reply, error) bool) {
		for call := c.Send(ctx, r); call != nil; {
			page, err := call.Wait(ctx)
			if call = nil; page.Get("next").Exists() {
				call = c.Send(ctx, r.JSON(cursor, page.Get("next").Raw))
			}
			if !yield(page, err) {
				return
			}
		}
	}
}

// Watch yields pages with the changes after since whose id matches filter, and waits for more until
// ctx ends. They come from the change log, so each comes once and in order, however long the server was away.
func (c *Client) Watch(ctx context.Context, filter string, since uint64) iter.Seq2[Reply, error] {
	return func(yield func(Reply, error) bool) {
		for ctx.Err() == nil {
			page, err := c.Do(ctx, Op("changes").Text("filter", filter).Number("since", since).Number("limit", PageLimit))
			switch {
			case ctx.Err() != nil:
				return
			case errors.Is(err, ErrNoAnswer):
				c.notify(err)
				continue
			case fault.CodeOf(err) == fault.Unavailable && !errors.Is(err, mqttconn.ErrRefused):
				continue
			case fault.CodeOf(err) == fault.Gone:
				err = fmt.Errorf("the changes after rev %d cannot be shown: %w", since, err)
			}
			if !yield(page, err) || err != nil {
				return
			}
			if since = page.Get("next").Uint(); since >= page.Rev() {
				select {
				case <-c.revised:
				case <-time.After(pollEvery):
				case <-ctx.Done():
				}
			}
		}
	}
}
