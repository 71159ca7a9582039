package ops

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"mqttdb/db"
)

// readAll follows next from page to page, and returns the values at path and the number of pages.
func (s *server) readAll(request, cursor, path string, between func()) (items []string, pages int) {
	for next := ""; ; pages++ {
		reply := s.ok(`{` + request + next + `}`)
		found := reply.Get(path).Array()
		for _, item := range found {
			items = append(items, item.String())
		}
		if !reply.Get("next").Exists() || len(found) == 0 {
			return items, pages + 1
		}
		next = fmt.Sprintf(`,%q:%s`, cursor, reply.Get("next").Raw)
		between()
	}
}

func TestPagesEndByCountAndByBytes(t *testing.T) {
	s := start(t, db.Options{})
	s.ok(batchOf(5, `{"op":"set","id":"small/$","doc":{}}`))
	s.ok(batchOf(5, `{"op":"set","id":"large/$","doc":{"a":"`+strings.Repeat("x", pageBytes/2)+`"}}`))
	s.ok(batchOf(5, `{"op":"extend","id":"large/00000","doc":{"n":"$"}}`))
	for _, c := range []struct {
		request, cursor, path, want string
		pages                       int
	}{
		{`"op":"list","filter":"small/+","limit":2`, "after", "docs.#._rev", "0 0 0 0 0", 3},
		{`"op":"list","filter":"+/00004","limit":2`, "after", "docs.#._id", "large/00004 small/00004", 1},
		{`"op":"list","filter":"large/#"`, "after", "docs.#._rev", "5 0 0 0 0", 3},
		{`"op":"changes","since":3,"filter":"+/00000"`, "since", "changes.#.rev", "6 11 12 13 14 15", 4},
		{`"op":"history","id":"large/00000"`, "from", "changes.#.rev", "15 14 13 12 11 6", 3},
		{`"op":"history","id":"none"`, "from", "changes.#.rev", "", 1},
	} {
		items, pages := s.readAll(c.request, c.cursor, c.path, func() {})
		if got := strings.Join(items, " "); got != c.want || pages != c.pages {
			t.Errorf("%s: %q in %d pages, want %q in %d", c.request, got, pages, c.want, c.pages)
		}
	}
}

func TestBackupIsOneState(t *testing.T) {
	s := start(t, db.Options{})
	s.ok(batchOf(5, `{"op":"set","id":"d$","doc":{"a":"`+strings.Repeat("x", pageBytes/2)+`"}}`))
	s.ok(`{"op":"set","id":"7","doc":{},"ttl":500}`)
	s.ok(`{"op":"schema","id":"s","filter":"x","schema":true}`)
	items, pages := s.readAll(`"op":"backup"`, "after", "records.#.[doc._id,written,table,id]", func() {
		s.ok(`{"op":"delete","id":"d00004"}`)
	})
	want := []string{`["7",6]`, `["d00000",1]`, `["d00001",2]`, `["d00002",3]`, `["d00003",4]`, `["d00004",5]`, `["schemas","s"]`}
	if !slices.Equal(items, want) || pages != 3 {
		t.Errorf("got %q in %d pages", items, pages)
	}
	for range maxBackups {
		s.ok(`{"op":"backup"}`)
	}
	s.fails(`{"op":"backup"}`, "unavailable", "under way")
}

func TestLimitCutsResults(t *testing.T) {
	s := start(t, db.Options{})
	s.ok(`{"op":"set","id":"a","doc":{}}`)
	const three = `"map":"emit(1); emit([2]); emit(3)"`
	s.want(`{"op":"query",`+three+`,"limit":2}`, "[result,length]", `[[1,[2]],3]`)
	s.want(`{"op":"query",`+three+`,"reduce":"return 'text'","limit":2}`, "result", `"text"`)
	s.want(`{"op":"define","id":"v","query":{`+three+`},"limit":1}`, "view.[result,length]", `[[1],3]`)
	s.want(`{"op":"view","id":"v","limit":9}`, "view.result", `[1,[2],3]`)
}
