package spool

import (
	"os"
	"strings"
	"testing"
)

// A segment that ends in any bytes is refused by name, or keeps its entries and takes more.
func FuzzSegment(f *testing.F) {
	first, last := Entry{Topic: "a", Payload: "1", QoS: 1}, Entry{Topic: "z", Seq: 9}
	f.Add(first.appendTo(nil), []byte{})
	f.Add([]byte("short"), appendFrame(nil, last.appendTo))
	f.Add(last.appendTo(nil), make([]byte, 20))
	f.Fuzz(func(t *testing.T, body, tail []byte) {
		dir := t.TempDir()
		segment := appendFrame(appendFrame(nil, func(note []byte) []byte { return note }), first.appendTo)
		segment = appendFrame(segment, func(dst []byte) []byte { return append(dst, body...) })
		must(t, os.WriteFile((&Spool{dir: dir}).path(0), append(segment, tail...), 0o600))
		s, err := Open(dir, 0, nil)
		if err != nil && strings.Contains(err.Error(), dir) {
			return
		}
		must(t, err)
		defer func() { must(t, s.Close()) }()
		must(t, s.Append([]Entry{last}))
		entries, next, err := s.Read(1<<20, 1<<30)
		if must(t, err); next != s.End() || entries[0] != first || entries[len(entries)-1] != last {
			t.Errorf("read %v up to %d of %d", entries, next, s.End())
		}
	})
}
