package migrate_test

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"mqttdb/db"
	"mqttdb/migrate"
	"mqttdb/store"
)

// site is a data directory, and what its last start made of it.
type site struct {
	t       testing.TB
	dir     string
	options db.Options
	wrap    func(store.Store) store.Store
	db      *db.DB
	log     strings.Builder
	stop    func()
}

// newSite takes files by their ending.
func newSite(t testing.TB, files map[string]string) *site {
	s := &site{t: t, dir: t.TempDir(), stop: func() {}, wrap: func(s store.Store) store.Store { return s }}
	t.Cleanup(func() { s.stop() })
	s.write(files)
	return s
}

func (s *site) write(files map[string]string) {
	for ending, text := range files {
		must(s.t, os.WriteFile(filepath.Join(s.dir, "$db."+ending), []byte(text), 0o600))
	}
}

func (s *site) start() error {
	s.stop()
	s.log.Reset()
	disk, err := store.Open(store.Dir(s.dir, "$db"), store.Options{})
	must(s.t, err)
	s.db, err = db.Open(s.wrap(disk), s.options)
	must(s.t, err)
	s.stop = func() { must(s.t, errors.Join(s.db.Close(), disk.Close())) }
	return migrate.Import(s.db, s.dir, "$db", slog.New(slog.NewTextHandler(&s.log, nil)))
}

func (s *site) values(table string) (values []string) {
	for r := range s.db.Snapshot().Table(table).All() {
		values = append(values, r.Value)
	}
	return values
}

func (s *site) do(op db.Op) { must(s.t, s.db.Do(s.t.Context(), db.Request{Ops: []db.Op{op}}).Err) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in: %s", part, text)
		}
	}
}

func readFiles(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	for _, ending := range []string{"docs", "queries", "views"} {
		text, err := os.ReadFile(filepath.Join(dir, "$db."+ending))
		must(t, err)
		files[ending] = string(text)
	}
	return files
}

func sample(t *testing.T) map[string]string { return readFiles(t, "../testdata/sample-data") }

func manyDocuments(count int) map[string]string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, `,
    "dev/%d": {
      "name": "Device %[1]d",
      "state": {"on": true, "watts": 12.5},
      "tags": ["indoor", "mains"],
      "_id": "dev/%[1]d",
      "_rev": 3
    }`, i)
	}
	return map[string]string{"docs": `{"rev":7,"db":{` + text.String()[1:] + "}}"}
}

func TestSampleHoweverItWasSaved(t *testing.T) {
	var clean []string
	for _, save := range []func(string) string{
		func(text string) string { return text },
		func(text string) string { return "\ufeff" + strings.ReplaceAll(text+"\n\n", "\n", "\r\n") },
		func(text string) string {
			wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			return wide
		},
	} {
		files := sample(t)
		for ending, text := range files {
			files[ending] = save(text)
		}
		s := newSite(t, files)
		must(t, s.start())
		mentions(t, s.log.String(), "documents=8 views=3 rev=12 skipped=0")
		got := append(s.values(db.Docs), s.values(db.Queries)...)
		if clean == nil {
			clean = got
		}
		if !slices.Equal(got, clean) || got[1] != `{"type":"room","name":"Küche","floor":0,"_id":"room/kitchen","_rev":0}` {
			t.Errorf("got %q", got)
		}
		if !maps.Equal(readFiles(t, s.dir), files) {
			t.Error("the files have changed")
		}
	}
}

func TestOrderDigitsAndRevisionsSurviveARestart(t *testing.T) {
	s := newSite(t, map[string]string{"docs": `{"db":{
		"z": {"serial": 18446744073709551617, "b": 1, "a": 2, "_id": "z", "_rev": 9007199254740993},
		"10": {"_id": "10", "_rev": 1}, "a": {"_rev": 4, "_id": "a", "n": {"_rev": 8}}, "9": {"_id": "9", "_rev": 0}
	}, "rev": 9007199254740995}`})
	must(t, s.start())
	must(t, s.start())
	s.do(db.Op{Kind: db.Set, ID: "later", Payload: []byte("{}")})
	want := []string{
		`{"_id":"9","_rev":0}`,
		`{"_id":"10","_rev":1}`,
		`{"serial":18446744073709551617,"b":1,"a":2,"_id":"z","_rev":9007199254740993}`,
		`{"n":{"_rev":8},"_id":"a","_rev":4}`,
		`{"_id":"later","_rev":0}`,
	}
	if got, rev := s.values(db.Docs), s.db.Snapshot().Rev(); !slices.Equal(got, want) || rev != 9007199254740996 {
		t.Errorf("rev %d, documents %q", rev, got)
	}
}

