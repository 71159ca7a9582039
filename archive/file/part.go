package file

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"strings"
	"time"

	"mqttdb/internal/csvrow"
)

const (
	arrayEnd = "\n]\n"
	space    = " \t\r\n"
)

// part is the file that records of one name go to.
type part struct {
	number  int
	exists  bool
	closed  bool // it takes no more records
	records int
	size    int64
	written time.Time

	header   *csvrow.Header
	crlf     bool   // its lines end so
	openLine bool   // its last line has no break
	tail     string // of a JSON array: what follows the last element

	change *change // while a batch is planned
}

// add plans a row at the end of the part, in the given format.
func (p *part) add(e *encoder, row []byte, header *csvrow.Header) {
	c := p.change
	switch {
	case e.Format == JSON && p.size == 0:
		c.data = append(c.data, "[\n"...)
	case e.Format == JSON && p.records == 0:
		c.data = append(c.data, '\n')
	case e.Format == JSON:
		c.data = append(c.data, ",\n"...)
	case p.openLine:
		c.data = p.endLine(c.data)
	}
	if header != p.header {
		c.data = p.endLine(e.csv.AppendHeader(c.data, header))
	}
	c.data = append(c.data, row...)
	if e.Format == JSON {
		p.tail = arrayEnd
	} else {
		c.data = p.endLine(c.data)
	}
	c.End = c.Keep + int64(len(c.data)+len(p.tail))
	p.exists, p.openLine, p.header, p.size = true, false, header, c.End
	p.records++
}

func (p *part) endLine(data []byte) []byte {
	if p.crlf {
		return append(data, "\r\n"...)
	}
	return append(data, '\n')
}

// inspect reads a file, ours or not, to learn how to continue it. One that does not parse in
// the sink's format is closed.
func (s *fileSink) inspect(p *part, name string) error {
	file, err := s.folder.OpenFile(name, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrPermission) {
		p.closed = true
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	end := make([]byte, min(2, p.size))
	if _, err := file.ReadAt(end, p.size-int64(len(end))); err != nil {
		return err
	}
	p.crlf, p.openLine = string(end) == "\r\n", !bytes.HasSuffix(end, []byte("\n"))

	in := bufio.NewReader(io.LimitReader(file, p.size))
	if first, _, _ := in.ReadRune(); first != '\uFEFF' {
		_ = in.UnreadRune()
	}
	switch s.Format {
	case JSONL:
		err = p.readLines(in)
	case JSON:
		err = p.readArray(in)
	case CSV:
		err = p.readRows(in, &s.encoder)
	}
	if _, failed := errors.AsType[*fs.PathError](err); failed || err == nil {
		return err
	}
	s.env.Logger.Warn("leaving a file as it is, and opening the next part", "file", name, "reason", err)
	p.closed, p.header = true, nil
	return nil
}

func (p *part) readLines(in io.Reader) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, math.MaxInt)
	for lines.Scan() {
		line := bytes.Trim(lines.Bytes(), space)
		if len(line) == 0 {
			continue
		}
		if line[0] != '{' || !json.Valid(line) {
			return errors.New("a line is not a JSON object")
		}
		p.records++
	}
	return lines.Err()
}

func (p *part) readArray(in io.Reader) error {
	text, err := io.ReadAll(in)
	if err != nil {
		return err
	}
	var objects []struct{}
	body, closed := bytes.CutSuffix(bytes.TrimRight(text, space), []byte("]"))
	if !closed || json.Unmarshal(text, &objects) != nil {
		return errors.New("it is not a JSON array of objects")
	}
	p.records, p.tail = len(objects), string(text[len(bytes.TrimRight(body, space)):])
	return nil
}

func (p *part) readRows(in io.Reader, e *encoder) error {
	rows := csv.NewReader(in)
	rows.Comma = e.delimiter
	columns, err := rows.Read()
	if err != nil {
		return err
	}
	for i, column := range columns {
		if !e.csv.RawFormulas {
			columns[i] = csvrow.Unguard(column)
		}
	}
	if p.header = e.share(csvrow.NewHeader(columns)); !p.header.Has("_topic") {
		return errors.New("its header has no column _topic")
	}
	for rows.ReuseRecord = true; ; p.records++ {
		if _, err := rows.Read(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// key is the same for two names if they are one file.
func (s *fileSink) key(name string) string {
	if s.foldCase {
		return strings.ToLower(name)
	}
	return name
}
