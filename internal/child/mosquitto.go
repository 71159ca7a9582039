package child

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// TunedMosquitto holds the settings without which mosquitto adds 40 ms stalls and drops bursts.
const TunedMosquitto = "set_tcp_nodelay true\nmax_queued_messages 0"

// Mosquitto starts a broker for anonymous clients on addr, with its files in dir, and returns
// once it listens. The settings are further lines of mosquitto.conf.
func Mosquitto(dir, addr string, settings ...string) (*Process, error) {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return nil, err
	}
	// Started by root it would change its user, and with that lose its parent-death signal.
	conf := fmt.Sprintf("user root\nlistener %s %s\nallow_anonymous true\n%s\n", port, host, strings.Join(settings, "\n"))
	return startServer(dir, addr, conf, "mosquitto", "-c")
}

// startServer runs a program in dir, with the name of a file that holds conf after its arguments.
func startServer(dir, addr, conf, program string, args ...string) (*Process, error) {
	path, err := Find(program)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, program+".conf"), []byte(conf), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command(path, append(args, program+".conf")...)
	cmd.Dir = dir
	p, err := Start(cmd)
	if err != nil {
		return nil, err
	}
	if err := p.AwaitListener(addr); err != nil {
		p.End(os.Kill)
		return nil, fmt.Errorf("%s did not start: %w; log: %s", program, err, p.Log())
	}
	return p, nil
}

// AwaitListener waits until addr accepts a connection.
func (p *Process) AwaitListener(addr string) error {
	return p.Await(func() error {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
