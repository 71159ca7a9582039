package archive

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"mqttdb/internal/durable"
)

// state is all that an archiver saves after a batch, whole or not at all.
type state struct {
	Cursor cursor `json:"cursor"`
	Counts
	ClientID string `json:"clientId,omitempty"`
	// DeadSize is where the saved dead letters end.
	DeadSize int64 `json:"deadSize"`
	// Checkpoint means something only to a sink of the kind SinkKind.
	SinkKind   string `json:"sink"`
	Checkpoint []byte `json:"checkpoint,omitempty"`
}

// cursor is how far an archiver has come.
type cursor struct {
	// Message is the index of the next message in the spool.
	Message uint64 `json:"message,omitempty"`
	// Following says that the other fields are set: the archiver has begun on the own database.
	Following bool `json:"following,omitempty"`
	// The entries of the snapshot from Document up to SnapshotEnd come first, then the changes after Rev.
	Document    uint64 `json:"document,omitempty"`
	SnapshotEnd uint64 `json:"snapshotEnd,omitempty"`
	Rev         uint64 `json:"rev,omitempty"`
	// Time, in Unix nanoseconds, is that of the last record.
	Time int64 `json:"time,omitempty"`
}

// passed grows by one with each message, document or change.
func (c cursor) passed() uint64 { return c.Message + c.Document + c.Rev }

// folder is an archiver's own part of the state directory. The empty folder keeps nothing.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

const (
	stateFile     = "state.jsonl"
	stateFileSize = 64 << 10
)

// stateLog is a file whose last whole line is the state. Adding a line takes one sync, where
// replacing the file takes two and a rename, and a backlog waits for that after every batch.
type stateLog struct {
	folder
	room int // for more lines; none until this process has written the file anew
}

func (l *stateLog) load() (saved state, err error) {
	if l.folder == "" {
		return saved, nil
	}
	text, err := os.ReadFile(l.path(stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		if dead, err := os.Stat(l.deadPath(0)); err == nil { // the user has removed the state to start afresh
			saved.DeadSize = dead.Size()
		}
		return saved, durable.MkdirAll(string(l.folder))
	} else if err != nil {
		return saved, err
	}
	var last []byte
	for line := range bytes.Lines(text) {
		if bytes.HasSuffix(line, []byte("\n")) {
			last = line
		}
	}
	if err := json.Unmarshal(last, &saved); err != nil {
		return saved, fmt.Errorf("%s is damaged: %w", l.path(stateFile), err)
	}
	return saved, nil
}

func (l *stateLog) save(s state) error {
	if l.folder == "" {
		return nil
	}
	line, err := json.Marshal(s)
	if err != nil {
		return err
	}
	line = append(line, '\n')
	if l.room -= len(line); l.room >= 0 {
		err = durable.Append(l.path(stateFile), line)
	} else {
		l.room, err = stateFileSize, durable.WriteFile(l.path(stateFile), line)
	}
	if err != nil {
		l.room = 0 // the file may end in half a line
	}
	return err
}
