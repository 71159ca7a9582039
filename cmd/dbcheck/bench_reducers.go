package main

import (
	"fmt"
	"maps"
	"strconv"
	"time"
)

const (
	roomsView  = `{"map":"emit(this.room, this.state.watts)","reduce":"_sum"}`
	roomTopics = "group/rooms/"
)

// reducers times a write until the group topic of its room has the new sum.
func (b *benchmark) reducers() error {
	if err := b.dropViews(); err != nil {
		return err
	}
	c, err := dial(b.addr, roomTopics+"+")
	if err != nil {
		return err
	}
	defer c.close()
	sums := map[string]int{}
	for _, d := range b.devices {
		sums[roomTopics+d.room()] += d.watts
	}
	b.define(c, "rooms", roomsView)
	if err := awaitSums(c, maps.Clone(sums)); err != nil {
		return err
	}
	return b.latency("reducer", func(n int) error {
		i := b.random.IntN(len(b.devices))
		topic, payload := b.changeDevice(i, n)
		c.publish(topic, payload, false)
		room := roomTopics + b.devices[i].room()
		sums[room]++
		return awaitSums(c, map[string]int{room: sums[room]})
	})
}

// awaitSums reads until each topic has had its sum, and empties open on the way.
func awaitSums(c *client, open map[string]int) error {
	for deadline := time.Now().Add(stallTime); len(open) > 0; {
		m, err := c.next(deadline)
		if err != nil {
			return fmt.Errorf("these groups never had their sum: %v: %w", open, err)
		}
		if sum, wanted := open[m.topic]; wanted && string(m.payload) == strconv.Itoa(sum) {
			delete(open, m.topic)
		}
	}
	return nil
}
