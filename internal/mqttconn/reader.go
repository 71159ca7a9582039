package mqttconn

import (
	"errors"
	"io"
	"net"
	"os"
	"time"
)

// gatherTime is spent before a read in a burst. A broker writes each acknowledgement on its own,
// and waking up for each costs both sides more than the wait.
const gatherTime = 200 * time.Microsecond

// reader reads from a broker, and gives up on a silent one. Only time spent reading counts,
// so a receiver that holds messages back does not lose the connection.
type reader struct {
	conn        net.Conn
	patience    time.Duration
	busy        func() bool
	acknowledge func()
	drained     bool // the last read left nothing
}

func (r *reader) Read(p []byte) (int, error) {
	if r.drained {
		r.acknowledge()
		if r.busy() {
			time.Sleep(gatherTime)
		}
	}
	_ = r.conn.SetReadDeadline(time.Now().Add(r.patience)) // a closed connection fails the read as well
	n, err := r.conn.Read(p)
	r.drained = n < len(p)
	switch {
	case errors.Is(err, io.EOF):
		err = errors.New("the broker closed the connection")
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = errors.New("the broker has stopped answering")
	}
	return n, err
}
