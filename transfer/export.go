package transfer

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"mqttdb/client"
	"mqttdb/db"
	"mqttdb/internal/console"
	"mqttdb/internal/csvrow"
	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
	"mqttdb/internal/scratch"
)

const chunkSize = 128 << 10

// Export is the documents of a database, fetched and ready to be written. Fetching them first
// means that a slow reader holds no snapshot on the server, and that a failure writes nothing.
type Export struct {
	Count int
	// FirstRev and Rev are the revisions of the first and last page. They differ only for a user
	// who may not make a backup, if there were writes meanwhile.
	FirstRev, Rev uint64

	opts   Options
	lines  *scratch.File
	header *csvrow.Header
	cells  csvrow.Flattener
}

// Fetch gets the documents whose id matches filter, which may be empty, and has the prefix of opts.
// An administrator gets them in the database's order, and any other user by id. Close the result.
func Fetch(ctx context.Context, c *client.Client, filter string, opts Options) (_ *Export, err error) {
	if filter == "" {
		filter = opts.Prefix[:strings.LastIndexByte(opts.Prefix, '/')+1] + "#"
	}
	e := &Export{opts: opts, header: csvrow.NewHeader(nil)}
	e.lines, err = scratch.Fill(func(w io.Writer) error {
		err := e.fetch(ctx, c, client.Op("backup").Text("filter", filter), "records", w)
		if fault.CodeOf(err) == fault.Forbidden && e.Count == 0 {
			err = e.fetch(ctx, c, client.Op("list").Text("filter", filter).Number("limit", client.PageLimit), "docs", w)
		}
		return err
	})
	return e, err
}

func (e *Export) fetch(ctx context.Context, c *client.Client, r client.Request, list string, w io.Writer) error {
	var lines []byte
	for page, err := range c.Pages(ctx, r, "after") {
		if err != nil {
			return err
		}
		e.FirstRev, e.Rev, lines = cmp.Or(e.FirstRev, page.Rev()), page.Rev(), slices.Grow(lines[:0], len(page.JSON))
		for doc := range page.Items(list) {
			if list == "records" { // in which the document comes last
				_, doc, _ = strings.Cut(doc[:len(doc)-1], `"doc":`)
			}
			if doc, err = e.rename(doc); err != nil {
				return err
			} else if doc != "" {
				lines = e.add(lines, doc)
			}
		}
		if _, err := w.Write(lines); err != nil {
			return err
		}
		e.opts.progress("Fetching", e.Count, int(page.Get("total").Int()))
	}
	return nil
}

// add appends the line of a document, and makes room for it in the header.
func (e *Export) add(lines []byte, doc string) []byte {
	if e.Count++; e.opts.Format == CSV {
		e.header = e.header.For(e.cells.Flatten(doc), true)
	}
	return append(append(lines, doc...), '\n')
}

// rename gives a document the id that it has in the file. It returns nothing for one without the prefix.
func (e *Export) rename(doc string) (string, error) {
	name := e.opts.id()
	if name == "_id" && e.opts.Prefix == "" {
		return doc, nil
	}
	at := db.StampAt(doc)
	if at < 0 {
		return "", errors.New("the server sent a document without _id")
	}
	id := gjson.Parse(doc[at+len(`"_id":`):])
	short, found := strings.CutPrefix(id.Str, e.opts.Prefix)
	switch {
	case !found:
		return "", nil
	case short == "":
		return "", fmt.Errorf("--prefix leaves nothing of the id %s", id.Str)
	case name != "_id" && jsondoc.Find(doc, []string{name}).Value() != "":
		return "", fmt.Errorf("%s has a member %q of its own; choose another --id", id.Str, name)
	}
	member := jsondoc.AppendString(append(jsondoc.AppendString(nil, name), ':'), short)
	return doc[:at] + string(member) + doc[at+len(`"_id":`)+len(id.Raw):], nil
}

// Write writes the file, in pieces that end with a document.
func (e *Export) Write(ctx context.Context, w io.Writer) error {
	out, appendDoc, end := e.layout()
	lines := bufio.NewScanner(e.lines.Open())
	lines.Buffer(make([]byte, chunkSize), math.MaxInt32)
	for n := 0; lines.Scan(); n++ {
		if out = appendDoc(out, n, lines.Text()); len(out) >= chunkSize {
			if _, err := w.Write(out); err != nil || ctx.Err() != nil {
				return cmp.Or(err, ctx.Err())
			}
			out = out[:0]
			e.opts.progress("Writing", n, e.Count)
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	_, err := w.Write(append(out, end...))
	return err
}

// layout returns how a file starts, how its nth document is written, and how it ends.
func (e *Export) layout() (start []byte, appendDoc func(out []byte, n int, doc string) []byte, end string) {
	switch e.opts.Format {
	case CSV:
		if e.Count == 0 {
			e.header = csvrow.NewHeader([]string{e.opts.id(), "_rev"})
		}
		rows := csvrow.Writer{Delimiter: ','}
		return append(rows.AppendHeader(nil, e.header), '\n'), func(out []byte, _ int, doc string) []byte {
			return append(rows.AppendRow(out, e.header, e.cells.Flatten(doc)), '\n')
		}, ""
	case Array:
		return []byte("["), func(out []byte, n int, doc string) []byte {
			if n > 0 {
				out = append(out, ',')
			}
			return append(append(out, '\n'), console.Harmless(doc)...)
		}, "\n]\n"
	}
	return nil, func(out []byte, _ int, doc string) []byte {
		return append(append(out, console.Harmless(doc)...), '\n')
	}, ""
}

// Close deletes the temporary copy.
func (e *Export) Close() { e.lines.Close() }
