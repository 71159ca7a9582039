package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

const (
	totalView  = `{"map":"emit(this.state.watts)","reduce":"return [result.reduce((a, b) => a + b, 0)]"}`
	selectView = `{"map":"if (this.type === 'sensor' && this.battery < 5) emit({id: this._id, room: this.room})"}`
	groupView  = `{"map":"emit({room: this.room, watts: this.state.watts})",` +
		`"reduce":"const sums = {}; for (const r of result) sums[r.room] = (sums[r.room] || 0) + r.watts; return Object.entries(sums).sort()"}`
	siteView = `{"filter":"site%d/#","map":"if (this.tags.includes('zigbee') && this.battery === %d) emit(this.name.toUpperCase())"}`
)

func (b *benchmark) views() error {
	c, err := dial(b.addr, "view/#")
	if err != nil {
		return err
	}
	defer c.close()
	if err := b.buildViews(c); err != nil {
		return err
	}
	total := b.watts()
	err = b.latency("view", func(n int) error {
		topic, payload := b.change(n)
		c.publish(topic, payload, false)
		total++
		return awaitTotal(c, total)
	})
	if err != nil {
		return err
	}
	return b.updateUnderViews()
}

// buildViews defines ten views, one after the other, and checks the size of each result.
func (b *benchmark) buildViews(c *client) error {
	rooms, low, sites := map[string]bool{}, 0, [10]int{}
	for i, d := range b.devices {
		rooms[d.room()] = true
		if d.kind() == "sensor" && d.battery < 5 {
			low++
		}
		if d.battery == i%10 {
			sites[i%10]++
		}
	}
	build := func(name, query string, length int) (time.Duration, error) {
		start := time.Now()
		b.define(c, name, query)
		err := awaitView(c, name, func(result []json.RawMessage) bool { return len(result) == length })
		return time.Since(start), err
	}
	for _, v := range []struct {
		name, query string
		length      int
	}{{"select", selectView, low}, {"group", groupView, len(rooms)}, {"total", totalView, 1}} {
		took, err := build(v.name, v.query, v.length)
		if err != nil {
			return err
		}
		b.report("build_"+v.name+"_ms", millis(took))
	}
	for site := range 7 {
		if _, err := build(fmt.Sprint("site", site), fmt.Sprintf(siteView, site, site), sites[site]); err != nil {
			return err
		}
	}
	return nil
}

func (b *benchmark) define(c *client, name, query string) {
	b.defined = append(b.defined, name)
	c.publish("query/"+name, []byte(query), false)
}

// dropViews leaves a group to measure without the views of those before it.
func (b *benchmark) dropViews() error {
	c, err := dial(b.addr, "view/#")
	if err != nil {
		return err
	}
	defer c.close()
	_, err = b.pipeline(c, len(b.defined), time.Hour, func(i int) (string, []byte) { return "query/" + b.defined[i], nil })
	b.defined = nil
	return err
}

// updateUnderViews times writes up to the moment when the total view has caught up with the last of them.
func (b *benchmark) updateUnderViews() error {
	c, err := b.watchDocuments()
	if err != nil {
		return err
	}
	defer c.close()
	start := time.Now()
	done, err := b.pipeline(c, endless, b.phase(), b.change)
	if err != nil {
		return err
	}
	if err := b.checkTotal(); err != nil {
		return err
	}
	b.report("update_10_views_per_s", float64(done)/time.Since(start).Seconds())
	b.report("loaded_mb", b.proc.MemoryMB())
	return nil
}

func (b *benchmark) checkTotal() error {
	c, err := dial(b.addr, "view/total")
	if err != nil {
		return err
	}
	defer c.close()
	return awaitTotal(c, b.watts())
}

func awaitTotal(c *client, want int) error {
	return awaitView(c, "total", func(result []json.RawMessage) bool {
		return len(result) == 1 && string(result[0]) == fmt.Sprint(want)
	})
}

func awaitView(c *client, name string, right func([]json.RawMessage) bool) error {
	var last []byte
	for deadline := time.Now().Add(stallTime); ; {
		m, err := c.next(deadline)
		if err != nil {
			return fmt.Errorf("view %s never had the right result, last %.200s: %w", name, last, err)
		}
		if strings.TrimPrefix(m.topic, "view/") != name {
			continue
		}
		last = m.payload
		var view struct{ Result []json.RawMessage }
		if json.Unmarshal(last, &view) == nil && view.Result != nil && right(view.Result) {
			return nil
		}
	}
}
