package spool

import (
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "mqttdb/internal/testbed/seeded"
)

// tally remembers one byte for each entry.
type tally struct{ seen []byte }

func (m *tally) Restore(note []byte) error { m.seen = slices.Clone(note); return nil }
func (m *tally) Remember(e *Entry)         { m.seen = append(m.seen, byte(e.Seq)) }

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAgainstAList(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		dir, memory := t.TempDir(), &tally{}
		s, err := Open(dir, 0, memory)
		must(rt, err)
		defer func() { must(rt, s.Close()) }()
		var all []Entry
		var read, released uint64
		rt.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				entries := rapid.SliceOfN(rapid.Make[Entry](), 1, 4).Draw(t, "entries")
				must(t, s.Append(entries))
				for _, e := range entries {
					all = append(all, e)
					memory.Remember(&e)
				}
			},
			"rotate": func(t *rapid.T) {
				if s.Filled() > 0 {
					must(t, s.Rotate(memory.seen))
				}
			},
			"read": func(t *rapid.T) {
				entries, next, err := s.Read(rapid.IntRange(1, 5).Draw(t, "count"), rapid.IntRange(1, 100).Draw(t, "size"))
				if must(t, err); !slices.Equal(entries, all[read:next]) {
					t.Fatalf("read %v, want %v", entries, all[read:next])
				}
				read = next
			},
			"release": func(t *rapid.T) {
				released = rapid.Uint64Range(released, read).Draw(t, "index")
				must(t, s.Release(released))
			},
			"crash in an append": func(t *rapid.T) {
				frame := appendFrame(nil, (&Entry{Payload: "lost"}).appendTo)
				torn := frame[:rapid.IntRange(0, len(frame)-1).Draw(t, "written")]
				_, err := s.file.WriteAt(append(torn, make([]byte, rapid.IntRange(0, 40).Draw(t, "zeros"))...), s.last().size)
				must(t, err)
				must(t, s.Close())
				restored := &tally{}
				s, err = Open(dir, released, restored)
				if must(t, err); !slices.Equal(restored.seen, memory.seen) || s.End() != uint64(len(all)) {
					t.Fatalf("restored %v with %d entries, want %v", restored.seen, s.End(), memory.seen)
				}
				read = released
			},
		})
		for range len(s.segments) {
			_, read, err = s.Read(len(all)+1, 1<<30)
			must(rt, err)
		}
		must(rt, s.Release(read))
		if files, _ := os.ReadDir(dir); read != uint64(len(all)) || len(files) != 1 || s.Exceeds(1) {
			rt.Fatalf("read %d of %d, and %v is left", read, len(all), files)
		}
	})
}

func TestDamageIsNamedAndCanBeMovedAway(t *testing.T) {
	for _, rotated := range []bool{false, true} {
		dir := t.TempDir()
		s, err := Open(dir, 0, nil)
		must(t, err)
		must(t, s.Append([]Entry{{Payload: "one"}, {Payload: "two"}}))
		if rotated {
			must(t, s.Rotate(nil))
		}
		must(t, s.Close())
		path := s.path(0)
		text, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, []byte(strings.Replace(string(text), "one", "eno", 1)), 0o600))
		if s, err = Open(dir, 0, nil); err == nil {
			_, _, err = s.Read(10, 100)
			must(t, s.Close())
		}
		if err == nil || !strings.Contains(err.Error(), path) {
			t.Fatalf("got %v", err)
		}

		must(t, os.Remove(path))
		s, err = Open(dir, 0, nil)
		must(t, err)
		must(t, s.Append([]Entry{{Payload: "three"}}))
		entries, next, err := s.Read(10, 100)
		if must(t, err); len(entries) != 1 || next != s.End() {
			t.Errorf("read %v up to %d", entries, next)
		}
		must(t, s.Close())
	}
}
