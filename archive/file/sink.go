// Package file archives records as JSON Lines, JSON arrays or CSV.
//
// A batch is first planned in memory, as a list of changes to files. The list goes into the
// journal, and only then are the files touched. The checkpoint is just the number of the batch:
// a journal that is one ahead of it tells what to undo. So the cost of a batch depends on the
// files that it touches, and never on how many others there are.
package file

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"mqttdb/archive/manifest"
	"mqttdb/archive/outdir"
	"mqttdb/archive/sink"
	"mqttdb/internal/csvrow"
)

// forgetAfter is how long the sink remembers a file that it does not write to.
const forgetAfter = 24 * time.Hour

type fileSink struct {
	encoder
	env sink.Env

	ready    bool // open, and with nothing to undo
	folder   *folder
	journal  *journal
	manifest *manifest.Manifest

	batch    uint64    // the checkpoint
	last     []*change // of that batch
	unlisted bool      // the files that it created are not in the manifest yet

	foldCase bool
	current  map[string]*part // by the key of the name that the pattern gives
	numbers  map[string]int   // likewise, the highest part created, unless that is 0
	buffer   []byte           // of the last batch's first change, for the next one's
}

// New builds the sink. It touches no file before Open.
func (c *Config) New(env sink.Env) (sink.Sink, error) {
	settings, err := c.parse()
	if err != nil {
		return nil, err
	}
	settings.Table = cmp.Or(c.Table, env.Name)
	return &fileSink{encoder: newEncoder(settings), env: env, current: map[string]*part{}}, nil
}

func (s *fileSink) Open(checkpoint []byte) ([]byte, error) {
	if s.env.StateDir == "" {
		return nil, errors.New("a file archiver needs a state directory")
	}
	batch, err := strconv.ParseUint(string(checkpoint), 10, 64)
	s.batch = batch
	if err := s.open(err == nil); err != nil {
		return nil, err
	}
	return s.checkpoint(), nil
}

func (s *fileSink) checkpoint() []byte { return strconv.AppendUint(nil, s.batch, 10) }

// open brings the files to the state after s.batch. Unless resumed, that number means nothing,
// and the records of the journal's batch may never come again, so they stay.
func (s *fileSink) open(resumed bool) (err error) {
	_ = s.Close()
	if s.folder, err = openFolder(string(s.Dir)); err != nil {
		return err
	}
	if s.manifest, err = manifest.Open(s.env.StateDir, s.folder.Root, manifest.Limits{MaxAge: s.MaxAge}); err != nil {
		return err
	}
	if s.journal, err = openJournal(filepath.Join(s.env.StateDir, "journal")); err != nil {
		return err
	}
	if err := s.recover(resumed); err != nil {
		return err
	}
	if s.foldCase, err = s.folder.foldsCase(s.env.Name); err != nil {
		return err
	}
	s.numbers = map[string]int{}
	for _, c := range s.last {
		s.noteNumber(c.Name, c.Part)
	}
	err = s.manifest.Each(func(f manifest.File) { s.noteNumber(f.Name, f.Part) })
	s.ready = err == nil
	return err
}

func (s *fileSink) recover(resumed bool) error {
	entry, err := s.journal.read()
	if err != nil || entry.Dir != s.folder.Name() { // there is none, or dir has been changed
		return err
	}
	if !resumed || entry.Batch != s.batch+1 {
		s.batch, s.last, s.unlisted = entry.Batch, entry.Changes, true
		return nil
	}
	if err := s.folder.undo(entry.Changes); err != nil {
		return err
	}
	return s.journal.clear()
}

// listCreated adds the last batch's new files to the manifest. That has to wait until the batch
// can no longer be undone, and to happen before the journal forgets it.
func (s *fileSink) listCreated() error {
	if !s.unlisted {
		return nil
	}
	var created []manifest.File
	for _, c := range s.last {
		if c.Created {
			created = append(created, manifest.File{Name: c.Name, Part: c.Part})
		}
	}
	err := s.manifest.Add(created...)
	s.unlisted = err != nil
	return err
}

func (s *fileSink) Write(_ context.Context, batch []sink.Record) (sink.Result, error) {
	if !s.ready || outdir.Moved(s.folder.Root) {
		if err := s.open(true); err != nil {
			return sink.Result{}, err
		}
	}
	rejects, err := s.write(batch)
	if err != nil {
		// Undo at once, so that no torn file waits out the outage. If that fails, the next Write
		// tries again and says why.
		_ = s.open(true)
		return sink.Result{}, err
	}
	return sink.Result{Rejects: rejects, Checkpoint: s.checkpoint()}, nil
}

func (s *fileSink) write(batch []sink.Record) ([]sink.Reject, error) {
	p, err := s.plan(batch)
	if err != nil {
		return nil, err
	}
	if len(p.changes) == 0 {
		return p.rejects, nil
	}
	if err := s.listCreated(); err != nil {
		return nil, err
	}
	if err := s.journal.write(entry{s.batch + 1, s.folder.Name(), p.changes}); err != nil {
		return nil, err
	}
	if err := s.folder.apply(p.changes); err != nil {
		return nil, err
	}
	s.batch, s.last, s.unlisted = s.batch+1, p.changes, true
	p.adopt()
	return p.rejects, nil
}

func (s *fileSink) Preview(r sink.Record) (string, error) {
	record, reject := s.record(r)
	if reject != nil {
		return "", errors.New(reject.Reason)
	}
	row, header := s.row(record, nil)
	lines := []string{string(s.appendName(nil, r)) + ":", string(row)}
	if header != nil {
		lines = slices.Insert(lines, 1, string(s.csv.AppendHeader(nil, header)))
	}
	return strings.Join(lines, "\n") + "\n", nil
}

// Expire counts the files of the last batch as open, and all others as closed.
func (s *fileSink) Expire(now time.Time) error {
	maps.DeleteFunc(s.current, func(_ string, p *part) bool { return now.Sub(p.written) > forgetAfter })
	s.headers = map[string]*csvrow.Header{}
	if s.manifest == nil {
		return nil
	}
	open := make(map[string]bool, len(s.last))
	for _, c := range s.last {
		open[c.Name] = !c.Full
	}
	// On a full disk listing fails, and expiry matters most.
	return errors.Join(s.listCreated(), s.manifest.Expire(now, func(name string) bool { return open[name] }))
}

func (s *fileSink) Close() error {
	var err error
	if s.journal != nil {
		err = s.journal.file.Close()
	}
	if s.folder != nil {
		err = errors.Join(err, s.folder.Close())
	}
	s.ready, s.folder, s.journal, s.manifest = false, nil, nil, nil
	return err
}