func TestDamagedEntriesAreRepairedOrNamed(t *testing.T) {
	s := newSite(t, map[string]string{
		"docs": `{"rev":3,"db":{"list":[1],"nothing":null,"a/+":{},"bare":{"n":1},"hidden":{"_id":"hidden","_rev":-1},
			"moved":{"_id":"other","_rev":2},"deep":` + strings.Repeat(`{"a":`, 300) + "1" + strings.Repeat("}", 300) + `}}`,
		"docs.new": "{",
		"queries":  `{"queries":{"nomap":{"reduce":"return 1"},"null":null,"a/#":{"map":""},"unparsed":{"map":"emit("},"fine":{"map":"emit(1)"}}}`,
		"views":    `{"views":{"nomap":{"_rev":-1,"error":"x"},"orphan":{"_rev":0,"result":[]},"fine":[]}}`,
	})
	must(t, s.start())
	want := []string{`{"n":1,"_id":"bare","_rev":0}`, `{"_id":"hidden","_rev":0}`, `{"_id":"moved","_rev":2}`}
	if got := s.values(db.Docs); !slices.Equal(got, want) {
		t.Errorf("documents %q", got)
	}
	if got := s.values(db.Queries); len(got) != 2 {
		t.Errorf("queries %q", got)
	}
	mentions(t, s.log.String(), "document=list", "document=nothing", "document=a/+", "document=deep", "document=bare",
		"document=hidden", "query=nomap", "query=null", "query=a/#", "view=orphan", "view=fine", "docs.new")
}

func TestUnreadableFilesStopTheStart(t *testing.T) {
	docs := sample(t)["docs"]
	for _, c := range []struct {
		files map[string]string
		says  []string
	}{
		{map[string]string{"docs": "", "docs.bak": docs}, []string{"$db.docs is unreadable", "empty", "$db.docs.bak over it"}},
		{map[string]string{"docs": docs[:len(docs)/2]}, []string{"cut short"}},
		{map[string]string{"docs": docs[:len(docs)-1]}, []string{"cut short"}},
		{map[string]string{"docs": docs + "}"}, []string{"more text"}},
		{map[string]string{"docs": strings.Replace(docs, `"Bedroom",`, `"Bedroom"`, 1)}, []string{`in "room/bedroom"`}},
		{map[string]string{"docs": strings.Replace(docs, "ü", "\xfc", 1)}, []string{"UTF-8"}},
		{map[string]string{"docs": `{"rev":-1,"db":{}}`}, []string{`in "rev"`}},
		{map[string]string{"docs": `{"rev":1,"db":[]}`}, []string{"expected an object"}},
		{map[string]string{"docs": `{"queries":{}}`}, []string{`no "db"`}},
		{map[string]string{"docs.bak": docs}, []string{"$db.docs is missing", "$db.docs.bak"}},
		{map[string]string{"docs.new": docs, "docs.bak": docs}, []string{"$db.docs.new"}},
		{map[string]string{"docs": docs, "queries.bak": "{}"}, []string{"$db.queries is missing"}},
		{map[string]string{"docs": docs, "views": "\x00\x00"}, []string{"$db.views is unreadable"}},
	} {
		s := newSite(t, c.files)
		mentions(t, fmt.Sprint(s.start()), c.says...)
		s.write(sample(t))
		must(t, s.start())
		mentions(t, s.log.String(), "documents=8")
	}
}

func TestALargeDocumentWaitsForAHigherLimit(t *testing.T) {
	s := newSite(t, map[string]string{"docs": `{"db":{"big":{"s":"` + strings.Repeat("x", 2000) + `"}}}`})
	s.options.MaxDocument = 1024
	mentions(t, fmt.Sprint(s.start()), `"big"`, "--max-document")
	s.options.MaxDocument = 2048
	must(t, s.start())
	mentions(t, s.log.String(), "documents=1")
}

func TestNeverImportsTwice(t *testing.T) {
	s := newSite(t, map[string]string{"docs": `{"rev":0,"db":{"a":{"_rev":0}}}`})
	must(t, s.start())
	s.do(db.Op{Kind: db.Delete, ID: "a"})
	must(t, s.start())
	if got := s.values(db.Docs); got != nil || s.log.Len() > 0 {
		t.Errorf("documents %q, log %s", got, &s.log)
	}
}

func TestFilesThatComeLate(t *testing.T) {
	s := newSite(t, nil)
	must(t, s.start())
	s.do(db.Op{Kind: db.Set, ID: "own", Payload: []byte("{}")})
	s.write(sample(t))
	must(t, s.start())
	mentions(t, s.log.String(), "not imported")
	if got := s.values(db.Docs); len(got) != 1 {
		t.Errorf("documents %q", got)
	}
}

// dying is a store that takes only so many writes, which is what a kill leaves on disk.
type dying struct {
	store.Store
	writes int
}

func (d *dying) Put(key string, value []byte) error {
	if d.writes--; d.writes < 0 {
		return errors.New("killed")
	}
	return d.Store.Put(key, value)
}

func TestAKillAtAnyWriteLeavesNothing(t *testing.T) {
	const count = 10_000 // more than one write holds
	s := newSite(t, manyDocuments(count))
	writes := 0
	s.wrap = func(disk store.Store) store.Store { return &dying{disk, writes} }
	for ; s.start() != nil; writes++ {
		if writes > 10 {
			t.Fatal("the import never succeeds")
		}
	}
	mentions(t, s.log.String(), "imported mqttDB's files")
	must(t, s.start())
	if got := s.db.Snapshot().Docs().Len(); got != count || writes < 3 {
		t.Errorf("%d documents in %d writes", got, writes)
	}
}

// The time for each document should be about the same at both sizes.
func BenchmarkImport(b *testing.B) {
	for _, count := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			s := newSite(b, manyDocuments(count))
			for b.Loop() {
				must(b, s.start())
				s.stop()
				s.stop = func() {}
				must(b, os.RemoveAll(store.Dir(s.dir, "$db")))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/doc")
		})
	}
}
