package child

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Etcd is a private etcd cluster on loopback.
type Etcd struct {
	Members []*EtcdMember
	ports   []func()
}

// EtcdMember is one process of an Etcd.
type EtcdMember struct {
	*Process
	Addr string // where clients connect
	args []string
}

// StartEtcd starts a cluster that keeps its data in dir, and waits until it has a leader.
// All members get the further flags.
func StartEtcd(dir string, members int, flags ...string) (*Etcd, error) {
	e := new(Etcd)
	if err := e.start(dir, members, flags); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func (e *Etcd) start(dir string, members int, flags []string) error {
	var addrs, peers []string
	for range 2 * members {
		addr, release, err := ReserveAddr()
		if err != nil {
			return err
		}
		addrs, e.ports = append(addrs, addr), append(e.ports, release)
	}
	for i, addr := range addrs[members:] {
		peers = append(peers, fmt.Sprintf("etcd%d=http://%s", i, addr))
	}
	for i, addr := range addrs[:members] {
		name, peer, _ := strings.Cut(peers[i], "=")
		m := &EtcdMember{Addr: addr, args: append([]string{
			"--name", name, "--data-dir", filepath.Join(dir, name), "--initial-cluster", strings.Join(peers, ","),
			"--listen-client-urls", "http://" + addr, "--advertise-client-urls", "http://" + addr,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--logger", "zap", "--log-level", "error",
		}, flags...)}
		if err := m.Start(); err != nil {
			return err
		}
		e.Members = append(e.Members, m)
	}
	for _, m := range e.Members {
		if err := m.Await(m.Healthy); err != nil {
			return fmt.Errorf("%w\n%s", err, m.Log())
		}
	}
	return nil
}

// Start brings the member up with further flags, and does not wait for it.
func (m *EtcdMember) Start(flags ...string) error {
	path, err := Find("etcd")
	if err == nil {
		m.Process, err = Start(exec.Command(path, append(m.args, flags...)...))
	}
	return err
}

// Healthy fails unless the member serves clients and has a quorum.
func (m *EtcdMember) Healthy() error {
	response, err := (&http.Client{Timeout: 2 * time.Second}).Get("http://" + m.Addr + "/health")
	if err != nil {
		return err
	}
	if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
		return fmt.Errorf("etcd at %s: %s", m.Addr, response.Status)
	}
	return nil
}

// URLs returns those of all members.
func (e *Etcd) URLs() (urls []string) {
	for _, m := range e.Members {
		urls = append(urls, "http://"+m.Addr)
	}
	return urls
}

// Close kills the members.
func (e *Etcd) Close() {
	for _, m := range e.Members {
		m.End(os.Kill)
	}
	for _, release := range e.ports {
		release()
	}
}
