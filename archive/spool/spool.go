// Package spool is a queue on disk, for one goroutine that appends and one that reads.
//
// It is a folder of segments, each named by the index of its first entry. A segment starts with
// a note, in which the writer sums up what it must remember of all earlier entries.
package spool

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"mqttdb/internal/durable"
)

const extension = ".spool"

type segment struct {
	first uint64
	size  int64 // what is synced
}

// Memory is what the writer knows of the entries so far.
type Memory interface {
	// Restore takes a note that was given to Rotate, or an empty one.
	Restore(note []byte) error
	// Remember takes each entry after that note.
	Remember(*Entry)
}

// Spool is an open queue.
type Spool struct {
	dir string

	// Of the writer.
	file     *os.File
	noteSize int64
	buffer   []byte

	// Of the reader.
	from uint64 // earlier entries were handled before Open
	at   place

	mu       sync.Mutex
	segments []segment
	end      uint64
	released uint64
}

type place struct {
	segment, index uint64
	offset         int64
}

// Open opens or creates the spool in dir, to be read from the entry with the index from.
// It cuts off what a crash left unfinished, and brings memory, if there is one, up to date.
func Open(dir string, from uint64, memory Memory) (*Spool, error) {
	s := &Spool{dir: dir, from: from}
	if err := cmp.Or(durable.MkdirAll(dir), s.list()); err != nil {
		return nil, err
	}
	if len(s.segments) > 0 {
		if err := s.recover(memory); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	if s.file == nil || s.end < from {
		s.end = from
		if err := s.Rotate(nil); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	if err := s.Release(from); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Spool) path(first uint64) string {
	return filepath.Join(s.dir, fmt.Sprintf("%020d%s", first, extension))
}

func (s *Spool) list() error {
	files, err := os.ReadDir(s.dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		first, err := strconv.ParseUint(strings.TrimSuffix(file.Name(), extension), 10, 64)
		if err != nil {
			continue
		}
		info, err := file.Info()
		if err != nil {
			return err
		}
		s.segments = append(s.segments, segment{first, info.Size()})
	}
	return nil
}

// Peek returns the End of the spool in dir, and changes nothing in it.
func Peek(dir string) (end uint64, err error) {
	s := &Spool{dir: dir}
	if err = s.list(); err == nil && len(s.segments) > 0 {
		err = s.readLast(nil)
	}
	return s.end, errors.Join(err, s.Close())
}

// recover readies the last segment for appending.
func (s *Spool) recover(memory Memory) error {
	if err := s.readLast(memory); err != nil {
		return err
	}
	return errors.Join(s.file.Truncate(s.last().size), s.file.Sync())
}

// readLast opens the last segment, and finds where its whole entries end.
func (s *Spool) readLast(memory Memory) (err error) {
	last := &s.segments[len(s.segments)-1]
	if s.file, err = os.OpenFile(s.path(last.first), os.O_RDWR, 0); err != nil {
		return err
	}
	in := newFrames(s.file, 0, last.size)
	note, err := in.next()
	if err == nil && memory != nil {
		err = memory.Restore(note)
	}
	if err != nil {
		return damage(s.file, 0, err)
	}
	s.noteSize, s.end = in.offset, last.first
	for {
		last.size = in.offset
		entry, err := in.entry()
		if errors.Is(err, errDamaged) {
			break
		} else if err != nil {
			return err
		}
		if memory != nil {
			memory.Remember(&entry)
		}
		s.end++
	}
	// Only the last append can be unfinished, so no whole entry follows it.
	if _, err := in.entry(); err == nil {
		return damage(s.file, last.size, errDamaged)
	}
	return nil
}

func damage(file *os.File, offset int64, err error) error {
	return fmt.Errorf("%s at byte %d: %w; to go on without that file, move it away and restart", file.Name(), offset, err)
}

// Append returns once the entries are synced. After an error it may be called again.
func (s *Spool) Append(entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	data := s.buffer[:0]
	for i := range entries {
		data = appendFrame(data, entries[i].appendTo)
	}
	if cap(data) <= 1<<20 {
		s.buffer = data
	}
	if _, err := s.file.WriteAt(data, s.last().size); err != nil {
		return err
	}
	if err := s.file.Sync(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.segments[len(s.segments)-1].size += int64(len(data))
	s.end += uint64(len(entries))
	return nil
}

func (s *Spool) last() segment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.segments[len(s.segments)-1]
}

// Filled returns the bytes of entries in the segment that is being written.
func (s *Spool) Filled() int64 { return s.last().size - s.noteSize }

// Rotate starts a new segment, so that the one before can be released. That one must not be empty.
func (s *Spool) Rotate(note []byte) error {
	head := appendFrame(nil, func(dst []byte) []byte { return append(dst, note...) })
	if err := durable.WriteFile(s.path(s.end), head); err != nil {
		return err
	}
	file, err := os.OpenFile(s.path(s.end), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	_ = s.Close() // all of it is synced
	s.file, s.noteSize = file, int64(len(head))
	s.mu.Lock()
	s.segments = append(s.segments, segment{s.end, s.noteSize})
	s.mu.Unlock()
	return s.Release(0)
}

// End returns the index that the next entry will get.
func (s *Spool) End() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.end
}

// Exceeds reports whether the spool takes up limit bytes or more, and Release could change that.
func (s *Spool) Exceeds(limit int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, segment := range s.segments {
		limit -= segment.size
	}
	return limit <= 0 && len(s.segments) > 1
}

// Read returns the next entries, up to count of them or a little over size bytes. It does not wait.
// The entries end just before the index next.
func (s *Spool) Read(count, size int) (entries []Entry, next uint64, err error) {
	current, unread := s.seek()
	if !unread {
		return nil, s.at.index, nil
	}
	file, err := os.Open(s.path(current.first))
	if err != nil {
		return nil, 0, err
	}
	defer file.Close() //nolint:errcheck // only read
	at, in := s.at, newFrames(file, s.at.offset, current.size)
	if at.offset == 0 {
		if _, err := in.next(); err != nil {
			return nil, 0, damage(file, 0, err)
		}
	}
	for ; len(entries) < count && size > 0 && in.offset < in.end; at.index++ {
		entry, err := in.entry()
		if err != nil && len(entries) == 0 {
			return nil, 0, damage(file, in.offset, err)
		} else if err != nil {
			break
		}
		if at.index >= s.from {
			entries = append(entries, entry)
			size -= len(entry.Topic) + len(entry.Payload)
		}
	}
	at.offset = in.offset
	s.at = at
	return entries, at.index, nil
}

// seek moves the reader to the first segment with anything unread.
func (s *Spool) seek() (current segment, unread bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, segment := range s.segments {
		if segment.first > s.at.segment {
			s.at = place{segment: segment.first, index: segment.first}
		}
		if segment.first == s.at.segment && s.at.offset < segment.size {
			return segment, true
		}
	}
	return segment{}, false
}

// Release deletes the segments that hold only entries before index.
func (s *Spool) Release(index uint64) error {
	s.mu.Lock()
	s.released = max(s.released, index)
	var done []segment
	for len(s.segments) > 1 && s.segments[1].first <= s.released {
		done = append(done, s.segments[0])
		s.segments = slices.Delete(s.segments, 0, 1)
	}
	s.mu.Unlock()
	var err error
	for _, segment := range done {
		err = errors.Join(err, os.Remove(s.path(segment.first)))
	}
	return err
}

// Close closes the file that is being written.
func (s *Spool) Close() error {
	if s.file == nil {
		return nil
	}
	return s.file.Close()
}
