package transfer

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mqttdb/db"
	"mqttdb/internal/csvrow"
	"mqttdb/internal/jsondoc"
	"mqttdb/internal/scratch"
)

var awkward = []string{
	"", " ", " x ", "12", "007", "-5", "1e5", "1,5", "1.234", "true", "TRUE", "WAHR", "null", "Total", "(3)", "=1+1", "'=x", "'", "-x",
	`="7"`, "a.b", `a\`, `"`, "a\r\nb", "\r", "\t", ";", "_extra", "sep=;", "[x]", "[1, 2]", `{"a":1}`, "\u009b\u202e", "é", "12345678901234567890",
}

// value draws what CSV can say, which is all but null, and text that spells an array or {}.
func value(t *rapid.T, depth int) any {
	switch kind := rapid.IntRange(0, 5).Draw(t, "kind"); {
	case kind == 0:
		return json.RawMessage(rapid.SampledFrom([]string{"true", "false", "0", "-1.50", "1.234", "1E+3", "12345678901234567890"}).Draw(t, "scalar"))
	case kind == 1 && depth < 3:
		return object(t, depth+1)
	case kind == 2 && depth < 3:
		return []any{value(t, depth+1), nil}
	}
	return rapid.SampledFrom(awkward).Draw(t, "text")
}

func object(t *rapid.T, depth int) map[string]any {
	members := map[string]any{}
	for _, key := range rapid.SliceOfN(rapid.SampledFrom(awkward), 0, 4).Draw(t, "keys") {
		members[key] = value(t, depth)
	}
	return members
}

// roundTrip exports the records and requires that reading the file gives them back.
func roundTrip(t rapid.TB, format Format, records []*db.Record) {
	e := &Export{opts: Options{Format: format}, header: csvrow.NewHeader(nil)}
	var lines []byte
	var file strings.Builder
	var err error
	for _, r := range records {
		lines = e.add(lines, r.Value)
	}
	if e.lines, err = scratch.Fill(func(w io.Writer) error { _, err := w.Write(lines); return err }); err != nil {
		t.Fatal(err)
	}
	defer e.Close()
	if err := e.Write(context.Background(), &file); err != nil {
		t.Fatal(err)
	}
	err = read(strings.NewReader(file.String()), e.opts, 1<<20, func(d document) error {
		if r := records[0]; d.id != r.ID || !jsondoc.Equal(string(d.body), r.Body()) {
			return fmt.Errorf("%q %.500s came back as %q %.500s", r.ID, r.Body(), d.id, d.body)
		}
		records = records[1:]
		return nil
	})
	if err != nil || len(records) > 0 {
		t.Fatalf("%s: %d documents are missing (%v) from\n%.1000s", format, len(records), err, &file)
	}
}

func record(t rapid.TB, id string, object any) *db.Record {
	text, _ := json.Marshal(object)
	r, err := db.Document(id, 3, text)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestImportReadsWhatExportWrites(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
	ids := rapid.SampledFrom([]string{"a/b", "007", "-x", " a ", "Total", "=1", `"`, "a,b", "1.0", "_id"})
	rapid.Check(t, func(t *rapid.T) {
		var records []*db.Record
		for range rapid.IntRange(0, 4).Draw(t, "count") {
			records = append(records, record(t, ids.Draw(t, "id"), object(t, 0)))
		}
		for _, format := range []Format{Lines, Array, CSV} {
			roundTrip(t, format, records)
		}
	})
}

func TestDocumentsWiderThanAHeader(t *testing.T) {
	wide := func(n int) map[string]any {
		members := map[string]any{}
		for i := range n {
			members[fmt.Sprint("k.", i)] = i
		}
		return map[string]any{"in": members}
	}
	roundTrip(t, CSV, []*db.Record{record(t, "huge", wide(11_000)), record(t, "wide", wide(1500))})
}
