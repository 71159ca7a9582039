package transfer

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"mqttdb/internal/bytesize"
	"mqttdb/internal/jsondoc"
)

const notUTF8 = "the text is not UTF-8; save the file as UTF-8"

// jsonReader cuts a text into objects: those of one array, or one after the other.
type jsonReader struct {
	in      *bufio.Reader
	line    int
	maxText int
	idName  string
	idKey   string // in its quotes
	oneLine bool   // it is JSON Lines, so a line end also ends an object that was left open
	crowded bool   // a line has had several objects
	text    []byte
	body    []byte
}

func readJSON(text io.Reader, opts Options, maxText int, take func(document) error) error {
	r := &jsonReader{
		in: bufio.NewReaderSize(text, 64<<10), line: 1, maxText: maxText,
		idName: opts.id(), idKey: string(jsondoc.AppendString(nil, opts.id())),
	}
	c, err := r.peek()
	if c == '[' {
		return r.array(take)
	}
	for first := true; err == nil; first = false {
		start := r.line
		if err := r.document(take); err != nil {
			return err
		}
		r.oneLine = r.oneLine || first && r.line == start
		_, err = r.peek()
	}
	return unlessEOF(err)
}

func unlessEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// peek skips white space, and returns the byte after it.
func (r *jsonReader) peek() (byte, error) {
	for {
		switch c, err := r.in.ReadByte(); {
		case err != nil:
			return 0, err
		case c == '\n':
			r.line++
		case c != ' ' && c != '\t' && c != '\r':
			return c, r.in.UnreadByte()
		}
	}
}

func (r *jsonReader) array(take func(document) error) error {
	for separator, err := r.peek(); separator != ']'; separator, err = r.peek() {
		if err == nil && separator != ',' && (separator != '[' || r.text != nil) {
			return atLine(r.line, "expected a comma or the ] that ends the array")
		}
		var next byte
		if err == nil {
			_, _ = r.in.Discard(1)
			next, err = r.peek()
		}
		switch {
		case errors.Is(err, io.EOF):
			return atLine(r.line, "the file ends before its array does")
		case err == nil && next != ']':
			err = r.document(take)
		}
		if err != nil {
			return err
		}
	}
	_, _ = r.in.Discard(1)
	if _, err := r.peek(); err != nil {
		return unlessEOF(err)
	}
	return atLine(r.line, "there is more text after the array")
}

func (r *jsonReader) document(take func(document) error) error {
	d := document{line: r.line}
	if start, _ := r.in.Peek(2); bytes.IndexByte(start, 0) >= 0 {
		return atLine(d.line, notUTF8)
	} else if start[0] != '{' {
		start, _ = r.in.Peek(20)
		return atLine(d.line, "expected a JSON object, not %q; for CSV add --format csv", start)
	}
	object, err := r.object()
	if err != nil {
		return err
	}
	var id string
	r.body = append(r.body[:0], '{')
	for key, value := range jsondoc.Members(object) {
		if key == r.idKey {
			id = value
		} else if key != `"_id"` && key != `"_rev"` {
			r.body = append(append(append(append(r.body, key...), ':'), value...), ',')
		}
	}
	r.body = append(bytes.TrimSuffix(r.body, []byte(",")), '}')
	switch d.body, d.id = r.body, id; {
	case id == "":
		return atLine(d.line, "the document has no %s; --id names the member that holds the id", r.idName)
	case id[0] == '"':
		d.id = jsondoc.Unquote(id)
		if len(d.id) != len(id)-2 && string(jsondoc.AppendString(nil, d.id)) != id {
			return atLine(d.line, "%s holds half a surrogate pair", r.idName)
		}
	case !jsondoc.IsNumber(id):
		return atLine(d.line, "%s must be a string or a number, not %s", r.idName, jsondoc.Kind(id))
	}
	return take(d)
}

// object reads the object that comes next. It is valid until more is read.
func (r *jsonReader) object() (string, error) {
	if r.oneLine && !r.crowded { // so the rest of the line is likely to be just that, and need not be cut
		buffered, _ := r.in.Peek(r.in.Buffered())
		if line, _, whole := bytes.Cut(buffered, []byte("\n")); whole {
			object, err := jsondoc.NormalizeWrapped(jsondoc.Borrow(bytes.TrimSuffix(line, []byte("\r"))), 0)
			if r.crowded = err != nil; !r.crowded {
				_, _ = r.in.Discard(len(line))
				return object, nil
			}
		}
	}
	start := r.line
	if err := r.cut(); err != nil {
		return "", err
	}
	object, err := jsondoc.NormalizeWrapped(jsondoc.Borrow(r.text), 0)
	if err != nil {
		return "", r.explain(start, err)
	}
	return object, nil
}

// cut reads up to the bracket that closes the first one, or as far as the text can be JSON.
func (r *jsonReader) cut() error {
	r.text = r.text[:0]
	start, depth, quoted, escaped := r.line, 0, false, false
	for ended := false; !ended; {
		if _, err := r.in.Peek(1); err != nil {
			return unlessEOF(err)
		}
		chunk, _ := r.in.Peek(r.in.Buffered())
		n := 0
		for ; n < len(chunk) && !ended; n++ {
			switch c := chunk[n]; {
			case c == '\n':
				r.line++
				ended = quoted || r.oneLine
			case quoted:
				quoted, escaped = escaped || c != '"', !escaped && c == '\\'
			case c == '"':
				quoted = true
			case c == '{' || c == '[':
				depth++
			case c == '}' || c == ']':
				depth--
				ended = depth == 0
			}
		}
		r.text = append(r.text, chunk[:n]...)
		if _, _ = r.in.Discard(n); len(r.text) > r.maxText {
			return atLine(start, "the object that starts here is not closed within %s", bytesize.Size(r.maxText))
		}
	}
	return nil
}

// explain finds the line of a fault in the object that starts on the line start.
func (r *jsonReader) explain(start int, err error) error {
	if !utf8.Valid(r.text) {
		for line := range bytes.Lines(r.text) {
			if !utf8.Valid(line) {
				break
			}
			start++
		}
		return atLine(start, notUTF8)
	}
	text := bytes.TrimRight(r.text, "\r\n")
	syntax, found := jsondoc.FindSyntaxError(text)
	if !found {
		return atLine(start, "%w", err)
	}
	if below := bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n")); below > 0 {
		return atLine(start+below, "not JSON: %w, in the object that starts on line %d", syntax, start)
	}
	return atLine(start, "not JSON: %w", syntax)
}
