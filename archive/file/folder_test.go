package file

import (
	"os"
	"path/filepath"
	"testing"

	"mqttdb/archive/sink"
)

func TestForeignFilesThatParseAreContinued(t *testing.T) {
	for _, c := range []struct{ format, before, after string }{
		{JSONL, "", one + "\n"},
		{JSONL, "\uFEFF{}\r\n\r\n", "\uFEFF{}\r\n\r\n" + one + "\r\n"},
		{JSONL, "{}", "{}\n" + one + "\n"},
		{JSON, "", "[\n" + one + "\n]\n"},
		{JSON, "[ ]", "[\n" + one + "\n]\n"},
		{JSON, "\uFEFF[\r\n  {}\r\n]\r\n", "\uFEFF[\r\n  {},\n" + one + "\n]\n"},
		{CSV, "\uFEFF_topic,b,a\r\nx,\"1\n2\",3\r\n", "\uFEFF_topic,b,a\r\nx,\"1\n2\",3\r\nt,,1\r\n"},
		{CSV, "a,_topic", "a,_topic\n1,t\n"},
	} {
		a, name := start(t, format(c.format)), "a."+c.format
		a.put(name, c.before)
		a.writeUnsaved(messages(`{"a":1}`)...)
		a.expect(files{name: c.after})
		a.restart()
		a.expect(files{name: c.before})
	}
}

func TestOtherFilesStayUntouched(t *testing.T) {
	fresh := map[string]string{JSONL: one + "\n", JSON: "[\n" + one + "\n]\n", CSV: "a,_topic\n1,t\n"}
	for _, c := range []struct{ format, text string }{
		{JSONL, "{}\n{\"a\":"},
		{JSONL, "[{}]\n"},
		{JSON, "[{},"},
		{JSON, "null"},
		{JSON, "[1]"},
		{CSV, "a;_topic\n"},
		{CSV, "a,_topic\n1\n"},
		{CSV, "a,_topic\n1,\"x"},
		{CSV, "\n"},
	} {
		a := start(t, format(c.format))
		a.put("a."+c.format, c.text)
		a.put("a.1."+c.format, "")
		a.publish(`{"a":1}`)
		a.expect(files{"a." + c.format: c.text, "a.1." + c.format: "", "a.2." + c.format: fresh[c.format]})
	}
}

func TestFilesMayBeMovedAndEditedMeanwhile(t *testing.T) {
	a := start(t, format(CSV))
	a.publish(`{"a":1}`)
	must(t, os.Rename(a.path("a.csv"), a.path("old.csv")))
	a.publish(`{"a":2}`)
	a.expect(files{"old.csv": "a,_topic\n1,t\n", "a.csv": "a,_topic\n2,t\n"})

	a.put("a.csv", "_topic,a\nt,2\nmine,0\n")
	a.restart()
	a.publish(`{"a":3}`)
	a.expect(files{"old.csv": "a,_topic\n1,t\n", "a.csv": "_topic,a\nt,2\nmine,0\nt,3\n"})

	must(t, os.RemoveAll(a.path("")))
	a.publish(`{"a":4}`)
	a.expect(files{"a.csv": "a,_topic\n4,t\n"})
}

func TestAFolderThatIsMovedAwayGetsNoMore(t *testing.T) {
	a := start(t, format(CSV))
	a.publish(`{"a":1}`)
	if err := os.Rename(a.path(""), a.path("")+".old"); err != nil {
		t.Skip(err) // Windows moves no open folder
	}
	a.publish(`{"a":2}`)
	a.expect(files{"a.csv": "a,_topic\n2,t\n"})
}

func documents(ids ...string) []sink.Record {
	var records []sink.Record
	for _, id := range ids {
		records = append(records, sink.Record{ID: id, Topic: id, Payload: "{}"})
	}
	return records
}

func TestAnIDNeverGetsThePartOfAnother(t *testing.T) {
	const a0, a1 = "_topic\na\n", "_topic\na.1\n"
	for _, c := range []struct {
		ids  []string
		want files
	}{
		{[]string{"a", "a", "a.1"}, files{"a.csv": a0, "a.1.csv": a0, "a.1.1.csv": a1}},
		{[]string{"a.1", "a", "a"}, files{"a.csv": a0, "a.1.csv": a1, "a.2.csv": a0}},
	} {
		for cut := range c.ids {
			a := start(t, func(c *Config) { c.Format, c.Pattern, c.MaxRecords = CSV, "{id}.{ext}", 1 })
			a.write(documents(c.ids[:cut]...)...)
			a.restart()
			a.write(documents(c.ids[cut:]...)...)
			a.expect(c.want)
		}
	}
	a := start(t, func(c *Config) { c.Format, c.Pattern, c.Append = CSV, "{id}.{ext}", false })
	a.write(documents("a")...)
	a.restart()
	a.write(documents("a")...)
	a.config.Append = true
	a.restart()
	a.write(documents("a.1")...)
	a.expect(files{"a.csv": a0, "a.1.csv": a0, "a.1.1.csv": a1})
}

func TestIDsShareAFileWhereCaseIsIgnored(t *testing.T) {
	a := start(t, func(c *Config) { c.Format, c.Pattern = CSV, "{id}.{ext}" })
	a.sink.(*fileSink).foldCase = true
	a.write(documents("a", "A")...)
	a.expect(files{"a.csv": "_topic\na\nA\n"})
}

func TestAFileInTheWayOfOneIDBlocksNoOther(t *testing.T) {
	a := start(t, func(c *Config) { c.Format, c.Pattern = CSV, "{id}/x.csv" })
	a.put("notes", "mine")
	if got := a.write(documents("notes", "b")...); len(got) != 1 || got[0].Index != 0 || !got[0].Dead {
		t.Errorf("rejects: %+v", got)
	}
	a.expect(files{"notes": "mine", "b/x.csv": "_topic\nb\n"})
}

func TestNothingLeavesTheFolder(t *testing.T) {
	a := start(t, func(c *Config) { c.Format, c.Pattern = CSV, "{id}/x.csv" })
	outside := t.TempDir()
	must(t, os.Symlink(outside, a.path("link")))
	must(t, os.Mkdir(a.path("b"), 0o700))
	must(t, os.Symlink(filepath.Join(outside, "x"), a.path("b/x.csv")))
	if _, err := a.sink.Write(t.Context(), documents("link")); err == nil {
		t.Error("wrote through a link to another folder")
	}
	a.write(documents("..", "b")...)
	a.expect(files{"%2E./x.csv": "_topic\n..\n", "b/x.1.csv": "_topic\nb\n"})
	if left, _ := os.ReadDir(outside); len(left) > 0 {
		t.Errorf("outside the folder: %v", left)
	}
}
