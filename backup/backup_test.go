package backup

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"mqttdb/client"
	"mqttdb/db"
	"mqttdb/internal/mqttconn"
	"mqttdb/internal/testbed"
	"mqttdb/ops"
	"mqttdb/store"
	"mqttdb/views"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openStore(t *testing.T, dir string) *store.Badger {
	s := must(store.Open(dir, store.Options{}))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// fill gives a server some of everything, and count further documents.
func fill(t *testing.T, s *testbed.Server, count int) *client.Client {
	c := must(client.Dial(t.Context(), client.Options{Broker: mqttconn.Options{URL: s.Addr}, Name: s.Name}))
	t.Cleanup(c.Close)
	set := func(id, doc string) client.Request { return client.Op("set").Text("id", id).JSON("doc", doc) }
	writes := []client.Request{
		set("z", `{}`), set("a", `{"n":1}`), set("10", `{"in":{"_id":"x"}}`), set("2", `{"big":12345678901234567890}`),
		set(`"_id":"`, `{"t":"\u2028\n"}`), set("a", `{"n":2}`), client.Op("delete").Text("id", "z"), set("z", `{}`).JSON("ttl", "3600"),
	}
	for i := range count {
		writes = append(writes, set(fmt.Sprint("many/", count-i), `{"pad":"`+strings.Repeat("x", 1000)+`"}`))
	}
	must(c.Do(t.Context(), client.Batch(writes...)))
	must(c.Do(t.Context(), client.Op("define").Text("id", "v").JSON("query", `{"map":"emit(this.n)","filter":"a"}`)))
	must(c.Do(t.Context(), client.Op("schema").Text("id", "s").Text("filter", "a").JSON("schema", `{"required":["n"]}`)))
	return c
}

func contents(s store.Store) (lines []string) {
	d := must(db.Open(frozen{s}, db.Options{}))
	defer func() { _ = d.Close() }()
	for r := range d.Snapshot().Docs().All() {
		lines = append(lines, fmt.Sprint(r.ID, r.Value, r.Rev, r.Written, r.Expires))
	}
	for _, table := range []string{db.Queries, views.Table, ops.SchemasTable} {
		for r := range d.Snapshot().Table(table).All() {
			lines = append(lines, fmt.Sprint(table, r.ID, r.Value))
		}
	}
	return append(lines, fmt.Sprint(d.Snapshot().Rev()))
}

func TestARestoredBackupEqualsItsSource(t *testing.T) {
	t.Parallel()
	s := testbed.StartServer(t, nil)
	c := fill(t, s, 3000)
	s.Restart() // which stores the exact _rev of the view
	var file bytes.Buffer
	pages := 0
	must(Write(t.Context(), c, s.Name, &file, func(int, int) { pages++ }))
	s.End(syscall.SIGTERM)

	saved, source, restored := must(Read(&file)), openStore(t, store.Dir(s.Dir, s.Name)), openStore(t, t.TempDir())
	if err := saved.Restore(restored); err != nil {
		t.Fatal(err)
	}
	if want := contents(source); pages < 3 || len(want) != 3009 || !slices.Equal(contents(restored), want) {
		t.Errorf("the %d lines of the source differ from the restored ones, after %d pages", len(want), pages)
	}
	for _, used := range []store.Store{source, restored} {
		if err := saved.Restore(used); !errors.Is(err, ErrNotNew) {
			t.Errorf("restoring over a database: %v", err)
		}
	}
	report := must(Check(source))
	report.StoredBytes = 0
	if want := (Report{Rev: 3008, Documents: 3005, Expiring: 1, Views: 1, Schemas: 1, Changes: 3008}); report != want {
		t.Errorf("got %+v, want %+v", report, want)
	}
}

func TestABackupIsOneState(t *testing.T) {
	t.Parallel()
	s := testbed.StartServer(t, testbed.StartMosquitto(t))
	c := fill(t, s, 4000)
	var file bytes.Buffer
	must(Write(t.Context(), c, s.Name, &file, func(done, _ int) {
		must(c.Do(t.Context(), client.Op("set").Text("id", "many/1").JSON("doc", fmt.Sprintf(`{"late":%d}`, done))))
	}))
	if late := strings.Contains(file.String(), "late"); late || must(Read(&file)).Documents != 4005 {
		t.Error("the backup shows writes that came after its start")
	}
}

func TestDamageAtAnyPlaceIsRefused(t *testing.T) {
	t.Parallel()
	s := testbed.StartServer(t, nil)
	var file bytes.Buffer
	must(Write(t.Context(), fill(t, s, 0), s.Name, &file, func(int, int) {}))
	sound := file.Bytes()
	must(Read(bytes.NewReader(sound)))
	for at := range sound {
		for name, damaged := range map[string][]byte{
			"cut":      sound[:at],
			"flipped":  slices.Concat(sound[:at], []byte{sound[at] ^ 1<<(at%8)}, sound[at+1:]),
			"missing":  slices.Concat(sound[:at], sound[at+1:]),
			"inserted": slices.Concat(sound[:at+1], []byte("\n"), sound[at+1:]),
		} {
			if _, err := Read(bytes.NewReader(damaged)); err == nil {
				t.Fatalf("a file that is %s at byte %d was taken", name, at)
			}
		}
	}
	newer := bytes.Replace(sound, []byte(`"version":1`), []byte(`"version":2`), 1)
	if _, err := Read(bytes.NewReader(newer)); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a newer version: %v", err)
	}
}

// seeded returns a store with one record, which no edit has checked.
func seeded(t *testing.T, r db.Record) store.Store {
	s := openStore(t, t.TempDir())
	if err := (&Backup{Rev: 1, records: []tableRecord{{db.Docs, &r}}}).Restore(s); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestCheckFindsFaults(t *testing.T) {
	t.Parallel()
	for _, value := range []string{`{"a":,"_id":"a","_rev":0}`, `{"_id":"b","_rev":0}`, `{"_id":"a","_rev":1}`} {
		if _, err := Check(seeded(t, db.Record{ID: "a", Value: value})); !errors.Is(err, store.ErrDamaged) {
			t.Errorf("%s: %v", value, err)
		}
	}

	s := openStore(t, t.TempDir())
	d := must(db.Open(s, db.Options{}))
	for _, id := range []string{"a", "b", "c"} {
		d.Do(t.Context(), db.Request{Ops: []db.Op{{Kind: db.Set, ID: id, Payload: []byte("{}")}}})
	}
	_ = d.Close()
	var keys []string
	_ = s.Keys("", "\xff", func(key string) bool { keys = append(keys, key); return true })
	if err := s.Delete(keys[len(keys)-2], keys[len(keys)-1]); err != nil {
		t.Fatal(err)
	}
	if _, err := Check(s); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("a gap in the log: %v", err)
	}
}

func TestCheckDeletesNothing(t *testing.T) {
	t.Parallel()
	s := openStore(t, t.TempDir())
	d := must(db.Open(s, db.Options{}))
	d.Do(t.Context(), db.Request{Ops: []db.Op{{Kind: db.Set, ID: "a", Payload: []byte("{}"), TTL: time.Second}}})
	_ = d.Close()
	before := contents(s)
	time.Sleep(time.Second)
	if must(Check(s)); !slices.Equal(contents(s), before) {
		t.Error("check has removed an expired document")
	}
}
