package store

import (
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
)

// witness is a file that names the greatest key known to be synced.
//
// badger takes damage in its write-ahead log for the torn end of a crash, and drops all that
// follows without a word. The witness tells the two apart. It is written after the sync and never
// synced itself, so it can lag behind the data but not run ahead.
type witness struct {
	file *os.File
	key  string
}

func openWitness(path string) (*witness, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(file)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	w := &witness{file: file}
	if len(data) > 5 && len(data) >= 5+int(data[4]) {
		if key := data[5 : 5+int(data[4])]; binary.BigEndian.Uint32(data) == crc32.ChecksumIEEE(key) {
			w.key = string(key)
		}
	}
	return w, nil
}

func (w *witness) saw(key string) {
	if key <= w.key {
		return
	}
	w.key = key
	data := binary.BigEndian.AppendUint32(make([]byte, 0, 64), crc32.ChecksumIEEE([]byte(key)))
	_, _ = w.file.WriteAt(append(append(data, byte(len(key))), key...), 0) // lagging is harmless
}
