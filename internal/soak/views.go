package soak

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
)

// view is a query, the way it should run, and the same thing in Go.
type view struct {
	query       object
	tier        string
	incremental bool
	result      func(docs map[string]doc) any
}

var views = map[string]view{
	"sums": {object{"filter": "dev/#", "map": "emit(this.g, this.n ?? 0)", "reduce": "_sum"}, "fast", true, func(docs map[string]doc) any {
		sums, rows := groupSums(docs), []object{}
		for _, key := range slices.Sorted(maps.Keys(sums)) {
			rows = append(rows, object{"key": key, "value": sums[key]})
		}
		return rows
	}},
	"balance": {object{"filter": "pair/#", "map": "emit(this.n)", "reduce": "_sum"}, "fast", true, func(map[string]doc) any { return []int{0} }},
	"odd":     {object{"filter": "dev/#", "map": "if (this.n % 2) emit(this._id)", "reduce": "return result.sort()"}, "fast", true, oddIDs},
	"generated": {object{
		"filter": "dev/#", "reduce": "return result.sort()",
		"map": "function* ids(d) { if (d.n % 2) yield d._id }; for (const id of ids(this)) emit(id)",
	}, "goja", true, oddIDs},
	"whole": {object{"filter": "dev/#", "map": "with (this) if (this.n % 2) emit(_id)", "reduce": "return result.sort()"}, "goja", false, oddIDs},
}

func groupSums(docs map[string]doc) map[string]int64 {
	sums := map[string]int64{}
	for id, d := range docs {
		if strings.HasPrefix(id, "dev/") {
			sums[d.Group] += d.N
		}
	}
	return sums
}

func oddIDs(docs map[string]doc) any {
	ids := []string{}
	for id, d := range docs {
		if strings.HasPrefix(id, "dev/") && d.N%2 != 0 {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

type publishedView struct {
	Rev    int `json:"_rev"`
	Result json.RawMessage
	Error  string
}

// watcher is a subscriber that remembers what it was told.
type watcher struct {
	*traffic
	viewsMu sync.Mutex
	newest  map[string]publishedView // with a result
}

func (w *watcher) run(ctx context.Context, addr string) {
	dialer := redialer{addr: addr, filters: []string{"doc/#", "view/#", "rev"}}
	dialer.receive = func(topic string, m paho.Message) { w.fail(w.take(topic, m.Payload())) }
	defer dialer.close()
	for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		_, _ = dialer.get(ctx)
	}
}

func (w *watcher) take(topic string, payload []byte) error {
	kind, id, _ := strings.Cut(topic, "/")
	switch kind {
	case "doc":
		return w.hear(id, payload)
	case "rev":
		rev, err := strconv.Atoi(string(payload))
		w.hearRev(rev)
		return err
	}
	var now publishedView
	if err := json.Unmarshal(payload, &now); err != nil {
		return fmt.Errorf("view/%s is %.200q: %w", id, payload, err)
	} else if strings.Contains(now.Error, "worker process") { // we killed it
		return nil
	} else if now.Error != "" || id == "balance" && string(now.Result) != "[0]" {
		return fmt.Errorf("view/%s shows a state that the database was never in: %.300s", id, payload)
	}
	w.viewsMu.Lock()
	defer w.viewsMu.Unlock()
	last, known := w.newest[id]
	if known && (now.Rev < last.Rev || now.Rev == last.Rev && string(now.Result) != string(last.Result)) {
		return fmt.Errorf("view/%s went from _rev %d, %.200s to _rev %d, %.200s", id, last.Rev, last.Result, now.Rev, now.Result)
	}
	w.newest[id] = now
	return nil
}
