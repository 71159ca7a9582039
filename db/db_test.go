package db

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"mqttdb/internal/fault"
	"mqttdb/store"
)

func TestIncAndPush(t *testing.T) {
	h := start(t, Options{})
	for _, c := range []struct{ doc, method, val, want string }{
		{`{}`, "inc", "2", `{"a":{"b":2}}`},
		{`{"a":{"b":9007199254740993}}`, "inc", "-2", `{"a":{"b":9007199254740991}}`},
		{`{"a":{"b":0.1}}`, "inc", "0.2", `{"a":{"b":0.30000000000000004}}`},
		{`{"a":{"b":1e21}}`, "inc", "1e21", `{"a":{"b":2e+21}}`},
		{`{"a":{"b":1e308}}`, "inc", "1e308", "too large"},
		{`{"a":{"b":null}}`, "inc", "1", "the property is null"},
		{`{"a":5}`, "inc", "1", "no object or array"},
		{`{}`, "inc", `"1"`, "not a string"},
		{`{}`, "push", "null", `{"a":{"b":[null]}}`},
		{`{"a":{"b":[1]}}`, "push", "[2]", `{"a":{"b":[1,[2]]}}`},
		{`{"a":{"b":{}}}`, "push", "1", "the property is an object"},
	} {
		h.write(set("d", c.doc))
		result := h.do(Op{Kind: Prop, ID: "d", Payload: fmt.Appendf(nil, `{"method":%q,"prop":"a.b","val":%s}`, c.method, c.val)})
		if result.Err == nil && result.Records[0].Body() == c.want {
			continue
		}
		if fault.CodeOf(result.Err) != fault.InvalidProp || !strings.Contains(result.Err.Error(), c.want) {
			t.Errorf("%s %s in %s: got %v, %v; want %s", c.method, c.val, c.doc, h.write(Op{ID: "d"}), result.Err, c.want)
		}
	}
}

func TestIDsStayText(t *testing.T) {
	h := start(t, Options{})
	id := `a","_id":"\`
	h.write(set(id, `{"x\"_id":"y"}`))
	got := h.write(Op{Kind: Extend, ID: id, Payload: []byte(`{"_rev":9,"n":1}`)})
	if want := `{"x\"_id":"y","n":1,"_id":"a\",\"_id\":\"\\","_rev":1}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	for _, id := range []string{"", "a/#", "+", "a\x00", "a\n", "\xff", "\uffff", strings.Repeat("a", MaxID+1)} {
		if h.do(set(id, `{}`)).Err == nil {
			t.Errorf("%.20q was accepted", id)
		}
	}
}

func TestSizeLimits(t *testing.T) {
	h := start(t, Options{MaxDocument: 1 << 20})
	doc := func(key string, size int) string { return fmt.Sprintf(`{%q:%q}`, key, strings.Repeat("x", size-8)) }
	h.write(set("a", doc("a", 1<<20)))
	var batch []Op
	for i := range 8 {
		batch = append(batch, set(fmt.Sprint(i), doc("a", 1<<20)))
	}
	for name, ops := range map[string][]Op{
		"payload": {set("a", doc("a", 1<<20+1))},
		"outcome": {{Kind: Extend, ID: "a", Payload: []byte(doc("b", 10))}},
		"batch":   batch,
	} {
		if result := h.do(ops...); fault.CodeOf(result.Err) != fault.TooLarge || result.Rev != 1 {
			t.Errorf("%s: got %v at rev %d", name, result.Err, result.Rev)
		}
	}
}

type events []string

func (e *events) Changed(c Change)    { *e = append(*e, fmt.Sprint("change ", c.Rev)) }
func (e *events) Settled(s *Snapshot) { *e = append(*e, fmt.Sprint("settled ", s.Rev())) }

// group submits each op alone, all for one commit, and returns what an observer and the senders learn.
func (h *harness) group(ops ...Op) []string {
	var seen events
	_, stop := h.Observe(&seen)
	resume := h.pause()
	done := make(chan struct{}, len(ops))
	for _, op := range ops {
		h.Submit(Request{[]Op{op}}, func(r Result) {
			if r.Err != nil {
				seen = append(seen, string(fault.CodeOf(r.Err)))
			} else {
				seen = append(seen, r.Records[0].Body())
			}
			done <- struct{}{}
		})
	}
	resume()
	for range ops {
		<-done
	}
	stop()
	return seen[1:] // the first is the end of the pause
}

func TestGroupIsAnnouncedInOrder(t *testing.T) {
	h := start(t, Options{})
	got := h.group(set("a", `{"n":1}`), Op{ID: "a"}, set("a", `{`), set("a", `{"n":2}`))
	want := []string{"change 1", `{"n":1}`, `{"n":1}`, "invalid_json", "change 2", `{"n":2}`, "settled 2"}
	if !slices.Equal(got, want) || h.Stats().Commits != 1 {
		t.Errorf("got %q in %d commits, want %q", got, h.Stats().Commits, want)
	}
}

