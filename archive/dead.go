package archive

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"mqttdb/internal/durable"
)

const (
	deadFileSize = 64 << 20
	deadFiles    = 4
)

// deadLetter is a line of dead.jsonl.
type deadLetter struct {
	Time    time.Time `json:"time"`
	Topic   string    `json:"topic"`
	Reason  string    `json:"reason"`
	Payload []byte    `json:"payload"`
}

func (f folder) deadPath(age int) string {
	if age == 0 {
		return f.path("dead.jsonl")
	}
	return f.path(fmt.Sprintf("dead.%d.jsonl", age))
}

// bury appends letters to the first saved bytes of the file, and returns its new size. Anything
// after those bytes is from an attempt that was not saved, and would now be written a second time.
func (f folder) bury(letters []deadLetter, saved int64) (size int64, err error) {
	if f == "" || len(letters) == 0 {
		return saved, nil
	}
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	encoder.SetEscapeHTML(false)
	for _, letter := range letters {
		if err := encoder.Encode(letter); err != nil {
			return 0, err
		}
	}
	file, err := os.OpenFile(f.deadPath(0), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	start := min(saved, info.Size()) // the user may have emptied it
	if err := file.Truncate(start); err != nil {
		return 0, err
	}
	if _, err := file.WriteAt(lines.Bytes(), start); err != nil {
		return 0, err
	}
	return start + int64(lines.Len()), errors.Join(file.Sync(), durable.SyncDir(string(f)))
}

// rotateDead makes way for a new file. It may be repeated after a crash or an error.
func (f folder) rotateDead() error {
	free := 0
	for ; free < deadFiles-1; free++ {
		if _, err := os.Stat(f.deadPath(free)); errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	for age := free; age > 0; age-- {
		if err := os.Rename(f.deadPath(age-1), f.deadPath(age)); err != nil {
			return err
		}
	}
	return nil
}
