// Package scratch keeps data that has to be read more than once, or only later, out of memory.
package scratch

import (
	"fmt"
	"io"
	"math"
	"os"

	"github.com/klauspost/compress/s2"
)

const blockSize = 256 << 10

// File is a compressed temporary file that only its owner can read.
type File struct{ file *os.File }

// Fill returns a new File with what write gives it.
func Fill(write func(io.Writer) error) (*File, error) {
	file, err := os.CreateTemp("", "mqttdb-")
	if err != nil {
		return nil, describe(err)
	}
	_ = os.Remove(file.Name()) // where that works on an open file, not even a kill leaves it behind
	f, writer := &File{file}, s2.NewWriter(file, s2.WriterBlockSize(blockSize), s2.WriterConcurrency(2))
	err = write(writer)
	if failure := writer.Close(); failure != nil {
		err = describe(failure)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

func describe(err error) error {
	return fmt.Errorf("writing a temporary file (TMPDIR chooses the place): %w", err)
}

// Open returns a reader from the start.
func (f *File) Open() io.Reader {
	return s2.NewReader(io.NewSectionReader(f.file, 0, math.MaxInt64), s2.ReaderMaxBlockSize(blockSize))
}

// Close deletes the file.
func (f *File) Close() {
	_ = f.file.Close()
	_ = os.Remove(f.file.Name())
}
