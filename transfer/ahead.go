package transfer

import (
	"errors"

	"mqttdb/internal/jsondoc"
)

const chunkBytes = 64 << 10

var errAbandoned = errors.New("nobody takes the documents any more")

// chunk is some documents, and the memory of their ids and bodies.
type chunk struct {
	documents []document
	text      []byte
}

// readAhead is read(take) with read on a goroutine of its own, so that checking a file uses two cores.
func readAhead(read func(take func(document) error) error, take func(document) error) error {
	chunks, abandoned := make(chan chunk, 2), make(chan struct{})
	defer func() {
		close(abandoned)
		for range chunks { // until read has tidied up
			continue
		}
	}()
	var readErr error
	go func() {
		defer close(chunks)
		var c chunk
		pass := func() error {
			select {
			case chunks <- c:
				c = chunk{make([]document, 0, len(c.documents)), make([]byte, 0, chunkBytes+chunkBytes/8)}
				return nil
			case <-abandoned:
				return errAbandoned
			}
		}
		readErr = read(func(d document) error {
			start := len(c.text)
			c.text = append(append(c.text, d.id...), d.body...)
			d.id, d.body = jsondoc.Borrow(c.text[start:start+len(d.id)]), c.text[start+len(d.id):]
			if c.documents = append(c.documents, d); len(c.text) < chunkBytes {
				return nil
			}
			return pass()
		})
		_ = pass() // a fault in one of these comes before that of read
	}()
	for c := range chunks {
		for _, d := range c.documents {
			if err := take(d); err != nil {
				return err
			}
		}
	}
	return readErr
}
