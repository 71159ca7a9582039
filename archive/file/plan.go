package file

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"mqttdb/archive/sink"
	"mqttdb/internal/csvrow"
	"mqttdb/internal/safename"
)

// maxBuffer is the most memory that the sink keeps for the next batch.
const maxBuffer = 4 << 20

// plan is what a batch will do. It works on copies of the sink's parts, so a failed batch
// leaves them as they were.
type plan struct {
	*fileSink
	parts   map[string]*part // as fileSink.current
	touched map[string]bool  // the keys of the changes' names
	changes []*change
	rejects []sink.Reject
}

func (s *fileSink) plan(batch []sink.Record) (*plan, error) {
	p := &plan{fileSink: s, parts: map[string]*part{}, touched: map[string]bool{}}
	var name string
	var scratch []byte
	for i, r := range batch {
		record, reject := s.record(r)
		if reject != nil {
			reject.Index = i
			p.rejects = append(p.rejects, *reject)
			continue
		}
		if scratch = s.appendName(scratch[:0], r); string(scratch) != name {
			name = string(scratch)
		}
		if err := p.place(name, record); errors.Is(err, syscall.ENOTDIR) && s.recordsNameFolders() {
			p.rejects = append(p.rejects, sink.Reject{Index: i, Reason: "a file is in the way of its folder: " + name, Dead: true})
		} else if err != nil {
			return nil, err
		}
	}
	for _, c := range p.changes {
		if c.Whole {
			c.data = append(c.data, arrayEnd...)
		}
	}
	return p, nil
}

// recordsNameFolders tells whether an obstacle to a folder may hold up just one id or topic,
// which must not block the others.
func (s *settings) recordsNameFolders() bool { return namedByRecords(filepath.Dir(s.Pattern)) }

// place adds a record to the current part of name, or to the next one.
func (p *plan) place(name string, record []byte) (err error) {
	key := p.key(name)
	to := p.parts[key]
	if to == nil {
		if to, err = p.resume(name); err != nil {
			return err
		}
		p.parts[key] = to
	}
	row, header := p.row(record, to.header)
	if !p.fits(to, row, header) {
		if err := p.rotate(to, name); err != nil {
			return err
		}
	}
	if to.change == nil {
		p.begin(to, safename.Part(name, to.number))
	}
	to.add(&p.encoder, row, header)
	return nil
}

func (p *plan) fits(to *part, row []byte, header *csvrow.Header) bool {
	separator := 1
	if to.crlf || p.Format == JSON {
		separator = 2
	}
	return !to.closed && (to.header == nil || to.header == header) &&
		(p.MaxRecords == 0 || to.records < p.MaxRecords) &&
		(p.maxBytes == 0 || to.records == 0 || to.size+int64(len(row)+separator) <= p.maxBytes)
}

// resume finds the part that the last record of name went to. It asks the disk each time, as
// people move, edit and delete archives while they are being written.
func (p *plan) resume(name string) (*part, error) {
	known := p.current[p.key(name)]
	found := &part{number: p.numbers[p.key(name)]}
	name = safename.Part(name, found.number)
	if p.touched[p.key(name)] || found.number == 0 && p.isPartOfAnother(name) {
		found.closed = true
		return found, nil
	}
	info, err := p.folder.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	} else if err != nil {
		return nil, err
	}
	found.exists, found.size = true, info.Size()
	switch {
	case !info.Mode().IsRegular() || known == nil && !p.Append:
		found.closed = true
	case known != nil && known.number == found.number && known.size == found.size:
		*found = *known
	case p.maxBytes > 0 && found.size > p.maxBytes:
		found.closed = true
	case found.size > 0:
		err = p.inspect(found, name)
	}
	return found, err
}

// isPartOfAnother keeps the id a.1 out of the second part of the id a.
func (p *plan) isPartOfAnother(name string) bool {
	first, number := safename.SplitPart(name)
	return number > 0 && number <= p.numbers[p.key(first)]
}

// rotate moves on to the next part whose name is free.
func (p *plan) rotate(from *part, name string) error {
	if from.change != nil {
		from.change.Full = true
	}
	for number := from.number + 1; ; number++ {
		next := safename.Part(name, number)
		_, err := p.folder.Lstat(next)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err != nil && !p.touched[p.key(next)] {
			*from = part{number: number}
			return nil
		}
	}
}

func (p *plan) begin(to *part, name string) {
	to.change = &change{
		Name: name, Part: to.number, Created: !to.exists,
		Keep: to.size - int64(len(to.tail)), Tail: to.tail, Whole: p.Format == JSON,
	}
	if len(p.changes) == 0 {
		to.change.data = p.buffer[:0]
	}
	p.changes = append(p.changes, to.change)
	p.touched[p.key(name)] = true
}

// adopt tells the sink of a plan that has been carried out.
func (p *plan) adopt() {
	if p.buffer = p.changes[0].data; cap(p.buffer) > maxBuffer {
		p.buffer = nil
	}
	for _, c := range p.changes {
		c.data = nil
		p.noteNumber(c.Name, c.Part)
	}
	now := time.Now()
	for key, to := range p.parts {
		to.change, to.written = nil, now
		p.current[key] = to
	}
}

func (s *fileSink) noteNumber(name string, number int) {
	if number > 0 {
		first, _ := safename.SplitPart(name)
		s.numbers[s.key(first)] = max(number, s.numbers[s.key(first)])
	}
}
