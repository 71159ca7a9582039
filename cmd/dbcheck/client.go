package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync/atomic"
	"time"
)

// client is a bare MQTT 3.1.1 client that subscribes at QoS 0. It has no goroutines and batches its
// writes, so that generating load takes little of the CPU it shares with the server.
type client struct {
	conn    net.Conn
	in      *bufio.Reader
	out     *bufio.Writer
	prefix  string    // instance name and "/", added to and cut from every topic
	qos     byte      // of what it publishes: 0 or 1
	sent    uint16    // the last packet id
	backlog []message // arrived while waiting for an acknowledgement
}

type message struct {
	topic    string
	payload  []byte
	retained bool
}

const (
	connectPacket   = 0x10
	connackPacket   = 0x20
	publishPacket   = 0x30
	subscribePacket = 0x82
	subackPacket    = 0x90
)

var clientCount atomic.Int64

func dial(addr string, filters ...string) (*client, error) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return nil, err
	}
	c := &client{conn: conn, prefix: instance + "/"}
	c.in, c.out = bufio.NewReaderSize(c, 256<<10), bufio.NewWriterSize(c, 64<<10)

	id := fmt.Sprint("dbcheck-", clientCount.Add(1))
	c.write(connectPacket, field("MQTT"), []byte{4, 2, 0, 0}, field(id))
	err = c.await(connackPacket)
	for _, filter := range filters {
		if err == nil {
			c.write(subscribePacket, []byte{0, 1}, field(c.prefix+filter), []byte{0})
			err = c.await(subackPacket)
		}
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *client) close() { _ = c.conn.Close() }

// Read sends what is queued before it blocks on the socket.
func (c *client) Read(p []byte) (int, error) {
	if err := c.out.Flush(); err != nil {
		return 0, err
	}
	return c.conn.Read(p)
}

// Write gives up on a broker that has stopped reading.
func (c *client) Write(p []byte) (int, error) {
	_ = c.conn.SetWriteDeadline(time.Now().Add(stallTime))
	return c.conn.Write(p)
}

// publish queues a message; it leaves at the next flush or blocking read.
func (c *client) publish(topic string, payload []byte, retain bool) {
	kind := publishPacket | c.qos<<1
	if retain {
		kind |= 1
	}
	c.sent = c.sent%math.MaxUint16 + 1
	packetID := [2]byte{byte(c.sent >> 8), byte(c.sent)}
	c.write(kind, field(c.prefix+topic), packetID[:2*c.qos], payload)
}

// next returns the next message, or an error that is os.ErrDeadlineExceeded.
func (c *client) next(deadline time.Time) (message, error) {
	for len(c.backlog) == 0 {
		if _, _, err := c.read(deadline); err != nil {
			return message{}, err
		}
	}
	m := c.backlog[0]
	c.backlog = c.backlog[1:]
	return m, nil
}

func (c *client) await(want byte) error {
	deadline := time.Now().Add(30 * time.Second)
	for {
		kind, body, err := c.read(deadline)
		switch {
		case err != nil:
			return err
		case kind != want:
		case body[len(body)-1] != 0:
			return errors.New("the broker refused the connection or subscription")
		default:
			return nil
		}
	}
}

// read takes one packet off the wire; a PUBLISH also goes to the backlog.
func (c *client) read(deadline time.Time) (byte, []byte, error) {
	if c.in.Buffered() == 0 {
		_ = c.conn.SetReadDeadline(deadline)
		if _, err := c.in.Peek(1); err != nil {
			return 0, nil, err
		}
		_ = c.conn.SetReadDeadline(time.Now().Add(30 * time.Second)) // never give up inside a packet
	} else if c.in.Buffered() < 4096 {
		_ = c.conn.SetReadDeadline(time.Now().Add(30 * time.Second))
	}
	kind, err := c.in.ReadByte()
	if err != nil {
		return 0, nil, err
	}
	size, err := binary.ReadUvarint(c.in)
	if err != nil {
		return 0, nil, err
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c.in, body); err != nil {
		return 0, nil, err
	}
	if kind&0xf0 == publishPacket {
		end := 2 + int(binary.BigEndian.Uint16(body))
		c.backlog = append(c.backlog, message{string(body[2+len(c.prefix) : end]), body[end:], kind&1 == 1})
	}
	return kind, body, nil
}

func (c *client) write(kind byte, parts ...[]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	_, _ = c.out.Write(binary.AppendUvarint([]byte{kind}, uint64(size)))
	for _, part := range parts {
		_, _ = c.out.Write(part) // bufio keeps the first error for Flush
	}
}

func field(s string) []byte {
	return append(binary.BigEndian.AppendUint16(nil, uint16(len(s))), s...)
}
