package e2e

import (
	"io"
	"math"
	"net"
	"testing"

	"mqttdb/internal/testbed"
)

// faultyLink returns an address that leads to the broker. It cuts its first connection
// once that many bytes have come from the broker; later connections stay.
func faultyLink(t *testing.T, broker string, bytes int64) string {
	listener, err := net.Listen("tcp", testbed.FreeAddr(t))
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for limit := bytes; ; limit = math.MaxInt64 {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", broker)
			if err != nil {
				_ = near.Close()
				continue
			}
			go relay(near, far, limit)
			go relay(far, near, math.MaxInt64)
		}
	}()
	return listener.Addr().String()
}

func relay(to, from net.Conn, limit int64) {
	_, _ = io.CopyN(to, from, limit)
	_, _ = to.Close(), from.Close()
}
