package archive

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"mqttdb/internal/durable"
)

// state is all that an archiver saves after a batch, in one atomic write.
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

const stateFile = "state.json"

func (f folder) load() (saved state, err error) {
	if f == "" {
		return saved, nil
	}
	text, err := os.ReadFile(f.path(stateFile))
	if errors.Is(err, fs.ErrNotExist) {
		return saved, durable.MkdirAll(string(f))
	} else if err != nil {
		return saved, err
	}
	if err := json.Unmarshal(text, &saved); err != nil {
		return saved, fmt.Errorf("%s is damaged: %w", f.path(stateFile), err)
	}
	return saved, nil
}

func (f folder) save(s state) error {
	if f == "" {
		return nil
	}
	text, err := json.Marshal(s)
	if err != nil {
		return err
	}
	return durable.WriteFile(f.path(stateFile), text)
}
