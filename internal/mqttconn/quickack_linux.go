package mqttconn

import (
	"net"
	"syscall"
)

// quickAck returns a function that has TCP acknowledge what has arrived at once. A broker that
// leaves Nagle's algorithm on, as mosquitto does, otherwise holds its next packet back for 40 ms.
func quickAck(conn net.Conn) func() {
	switch conn := conn.(type) {
	case interface{ NetConn() net.Conn }: // TLS or WebSocket
		return quickAck(conn.NetConn())
	case *net.TCPConn:
		if raw, err := conn.SyscallConn(); err == nil {
			set := func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) }
			return func() { _ = raw.Control(set) }
		}
	}
	return func() {}
}
