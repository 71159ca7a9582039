package file

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"os"
	"path/filepath"

	"mqttdb/internal/durable"
)

// journal holds one entry, as a line of a checksum and JSON. Each overwrites the last in place,
// which takes one sync. A torn entry counts as none, as no file is touched before that sync.
type journal struct{ file *os.File }

// entry is what a batch is about to do.
type entry struct {
	Batch   uint64
	Dir     string
	Changes []*change
}

func openJournal(path string) (*journal, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return &journal{file}, durable.SyncDir(filepath.Dir(path))
}

func (j *journal) write(e entry) error {
	text, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if _, err := j.file.WriteAt(fmt.Appendf(nil, "%s %s\n", checksum(text), text), 0); err != nil {
		return err
	}
	return j.file.Sync()
}

// read returns the zero entry if there is none.
func (j *journal) read() (entry, error) {
	var e entry
	line, err := bufio.NewReader(io.NewSectionReader(j.file, 0, math.MaxInt64)).ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return e, err
	}
	sum, text, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
	if string(sum) != checksum(text) {
		return e, nil
	}
	err = json.Unmarshal(text, &e)
	return e, err
}

func (j *journal) clear() error { return errors.Join(j.file.Truncate(0), j.file.Sync()) }

func checksum(text []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(text)) }
