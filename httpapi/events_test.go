package httpapi

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"mqttdb/access"
	"mqttdb/db"
	"mqttdb/internal/testbed"
	_ "mqttdb/internal/testbed/seeded"
)

func TestEvents(t *testing.T) {
	s := serve(t)
	s.put("a/old", "{}")
	early := s.listen("/api/events?filter=a/%23")
	if early.block(); early.lastID != "1" { // or a client that is cut off now would skip changes
		t.Fatalf("a new stream starts with the id %q", early.lastID)
	}
	s.put("b", "{}", "a/x", `{"text":"two\nlines"}`)
	s.want("DELETE /api/docs/a/x", 204, "")
	early.expect("[rev,id,doc.text]", `[3,"a/x","two\nlines"]`)
	early.expect("[rev,id,doc]", `[4,"a/x",null]`)

	s.listen("/api/events?since=0").expect("id", `"a/old"`)
	s.listen("/api/events?since=0", "Last-Event-ID: 2").expect("rev", "3")
	s.Drain()
	early.ends()
}

func TestEventsNeverSkip(t *testing.T) {
	const writes = 3000
	s := serve(t)
	var readers sync.WaitGroup
	for seed := range uint64(4) {
		readers.Go(func() {
			random, lastID := rand.New(rand.NewPCG(seed, 0)), "0"
			for rev := 1; rev <= writes; {
				l := s.listen("/api/events", "Last-Event-ID: "+lastID)
				for stop := min(writes, rev+random.IntN(writes/2)); rev <= stop; rev++ {
					l.expect("rev", strconv.Itoa(rev))
				}
				lastID = l.lastID
				l.close()
			}
		})
	}
	for round := range writes / 100 { // several times what the tail holds
		s.fill("d%d", 100, fmt.Sprintf(`{"round":%d,"pad":"%s"}`, round, strings.Repeat("x", 1000)))
	}
	readers.Wait()
	testbed.Eventually(t, func() error { return differs(s.streams.Load(), 0) })
}

func TestAStalledStreamHoldsUpNobody(t *testing.T) {
	const writes = 40 // of half a megabyte, which is more than the sockets hold
	s := serve(t)
	stalled, quick := s.listen("/api/events"), s.listen("/api/events")
	for i := range writes {
		s.put("big", fmt.Sprintf(`{"n":%d,"pad":"%s"}`, i, strings.Repeat("x", testMaxDocument/2)))
		quick.expect("rev", strconv.Itoa(i+1))
	}
	for i := range writes {
		stalled.expect("rev", strconv.Itoa(i+1))
	}
}

func TestStreamsFollowTheUsersFile(t *testing.T) {
	s := serve(t, withUsers)
	s.put("door", "{}", "lamp/a", "{}")
	events, ids := s.listen("/api/events?since=0", s.as("lamp")), s.listen("/api/ids", s.as("lamp"))
	events.expect("id", `"lamp/a"`)
	ids.expect("added", `["lamp/a"]`)

	lamp, _ := s.usersFile.Entry("lamp")
	lamp.Read = access.Filters{"door"}
	s.check(s.usersFile.Put("lamp", lamp))
	s.reloadUsers()
	s.put("lamp/b", "{}", "door", `{"open":true}`)
	events.expect("id", `"door"`)
	ids.expect("error", `"gone"`)
	ids.ends()

	s.usersFile.Remove("lamp")
	s.reloadUsers()
	events.expect("error", `"forbidden"`)
	events.ends()
}

func TestIDsFollowTheDocuments(t *testing.T) {
	s := serve(t)
	s.fill(strings.Repeat("long", 100)+"%d", 2*maxChanged, "{}") // more than one event holds
	l, known := s.listen("/api/ids"), map[string]bool{}
	catchUp := func() (more bool) {
		for state := s.opts.DB.Snapshot(); ; {
			event := l.next()
			for name, present := range map[string]bool{"added": false, "removed": true, "changed": true} {
				for _, id := range event.Get(name).Array() {
					if known[id.Str] != present {
						t.Fatalf("%s is %s, which does not fit what came before", id.Str, name)
					}
					known[id.Str] = name != "removed"
				}
			}
			if more = more || event.Get("more").Bool(); event.Get("rev").Uint() >= state.Rev() {
				maps.DeleteFunc(known, func(_ string, present bool) bool { return !present })
				missing := slices.ContainsFunc(slices.Collect(state.Docs().All()), func(r *db.Record) bool { return !known[r.ID] })
				if missing || len(known) != state.Docs().Len() {
					t.Fatalf("the stream gave %d ids, and there are %d", len(known), state.Docs().Len())
				}
				return more
			}
		}
	}
	catchUp()

	edits := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) db.Op {
		return db.Op{
			Kind: rapid.SampledFrom([]db.Kind{db.Set, db.Delete}).Draw(t, "kind"), ID: rapid.StringMatching("[abc12]").Draw(t, "id"),
			Payload: fmt.Appendf(nil, `{"n":%d}`, rapid.Int().Draw(t, "n")),
		}
	}), 10, 20)
	for seed := range 6 {
		s.check(s.opts.DB.Do(t.Context(), db.Request{Ops: edits.Example(seed)}).Err)
		catchUp()
	}
	var all db.Request
	for id := range known {
		all.Ops = append(all.Ops, db.Op{Kind: db.Set, ID: id, Payload: []byte(`{"all":true}`)})
	}
	if s.check(s.opts.DB.Do(t.Context(), all).Err); !catchUp() {
		t.Error("changes were left out without a word")
	}
}
