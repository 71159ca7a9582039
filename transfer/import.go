package transfer

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"mqttdb/client"
	"mqttdb/db"
	"mqttdb/internal/bytesize"
	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
	"mqttdb/internal/scratch"
)

const (
	// A batch ends at this size. That fits a request whatever --max-document is, and most brokers.
	batchBytes = 120 << 10
	inFlight   = 8 // batches
)

// batch is some set operations as a JSON array, and the line on which each document starts.
type batch struct {
	Ops   []byte
	Lines []int
}

// Import stores the documents of a file in place of any with the same ids, and returns how many it
// has stored. It writes nothing before the whole file has passed its own checks and, where schemas
// or rights could refuse a document, the server's. With dryRun it stops there.
func Import(ctx context.Context, c *client.Client, file io.Reader, opts Options, dryRun bool) (int, error) {
	status, err := c.Do(ctx, client.Op("status"))
	if err != nil {
		return 0, err
	}
	p := &packer{Options: opts, maxDocument: int(status.Get("maxDocument").Int())}
	batches, err := scratch.Fill(func(w io.Writer) error { return p.pack(ctx, file, w) })
	if err != nil {
		return 0, fmt.Errorf("%w; nothing was imported", err)
	}
	defer batches.Close()

	send := func(step, mode string) (int, error) {
		return sendBatches(ctx, c, batches.Open(), mode, func(done int) { opts.progress(step, done, p.count) })
	}
	// Only an administrator is told of the schemas, and only such a user may write every id.
	if status.Get("schemas").Raw != "[]" {
		if _, err := send("Trying", "dryRun"); err != nil {
			return 0, fmt.Errorf("%w; nothing was imported", err)
		}
	}
	if dryRun {
		return p.count, nil
	}
	done, err := send("Importing", "quiet")
	if err != nil {
		err = fmt.Errorf("%w; at least the first %d of %d documents were imported, and it is safe to import the file again", err, done, p.count)
	}
	return done, err
}

// read gives each document of a file to take.
func read(file io.Reader, opts Options, maxDocument int, take func(document) error) error {
	text := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	maxText := 2*maxDocument + 1<<20 // with indents or doubled quotes
	reader := readJSON
	if opts.Format == CSV {
		reader = readCSV
	}
	return readAhead(func(take func(document) error) error { return reader(text, opts, maxText, take) }, take)
}

// packer checks documents and gathers them into batches.
type packer struct {
	Options
	maxDocument int

	seeds [2]maphash.Seed
	lines map[[3]uint32]uint32 // of the ids so far, by 96 bits of their hashes, which spares keeping them
	count int
	batch batch
}

func (p *packer) pack(ctx context.Context, file io.Reader, w io.Writer) error {
	p.seeds, p.lines = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}, map[[3]uint32]uint32{}
	defer func() { p.lines = nil }()
	out, b := gob.NewEncoder(w), &p.batch
	flush := func() error {
		if len(b.Lines) == 0 {
			return nil
		}
		b.Ops[0], b.Ops = '[', append(b.Ops, ']')
		err := out.Encode(b)
		b.Ops, b.Lines = b.Ops[:0], b.Lines[:0]
		p.progress("Checking", p.count, 0)
		return cmp.Or(err, ctx.Err())
	}
	err := read(file, p.Options, p.maxDocument, func(d document) error {
		id := p.Prefix + d.id
		if err := p.check(id, d); err != nil {
			return atLine(d.line, "%w", err)
		}
		if len(b.Ops)+len(id)+len(d.body) > batchBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		b.Ops = jsondoc.AppendString(append(b.Ops, `,{"op":"set","id":`...), id)
		b.Ops = append(append(append(b.Ops, `,"doc":`...), d.body...), '}')
		b.Lines = append(b.Lines, d.line)
		p.count++
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

func (p *packer) check(id string, d document) error {
	if d.id == "" {
		return fmt.Errorf("%s is empty, and each document needs an id", p.id())
	}
	if err := db.CheckID(id); err != nil {
		return err
	}
	if len(d.body) > p.maxDocument {
		return fmt.Errorf("the document has %d bytes, and the server's limit is %s (--max-document)", len(d.body), bytesize.Size(p.maxDocument))
	}
	wide := maphash.String(p.seeds[0], id)
	hash := [3]uint32{uint32(wide), uint32(wide >> 32), uint32(maphash.String(p.seeds[1], id))}
	if first, seen := p.lines[hash]; seen {
		return fmt.Errorf("the id %.200q is on line %d already", d.id, first)
	}
	p.lines[hash] = uint32(d.line)
	return nil
}

// sendBatches sends each batch with the flag named by mode, and returns the number of documents
// before the first failure. They carry no keys: a set that is sent twice does no harm.
func sendBatches(ctx context.Context, c *client.Client, batches io.Reader, mode string, progress func(done int)) (done int, err error) {
	type sent struct {
		call  *client.Call
		lines []int
	}
	var window []sent
	var b batch
	for in, more := gob.NewDecoder(batches), true; more || len(window) > 0; {
		if more && len(window) < inFlight {
			b.Lines = nil
			if err := in.Decode(&b); errors.Is(err, io.EOF) {
				more = false
			} else if err != nil {
				return done, err
			} else {
				window = append(window, sent{c.Send(ctx, client.Op("batch").JSON(mode, "true").JSON("ops", jsondoc.Borrow(b.Ops))), b.Lines})
			}
			continue
		}
		if _, err := window[0].call.Wait(ctx); err != nil {
			return done, locate(err, window[0].lines)
		}
		done, window = done+len(window[0].lines), window[1:]
		progress(done)
	}
	return done, nil
}

// locate turns the server's position in a batch into a line.
func locate(err error, lines []int) error {
	position, message, _ := strings.Cut(err.Error(), ": ")
	var index int
	if n, _ := fmt.Sscanf(position, "ops[%d]", &index); n == 0 || index < 0 || index >= len(lines) {
		return err
	}
	return atLine(lines[index], "%w", fault.New(fault.CodeOf(err), "%s", message))
}
