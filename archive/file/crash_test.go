package file

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"mqttdb/archive/outdir"
	"mqttdb/archive/sink"
	"mqttdb/internal/bytesize"
	_ "mqttdb/internal/testbed/seeded"
)

func TestJSONArrayParsesAfterEveryStep(t *testing.T) {
	a := start(t, format(JSON))
	a.publish(`{"a":1}`)
	a.expect(files{"a.json": "[\n" + one + "\n]\n"})
	a.writeUnsaved(messages(`{"a":2}`)...)
	a.expect(files{"a.json": "[\n" + one + ",\n" + two + "\n]\n"})
	a.restart()
	a.expect(files{"a.json": "[\n" + one + "\n]\n"})
	a.publish(`{"a":2}`, `{"a":3}`)
	a.expect(files{"a.json": "[\n" + one + ",\n" + two + ",\n" + `{"a":3,"_topic":"t"}` + "\n]\n"})
}

func TestNothingIsUndoneThatMayNotComeAgain(t *testing.T) {
	for name, meanwhile := range map[string]func(*archiver){
		"the cursor is deleted": func(a *archiver) { a.checkpoint = nil },
		"the file is edited":    func(a *archiver) { a.put("a.jsonl", one+"\n"+two+"\n") },
		"dir is changed": func(a *archiver) {
			a.config.Dir = sink.Path(t.TempDir())
			a.put("a.jsonl", two+"\n")
		},
	} {
		t.Log(name)
		a := start(t, format(JSONL))
		a.writeUnsaved(messages(`{"a":1}`)...)
		meanwhile(a)
		want := a.files()
		a.restart()
		a.restart()
		a.expect(want)
	}
}

// numbered returns the nth record of a stream that has several ids and shapes.
func numbered(n, ids int) sink.Record {
	return sink.Record{ID: fmt.Sprint("d", n*7%ids), Topic: "t", Time: noon, Payload: fmt.Sprintf(`{"n":%d,"k%d":"a\n"}`, n, n/9%4)}
}

func stream(from, to, ids int) []sink.Record {
	var records []sink.Record
	for n := from; n < to; n++ {
		records = append(records, numbered(n, ids))
	}
	return records
}

// uninterrupted returns the files that one batch of the records gives.
func uninterrupted(t failer, home string, change func(*Config), records []sink.Record) files {
	a := newArchiver(t, home, change)
	a.restart()
	a.write(records...)
	must(t, a.sink.Close())
	return a.files()
}

// crash writes a batch, and then puts its files into a state that a kill could have left.
func crash(t *rapid.T, a *archiver, batch []sink.Record) {
	before := a.files()
	a.writeUnsaved(batch...)
	after := a.files()
	tornJournal := rapid.IntRange(0, 4).Draw(t, "stage") == 4
	for _, name := range slices.Sorted(maps.Keys(after)) {
		old, existed := before[name]
		written := rapid.IntRange(len(old), len(after[name])).Draw(t, name)
		switch state := rapid.SampledFrom([]string{"written", "torn", "untouched"}).Draw(t, name); {
		case old == after[name] || state == "written" && !tornJournal:
			continue
		case state == "torn" && !tornJournal && a.config.Format != JSON:
			a.put(name, after[name][:written])
			continue
		case state == "torn" && !tornJournal:
			a.put(outdir.Temporary(name), after[name][:written])
		}
		if a.put(name, old); !existed {
			must(t, os.Remove(a.path(name)))
		}
	}
	if tornJournal {
		must(t, os.Truncate(filepath.Join(a.home, "state", "journal"), int64(rapid.IntRange(0, 60).Draw(t, "journal"))))
	}
	a.restart()
	a.expect(before)
}

func TestCrashesChangeNothing(outer *testing.T) {
	rapid.Check(outer, func(t *rapid.T) {
		config := DefaultConfig()
		config.Format = rapid.SampledFrom([]string{JSONL, JSON, CSV}).Draw(t, "format")
		config.Pattern = rapid.SampledFrom([]string{"{table}.{ext}", "{id}", "{id}/%Y/x.{ext}"}).Draw(t, "pattern")
		config.NewColumns = rapid.SampledFrom([]string{"rotate", "extra"}).Draw(t, "newColumns")
		config.MaxRecords = rapid.SampledFrom([]int{0, 2, 5}).Draw(t, "maxRecords")
		config.MaxBytes = new(rapid.SampledFrom([]bytesize.Size{1 << 20, 300}).Draw(t, "maxBytes"))
		change := func(c *Config) { config.Dir = c.Dir; *c = config }

		a, saved := newArchiver(t, outer.TempDir(), change), 0
		a.restart()
		for range rapid.IntRange(1, 6).Draw(t, "batches") {
			batch := stream(saved, saved+rapid.IntRange(1, 10).Draw(t, "size"), 3)
			if rapid.Bool().Draw(t, "crash") {
				crash(t, a, batch)
				continue
			}
			a.write(batch...)
			if saved += len(batch); rapid.Bool().Draw(t, "restart") {
				a.restart()
			}
		}
		must(t, a.sink.Close())
		a.expect(uninterrupted(t, outer.TempDir(), change, stream(0, saved, 3)))
	})
}
