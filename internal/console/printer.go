package console

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"
)

// Printer writes JSON Lines or, if it is Readable, a layout for people. All of it is Harmless.
type Printer struct {
	Readable bool
	out      *bufio.Writer
}

// NewPrinter returns a Printer that must be flushed.
func NewPrinter(w io.Writer, readable bool) *Printer {
	return &Printer{readable, bufio.NewWriterSize(w, 64<<10)}
}

// Flush writes what has gathered, and returns the first error of any write.
func (p *Printer) Flush() error { return p.out.Flush() }

// Line prints text as it is.
func (p *Printer) Line(text string) {
	_, _ = p.out.WriteString(Harmless(text))
	_ = p.out.WriteByte('\n')
}

// Value prints compact JSON, for people with spaces, and with indents where a line would be long.
func (p *Printer) Value(json string) {
	if p.Readable {
		json = strings.TrimSuffix(pretty.Pretty(json), "\n")
	}
	p.Line(json)
}

// Report prints an object of any shape, for people as a list of its members. Those that are lists
// or maps of objects follow as tables.
func (p *Printer) Report(object string) {
	if !p.Readable {
		p.Line(object)
		return
	}
	var rows [][]string
	var tables []member
	for _, m := range appendMembers(nil, "", gjson.Parse(object)) {
		if m.value.IsArray() && m.value.Get("0").IsObject() {
			tables = append(tables, m)
		} else {
			rows = append(rows, []string{m.name, cell(m.value)})
		}
	}
	p.columns(rows)
	for _, table := range tables {
		p.Line("\n" + table.name)
		p.Table(table.value.Array())
	}
}

type member struct {
	name  string
	value gjson.Result
}

// appendMembers names those of inner objects by their path.
func appendMembers(members []member, prefix string, object gjson.Result) []member {
	for key, value := range object.ForEach {
		if value.IsObject() && value.Raw != "{}" {
			members = appendMembers(members, prefix+key.Str+".", value)
		} else {
			members = append(members, member{prefix + key.Str, value})
		}
	}
	return members
}

// Table prints objects, for people with a column for each member.
func (p *Printer) Table(objects []gjson.Result) {
	var names []string
	for _, object := range objects {
		if !p.Readable {
			p.Line(object.Raw)
			continue
		}
		for name := range object.ForEach {
			if !slices.Contains(names, name.Str) {
				names = append(names, name.Str)
			}
		}
	}
	if names == nil {
		return
	}
	rows := [][]string{names}
	for _, object := range objects {
		members, row := object.Map(), make([]string, len(names))
		for i, name := range names {
			row[i] = cell(members[name])
		}
		rows = append(rows, row)
	}
	p.columns(rows)
}

// cell is a value in brief. A failure shows by its message, and any other structure by its start.
func cell(value gjson.Result) string {
	const width = 60
	text := cmp.Or(value.Get("message").Str, value.String())
	if runes := []rune(text); value.Type == gjson.JSON && len(runes) > width {
		text = string(runes[:width-1]) + "…"
	}
	if text == "" || text == "[]" {
		return "-"
	}
	return text
}

func (p *Printer) columns(rows [][]string) {
	table := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	oneLine := strings.NewReplacer("\n", " ", "\t", " ")
	for _, row := range rows {
		for i := range row {
			row[i] = Harmless(oneLine.Replace(row[i]))
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // p.out keeps the error
}
