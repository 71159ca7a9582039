package db

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"mqttdb/internal/fault"
	_ "mqttdb/internal/testbed/seeded"
)

// model is a database of documents {"n":…}, written as plainly as can be.
type model struct {
	docs    map[string]modelDoc
	created []string
	log     []Change
}

type modelDoc struct {
	n       int
	rev     int64
	written uint64
}

func (m *model) text(id string) string {
	doc, found := m.docs[id]
	if !found {
		return ""
	}
	return fmt.Sprintf(`{"n":%d,"_id":%q,"_rev":%d}`, doc.n, id, doc.rev)
}

func (m *model) apply(op Op, n int) bool {
	old, found := m.docs[op.ID]
	if !found {
		old.rev = -1
	}
	rev := uint64(len(m.log) + 1)
	switch {
	case op.IfRev != nil && *op.IfRev != old.rev,
		op.IfUnchangedSince != nil && (!found || old.written > *op.IfUnchangedSince):
		return false
	case op.Kind == Delete && !found, op.Kind == Set && found && old.n == n:
		return true
	case op.Kind == Delete:
		delete(m.docs, op.ID)
		m.created = slices.DeleteFunc(m.created, func(id string) bool { return id == op.ID })
	default:
		m.docs[op.ID] = modelDoc{n, old.rev + 1, rev}
		if !found {
			m.created = append(m.created, op.ID)
		}
	}
	m.log = append(m.log, Change{Rev: rev, ID: op.ID, Doc: m.text(op.ID)})
	return true
}

var modelIDs = []string{"2", "10", "b", "a", "02", "4294967295"} // the first two are array indexes

func (m *model) submitBatch(t *rapid.T, h *harness, outcomes *[]bool) (ok bool) {
	trial := model{maps.Clone(m.docs), slices.Clone(m.created), slices.Clone(m.log)}
	var ops []Op
	ok = true
	for range rapid.IntRange(1, 3).Draw(t, "ops") {
		n := rapid.IntRange(-1, 2).Draw(t, "n")
		op := set(rapid.SampledFrom(modelIDs).Draw(t, "id"), fmt.Sprintf(`{"n":%d}`, n))
		if n < 0 {
			op = remove(op.ID)
		}
		switch rapid.IntRange(0, 7).Draw(t, "condition") {
		case 6:
			op.IfRev = new(rapid.Int64Range(-1, 1).Draw(t, "ifRev"))
		case 7:
			op.IfUnchangedSince = new(rapid.Uint64Range(0, uint64(len(m.log))).Draw(t, "since"))
		}
		ops, ok = append(ops, op), trial.apply(op, n) && ok
	}
	if ok {
		*m = trial
	}
	h.Submit(Request{ops}, func(r Result) { *outcomes = append(*outcomes, r.Err == nil) })
	return ok
}

func (m *model) check(t *rapid.T, h *harness) {
	s := h.Snapshot()
	var got, want []string
	for r := range s.Docs().All() {
		got = append(got, r.Value)
	}
	place := func(id string) int { return cmp.Or(slices.Index(modelIDs[:2], id)+1, 3) }
	for _, id := range slices.SortedStableFunc(slices.Values(m.created), func(a, b string) int { return place(a) - place(b) }) {
		want = append(want, m.text(id))
	}
	if !slices.Equal(got, want) || s.Rev() != uint64(len(m.log)) || s.Docs().Len() != len(want) {
		t.Fatalf("at rev %d: %q; want rev %d: %q", s.Rev(), got, len(m.log), want)
	}

	same := func(a, b Change) bool { return a.Rev == b.Rev && a.ID == b.ID && a.Doc == b.Doc }
	kept := m.log[h.LogStart():]
	changes, err := h.changes(h.LogStart())
	if err != nil || !slices.EqualFunc(changes, kept, same) {
		t.Fatalf("changes: %v, %v; want %v", changes, err, kept)
	}
	for i := 1; i < len(changes); i++ {
		if !changes[i].Time.After(changes[i-1].Time) {
			t.Fatalf("time stands still at %v", changes[i])
		}
	}
	if h.LogStart() > 0 {
		if _, err := h.changes(h.LogStart() - 1); fault.CodeOf(err) != fault.Gone {
			t.Fatalf("changes from before the log: %v", err)
		}
	}
	for _, id := range modelIDs {
		own := slices.DeleteFunc(slices.Clone(kept), func(c Change) bool { return c.ID != id })
		slices.Reverse(own)
		if history := h.history(id); !slices.EqualFunc(history, own, same) {
			t.Fatalf("history of %s: %v; want %v", id, history, own)
		}
		if len(own) > 0 && s.Deleted(Docs, id) != (own[0].Doc == "") {
			t.Fatalf("Deleted(%s) is wrong after %v", id, own[0])
		}
	}
}

// Random batches, restarts, checkpoints and trims, some cut short, leave what a plain model has.
func TestAgreesWithModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := start(t, Options{LogSize: rapid.Int64Range(1, 600).Draw(t, "logSize")})
		m := &model{docs: map[string]modelDoc{}}
		t.Repeat(map[string]func(*rapid.T){
			"group": func(t *rapid.T) {
				var got, want []bool
				func() {
					defer h.pause()()
					for range rapid.IntRange(1, 4).Draw(t, "batches") {
						want = append(want, m.submitBatch(t, h, &got))
					}
				}()
				if h.do(); !slices.Equal(got, want) {
					t.Fatalf("successes: %v, want %v", got, want)
				}
			},
			"restart":  func(*rapid.T) { h.reopen() },
			"maintain": func(*rapid.T) { h.must(h.maintain(context.Background())) },
			"kill during upkeep": func(t *rapid.T) {
				writes := rapid.IntRange(1, 7).Draw(t, "writes")
				h.disk.with(func() { h.disk.failAfter = writes })
				_ = h.maintain(context.Background())
				h.reopen()
			},
			"": func(t *rapid.T) { m.check(t, h) },
		})
	})
}