func TestFullDiskRefusesWritesAndServesReads(t *testing.T) {
	h := start(t, Options{})
	h.write(set("a", `{"n":1}`))
	h.disk.with(func() { h.disk.full = true })
	got := h.group(set("a", `{"n":2}`), Op{ID: "a"})
	if want := []string{"unavailable", `{"n":1}`, "settled 1"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	h.disk.with(func() { h.disk.full = false })
	h.write(set("a", `{"n":3}`))
}

func TestFailedCommitEndsAllWriting(t *testing.T) {
	h := start(t, Options{})
	h.disk.with(func() { h.disk.failAfter = 1 })
	first := h.do(set("a", `{}`))
	h.disk.with(func() { h.disk.failAfter = 0 })
	if second := h.do(set("a", `{}`)); first.Err == nil || second.Err == nil || !errors.Is(<-h.Failed(), errKilled) {
		t.Errorf("got %v, then %v", first.Err, second.Err)
	}
}

func TestHoldKeepsTheLogAndIsNamed(t *testing.T) {
	h := start(t, Options{LogSize: 1})
	h.Hold("history", 3)
	for n := range 10 {
		h.write(set("a", fmt.Sprintf(`{"n":%d}`, n)))
	}
	h.must(h.maintain(context.Background()))
	h.disk.with(func() { h.disk.full = true })
	if err := h.do(remove("a")).Err; h.LogStart() != 3 || !strings.Contains(err.Error(), "archiver history") {
		t.Errorf("the log starts at %d, and the refusal is: %v", h.LogStart(), err)
	}
}

func TestLogAndTombstonesAgeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, Options{})
		go h.Maintain(t.Context())
		h.write(set("a", `{}`))
		h.write(remove("a"))
		h.write(set("b", `{}`))
		time.Sleep(DefaultLogAge - time.Hour)
		h.write(set("c", `{}`))
		if h.LogStart() != 0 || !h.Snapshot().Deleted(Docs, "a") {
			t.Errorf("the log was trimmed early, to %d", h.LogStart())
		}
		time.Sleep(2 * time.Hour)
		if h.LogStart() != 3 || h.Snapshot().Deleted(Docs, "a") {
			t.Errorf("the log starts at %d", h.LogStart())
		}
	})
}

func TestExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := start(t, Options{})
		timed := func(kind Kind, id string) Op { return Op{Kind: kind, ID: id, Payload: []byte(`{}`), TTL: time.Minute} }
		for _, id := range []string{"cleared", "extended", "renewed"} {
			h.write(timed(Set, id))
		}
		for i := range 3 * expireAtOnce {
			h.Submit(Request{[]Op{timed(Set, fmt.Sprint("many/", i))}}, func(Result) {})
		}
		time.Sleep(30 * time.Second)
		h.write(set("cleared", `{}`))
		h.write(Op{Kind: Extend, ID: "extended", Payload: []byte(`{"n":1}`)})
		if h.do(timed(Extend, "renewed")).Changed {
			t.Error("a renewal counts as a change")
		}
		h.reopen()
		for _, left := range []int{3 + 3*expireAtOnce, 2, 1} {
			time.Sleep(29 * time.Second)
			if got := h.Snapshot().Docs().Len(); got != left {
				t.Errorf("%d documents are left, want %d", got, left)
			}
		}
		if last := h.history("renewed")[0]; last.Doc != "" || h.write(Op{ID: "cleared"}) == "" {
			t.Errorf("the last change of the renewed document is %v", last)
		}
	})
}

func TestSeed(t *testing.T) {
	h := start(t, Options{})
	records := func(yield func(string, *Record) bool) {
		for _, id := range []string{"z", "a", "7"} {
			r, err := Document(id, 4, []byte(`{"_id":"other"}`))
			h.must(err)
			yield(Docs, r)
		}
		yield("notes", &Record{ID: "soon gone", Value: "x", Expires: 1})
	}
	h.disk.with(func() { h.disk.failAfter = 2 })
	if h.Seed(12, records) == nil {
		t.Fatal("the seed did not notice the failure")
	}
	h.reopen()
	h.must(h.Seed(12, records))
	for s := h.Snapshot(); s.Table("notes").Len() > 0; s = h.Snapshot() {
		<-s.Newer()
	}
	h.write(set("b", `{}`))
	var ids []string
	for r := range h.Snapshot().Docs().All() {
		ids = append(ids, r.Value)
	}
	if got, want := strings.Join(ids, ""), `{"_id":"7","_rev":4}{"_id":"z","_rev":4}{"_id":"a","_rev":4}{"_id":"b","_rev":0}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if changes, err := h.changes(12); len(changes) != 1 || h.Seed(1, records) == nil {
		t.Errorf("changes: %v, %v; or a second seed worked", changes, err)
	}
}

func TestMissingRecordIsDamage(t *testing.T) {
	h := start(t, Options{LogSize: 1})
	for n := range 6 {
		if h.write(set("a", fmt.Sprintf(`{"n":%d}`, n))); n == 2 {
			h.must(h.maintain(context.Background()))
		}
	}
	keys := slices.Sorted(maps.Keys(h.disk.values))
	for _, key := range []string{keys[0], headKey, keys[len(keys)-2]} {
		damaged := &memory{values: maps.Clone(h.disk.values)}
		delete(damaged.values, key)
		if _, err := Open(damaged, Options{}); !errors.Is(err, store.ErrDamaged) {
			t.Errorf("without %q: got %v", key, err)
		}
	}
}
