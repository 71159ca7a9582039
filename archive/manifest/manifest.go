// Package manifest lists the files that a sink has created, so that expiry deletes no others.
//
// The list is a log of JSON lines in the archiver's state folder. It is held in memory only
// while a limit is set.
package manifest

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"mqttdb/internal/durable"
)

// File is one file of a sink.
type File struct {
	Name    string    `json:"name"`             // slash-separated, inside the sink's folder
	Written time.Time `json:"written,omitzero"` // expiry also looks at the file's own, later time
	Part    int       `json:"part,omitempty"`   // for the sink's own use
}

type line struct {
	File
	Gone bool `json:"gone,omitempty"`
}

// Limits say which files Expire deletes. Zero is no limit.
type Limits struct {
	MaxAge   time.Duration
	MaxCount int
}

// Manifest is the list of one sink. It keeps no file open, and one goroutine uses it.
type Manifest struct {
	path   string
	root   *os.Root
	limits Limits
	files  map[string]*entry // nil without limits
	lines  int               // in the log
}

type entry struct {
	File
	line int // orders the files by creation
}

// Open reads the list of the files under root. Each folder has its own list, so pointing an
// archiver at another folder never endangers the files there.
func Open(stateDir string, root *os.Root, limits Limits) (*Manifest, error) {
	dir, err := filepath.Abs(root.Name())
	if err != nil {
		return nil, err
	}
	if err := durable.MkdirAll(stateDir); err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(dir))
	m := &Manifest{path: filepath.Join(stateDir, fmt.Sprintf("manifest-%x.jsonl", sum[:6])), root: root, limits: limits}
	if _, err := os.Stat(m.path); errors.Is(err, fs.ErrNotExist) {
		if err := durable.WriteFile(m.path, nil); err != nil {
			return nil, err
		}
	}
	if limits == (Limits{}) {
		return m, nil
	}
	m.files = map[string]*entry{}
	return m, m.read(m.apply)
}

// Add lists files durably, with one sync. A name that is listed already becomes the newest.
func (m *Manifest) Add(files ...File) error {
	lines := make([]line, len(files))
	for i, f := range files {
		lines[i].File = f
	}
	return m.append(lines)
}

// Each visits the listed files, oldest first. Some may be deleted by now, or come twice.
func (m *Manifest) Each(visit func(File)) error {
	return m.read(func(l line) {
		if !l.Gone {
			visit(l.File)
		}
	})
}

func (m *Manifest) apply(l line) {
	m.lines++
	if l.Gone {
		delete(m.files, l.Name)
	} else if m.files != nil {
		m.files[l.Name] = &entry{l.File, m.lines}
	}
}

func (m *Manifest) read(visit func(line)) error {
	f, err := os.Open(m.path)
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	scanner := bufio.NewScanner(f)
	scanner.Buffer(nil, 1<<30) // a power cut can leave a long run of zeros
	for scanner.Scan() {
		var l line
		if json.Unmarshal(scanner.Bytes(), &l) == nil { // otherwise torn, and never confirmed
			visit(l)
		}
	}
	return scanner.Err()
}

func (m *Manifest) append(lines []line) error {
	if len(lines) == 0 {
		return nil
	}
	text, err := encode(lines)
	if err != nil {
		return err
	}
	if err := durable.Append(m.path, text); err != nil {
		return err
	}
	for _, l := range lines {
		m.apply(l)
	}
	return nil
}

// encode starts each line with its break, which also ends a torn line before it.
func encode(lines []line) ([]byte, error) {
	var text []byte
	for _, l := range lines {
		object, err := json.Marshal(l)
		if err != nil {
			return nil, err
		}
		text = append(append(text, '\n'), object...)
	}
	return text, nil
}
