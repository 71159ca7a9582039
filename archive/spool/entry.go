package spool

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"
)

// Entry is a message, or a document of a snapshot.
type Entry struct {
	Time    int64  // Unix nanoseconds
	Seq     uint64 // the packet id, or the database revision
	Topic   string
	Payload string

	QoS           byte
	Dup, Retained bool
	Cut           bool // Payload is only the start of one that was too large
}

// A segment is a run of frames: the length of a body, its CRC-32C, and the body.
// The body of an entry is Time, Seq, the length of Topic, QoS, three flags, Topic and Payload.
const (
	frameHead = 4 + 4
	entryHead = 8 + 8 + 4 + 1 + 3
)

var (
	errDamaged = errors.New("damaged")
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	le         = binary.LittleEndian
)

// appendFrame frames what addBody appends. The checksum covers the length, so that zeros are no frame.
func appendFrame(dst []byte, addBody func([]byte) []byte) []byte {
	start := len(dst)
	dst = addBody(append(dst, make([]byte, frameHead)...))
	head, body := dst[start:start+frameHead], dst[start+frameHead:]
	le.PutUint32(head, uint32(len(body)))
	le.PutUint32(head[4:], checksum(head, body))
	return dst
}

func checksum(head, body []byte) uint32 {
	return crc32.Update(crc32.Checksum(head[:4], castagnoli), castagnoli, body)
}

func (e *Entry) appendTo(dst []byte) []byte {
	dst = le.AppendUint64(dst, uint64(e.Time))
	dst = le.AppendUint64(dst, e.Seq)
	dst = le.AppendUint32(dst, uint32(len(e.Topic)))
	dst = append(dst, e.QoS, bit(e.Dup), bit(e.Retained), bit(e.Cut))
	return append(append(dst, e.Topic...), e.Payload...)
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}

// frames reads a segment from offset to end.
type frames struct {
	in          *bufio.Reader
	offset, end int64
	buffer      []byte
}

func newFrames(file io.ReaderAt, offset, end int64) *frames {
	return &frames{in: bufio.NewReaderSize(io.NewSectionReader(file, offset, end-offset), 64<<10), offset: offset, end: end}
}

// next returns a body that is valid until the next call.
func (f *frames) next() ([]byte, error) {
	room := f.end - f.offset - frameHead
	if room < 0 {
		return nil, errDamaged
	}
	head, err := f.in.Peek(frameHead)
	if err != nil {
		return nil, err
	}
	size := int64(le.Uint32(head))
	if size > room {
		return nil, errDamaged
	}
	f.buffer = slices.Grow(f.buffer[:0], int(frameHead+size))[:frameHead+size]
	if _, err := io.ReadFull(f.in, f.buffer); err != nil {
		return nil, err
	}
	head, body := f.buffer[:frameHead], f.buffer[frameHead:]
	if le.Uint32(head[4:]) != checksum(head, body) {
		return nil, errDamaged
	}
	f.offset += frameHead + size
	return body, nil
}

func (f *frames) entry() (Entry, error) {
	body, err := f.next()
	if err != nil {
		return Entry{}, err
	}
	if len(body) < entryHead || int64(le.Uint32(body[16:])) > int64(len(body)-entryHead) {
		return Entry{}, errDamaged
	}
	text, topicSize := body[entryHead:], le.Uint32(body[16:])
	return Entry{
		Time: int64(le.Uint64(body)), Seq: le.Uint64(body[8:]),
		QoS: body[20], Dup: body[21] != 0, Retained: body[22] != 0, Cut: body[23] != 0,
		Topic: string(text[:topicSize]), Payload: string(text[topicSize:]),
	}, nil
}
