package child

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// The range lies below the ports that systems give to outgoing connections.
const firstPort, portCount = 12000, 20000

// forking keeps a new process from inheriting, until its exec, the socket that tests a port.
var forking sync.Mutex

// ReserveAddr returns a loopback address whose TCP port is free and stays so, also while
// its server restarts. Holding the UDP port of the same number until release keeps out
// every other caller, in any process.
func ReserveAddr() (addr string, release func(), err error) {
	forking.Lock()
	defer forking.Unlock()
	for range 100 {
		addr = fmt.Sprint("127.0.0.1:", firstPort+rand.IntN(portCount))
		if release, err = reserve(addr); err == nil {
			return addr, release, nil
		}
	}
	return "", nil, fmt.Errorf("no free port: %w", err)
}

func reserve(addr string) (release func(), err error) {
	claim, err := net.ListenPacket("udp", addr)
	if err != nil {
		return nil, err
	}
	release = func() { _ = claim.Close() }
	probe, err := net.Listen("tcp", addr)
	if err != nil {
		release()
		return nil, err
	}
	return release, probe.Close()
}
