// Package image archives the pictures in messages and documents, as files or by upload.
package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"mqttdb/archive/manifest"
	"mqttdb/archive/outdir"
	"mqttdb/archive/sink"
)

type imageSink struct {
	*Config
	env      sink.Env
	namer    namer
	uploader *uploader // nil without an upload

	ledger *ledger
	folder *folder // nil without a dir, or while it cannot be opened
	work   work
}

// work is how far a batch has come. It outlasts a failed Write, so that no picture is stored twice.
type work struct {
	next      int        // record
	waiting   []*picture // of the record before that
	files     []string
	documents []note
	rejects   []sink.Reject
}

// New implements sink.Config.
func (c *Config) New(env sink.Env) (_ sink.Sink, err error) {
	s := &imageSink{Config: c, env: env}
	if s.namer, err = newNamer(c.Pattern, c.FilePrefix); err == nil && c.Upload.URL != "" {
		s.uploader, err = newUploader(c, env.Name)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *imageSink) Open(checkpoint []byte) ([]byte, error) {
	if s.env.StateDir == "" {
		return nil, errors.New("an image archiver needs a state directory")
	}
	batch, err := strconv.ParseUint(string(checkpoint), 10, 64)
	undoAfter := batch
	if err != nil { // the records of any files so far may never come again
		undoAfter = math.MaxUint64
	}
	ledger, later, err := readLedger(filepath.Join(s.env.StateDir, "images.jsonl"), undoAfter)
	if err != nil {
		return nil, err
	}
	if err := s.inFolder(func(f *folder) error { return f.undo(later) }); err != nil {
		return nil, err
	}
	if err := ledger.rewrite(); err != nil {
		return nil, err
	}
	s.ledger, ledger.batch = ledger, batch
	if s.dir() != "" {
		s.env.Logger.Info("saved images are deleted beyond these limits, where 0 is none",
			"dir", s.dir(), "maxAge", time.Duration(s.MaxAge), "maxCount", s.MaxCount)
	}
	return strconv.AppendUint(nil, batch, 10), nil
}

// inFolder runs do if there is a dir. It opens that anew if it has been moved or replaced.
func (s *imageSink) inFolder(do func(*folder) error) (err error) {
	if s.dir() == "" {
		return nil
	}
	if s.folder != nil && outdir.Moved(s.folder.Root) {
		_ = s.folder.Close()
		s.folder = nil
	}
	if s.folder == nil {
		limits := manifest.Limits{MaxAge: time.Duration(s.MaxAge), MaxCount: s.MaxCount}
		if s.folder, err = openFolder(s.dir(), s.env.StateDir, limits); err != nil {
			return err
		}
	}
	return do(s.folder)
}

func (s *imageSink) Write(ctx context.Context, batch []sink.Record) (sink.Result, error) {
	w := &s.work
	if w.next == 0 && s.ledger.mostlyStale() {
		if err := s.ledger.rewrite(); err != nil {
			return sink.Result{}, err
		}
	}
	for w.next < len(batch) || len(w.waiting) > 0 {
		if len(w.waiting) == 0 {
			w.next++
			s.take(&batch[w.next-1])
			continue
		}
		if err := s.store(ctx, &batch[w.next-1], w.waiting[0]); err != nil {
			return sink.Result{}, err
		}
		w.waiting[0], w.waiting = nil, w.waiting[1:]
	}
	if err := s.inFolder(func(f *folder) error { return f.keep(w.files) }); err != nil {
		return sink.Result{}, err
	}
	if err := s.ledger.add(w.documents...); err != nil {
		return sink.Result{}, err
	}
	s.ledger.batch++
	result := sink.Result{Rejects: w.rejects, Checkpoint: strconv.AppendUint(nil, s.ledger.batch, 10)}
	*w = work{}
	return result, nil
}

var errNothing = errors.New("no image in it")

// take queues the new pictures of a record.
func (s *imageSink) take(r *sink.Record) {
	w := &s.work
	found, err := s.find(r)
	if w.waiting = found; r.ID != "" && err == nil {
		w.waiting = s.changed(r.ID, found)
	}
	switch {
	case err != nil:
		w.reject(err, true)
	case len(found) == 0:
		w.reject(errNothing, false)
	case len(w.waiting) == 0:
		w.reject(errors.New("no image of the document has changed"), false)
	}
}

// changed returns the pictures that the document's last revision did not have in the same field.
func (s *imageSink) changed(id string, found []*picture) (changed []*picture) {
	before, now := s.ledger.documents[id], note{ID: strings.Clone(id)}
	for _, p := range found {
		if p.err == nil {
			sum := digest([]byte(p.field), p.data)
			now.Images = append(now.Images, sum)
			if _, same := slices.BinarySearch(before, sum); same {
				continue
			}
		}
		changed = append(changed, p)
	}
	if slices.Sort(now.Images); !slices.Equal(before, now.Images) {
		s.ledger.remember(now)
		s.work.documents = append(s.work.documents, now)
	}
	return changed
}

// reject is about the record that was taken last.
func (w *work) reject(err error, dead bool) {
	w.rejects = append(w.rejects, sink.Reject{Index: w.next - 1, Reason: err.Error(), Dead: dead})
}

// store takes p through the steps that it has not been through yet.
func (s *imageSink) store(ctx context.Context, r *sink.Record, p *picture) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !p.processed {
		if err := s.prepare(p); err != nil {
			s.work.reject(err, true)
			return nil
		}
		p.processed = true
	}
	if !p.saved {
		if err := s.inFolder(func(f *folder) error {
			name, err := f.save(s.namer.name(r, p), p.data, s.ledger.add)
			if err == nil {
				s.work.files = append(s.work.files, name)
			}
			return err
		}); err != nil {
			return fmt.Errorf("saving an image: %w", err)
		}
		p.saved = true
	}
	if s.uploader == nil {
		return nil
	}
	if err := s.uploader.send(ctx, r, p); refused(err) {
		s.work.reject(fmt.Errorf("upload refused: %w", err), true)
	} else if err != nil {
		return fmt.Errorf("uploading an image: %w", err)
	}
	return nil
}

func (s *imageSink) prepare(p *picture) error {
	err := p.err
	if err == nil {
		err = s.process(p)
	}
	if err != nil {
		return fmt.Errorf("%w (field %.100q)", err, p.field)
	}
	return nil
}

func (s *imageSink) Preview(r sink.Record) (string, error) {
	found, err := s.find(&r)
	if len(found) == 0 {
		return "", cmp.Or(err, errNothing)
	}
	var text strings.Builder
	for _, p := range found {
		if err := s.prepare(p); err != nil {
			fmt.Fprintf(&text, "dead letter: %v\n", err)
			continue
		}
		if s.dir() != "" {
			fmt.Fprintf(&text, "%s: %s, %d bytes\n", s.namer.name(&r, p), p.size, len(p.data))
		}
		if s.uploader != nil {
			fmt.Fprintf(&text, "upload to %s: %s, %s, %d bytes\n", s.uploader.to.Host, s.uploader.name(&r, p), p.size, len(p.data))
		}
	}
	return text.String(), nil
}

func (s *imageSink) Expire(now time.Time) error {
	return s.inFolder(func(f *folder) error { return f.manifest.Expire(now, nil) })
}

func (s *imageSink) Close() error {
	if s.uploader != nil {
		s.uploader.client.Close()
	}
	if s.folder == nil {
		return nil
	}
	return s.folder.Close()
}
