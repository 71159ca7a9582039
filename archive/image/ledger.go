package image

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"

	"mqttdb/internal/durable"
)

// ledger is a log of what the sink does, by batch. The checkpoint is the number of a batch,
// so after a crash the notes of any later one say what to undo.
type ledger struct {
	path      string
	batch     uint64              // the last one that is complete
	documents map[string][]string // for each id, digests of the images of its latest revision
	lines     int
}

// note announces a file, or gives the images that a document now has.
type note struct {
	Batch  uint64   `json:"batch"`
	File   string   `json:"file,omitempty"`
	Digest string   `json:"digest,omitempty"` // of the file
	ID     string   `json:"id,omitempty"`
	Images []string `json:"images,omitempty"`
}

// readLedger returns the state after a batch, and the files that were announced later.
func readLedger(path string, batch uint64) (l *ledger, later []note, err error) {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, nil, err
	}
	l = &ledger{path: path, documents: map[string][]string{}}
	for line := range bytes.Lines(text) {
		var n note
		switch {
		case json.Unmarshal(line, &n) != nil: // torn, so nothing was done on its word
		case n.Batch <= batch && n.ID != "":
			l.remember(n)
		case n.Batch > batch && n.File != "":
			later = append(later, n)
		}
	}
	return l, later, nil
}

func (l *ledger) remember(n note) {
	if l.documents[n.ID] = n.Images; len(n.Images) == 0 {
		delete(l.documents, n.ID)
	}
}

// add writes notes of the batch under way, durably.
func (l *ledger) add(notes ...note) error {
	if len(notes) == 0 {
		return nil
	}
	var text []byte
	for _, n := range notes {
		n.Batch = l.batch + 1
		text = appendNote(text, n)
	}
	l.lines += len(notes)
	return durable.Append(l.path, text)
}

// appendNote starts with the line break, which also ends a torn line before it.
func appendNote(text []byte, n note) []byte {
	line, _ := json.Marshal(n) // only strings and numbers
	return append(append(text, '\n'), line...)
}

func (l *ledger) mostlyStale() bool { return l.lines > 2*len(l.documents)+1000 }

// rewrite leaves only the documents. Whatever they say must lie before the saved checkpoint.
func (l *ledger) rewrite() error {
	var text []byte
	for id, images := range l.documents {
		text = appendNote(text, note{ID: id, Images: images})
	}
	if err := durable.WriteFile(l.path, text); err != nil {
		return err
	}
	l.lines = len(l.documents)
	return nil
}
