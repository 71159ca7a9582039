package testbed

import (
	"errors"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	mqtt "github.com/eclipse/paho.mqtt.golang"

	"mqttdb/internal/child"
)

// Server is a process of the real binary. Its fields can be changed before each start.
type Server struct {
	*child.Process
	Addr     string   // where clients connect
	External bool     // it is a client of the broker at Addr, and embeds none
	Name     string   // --name
	Dir      string   // --data-dir
	Args     []string // further flags; the web interface is off unless they hold --web-port
	// Login, if set, is applied to the clients that Start and Connect make.
	Login func(*mqtt.ClientOptions)

	t testing.TB
}

// NewServer prepares a server on an empty data directory. With a nil broker it embeds its own.
func NewServer(t testing.TB, broker *Mosquitto, args ...string) *Server {
	t.Helper()
	s := &Server{External: broker != nil, Name: "$db", Dir: t.TempDir(), Args: args, t: t}
	if s.External {
		s.Addr = broker.Addr
	} else {
		s.Addr = FreeAddr(t)
	}
	return s
}

// StartServer is NewServer and Start.
func StartServer(t testing.TB, broker *Mosquitto, args ...string) *Server {
	t.Helper()
	s := NewServer(t, broker, args...)
	s.Start()
	return s
}

// OnBothBrokers runs a test twice in parallel: with nil, which stands for the embedded
// broker, and with a mosquitto of these settings.
func OnBothBrokers(t *testing.T, test func(t *testing.T, broker *Mosquitto), settings ...string) {
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		test(t, nil)
	})
	t.Run("mosquitto", func(t *testing.T) {
		t.Parallel()
		test(t, StartMosquitto(t, settings...))
	})
}

// Command is what Start runs.
func (s *Server) Command() *exec.Cmd {
	s.t.Helper()
	args := []string{"--listen", s.Addr}
	if s.External {
		args = []string{"--url", "mqtt://" + s.Addr}
	}
	if !slices.Contains(s.Args, "--web-port") {
		args = append(args, "--web-disable")
	}
	return Command(s.t, slices.Concat(args, []string{"--name", s.Name, "--data-dir", s.Dir}, s.Args)...)
}

// Start runs the server and waits until connected is 2.
func (s *Server) Start() {
	s.t.Helper()
	s.StartCommand(s.Command())
}

// StartCommand is Start for an altered Command.
func (s *Server) StartCommand(cmd *exec.Cmd) {
	s.t.Helper()
	connected := s.Name + "/connected"
	var watch *Client
	if s.External { // subscribe first: a retained 2 could be the last run's
		watch = s.Connect(connected)
	}
	s.Process = Start(s.t, cmd)
	if !s.External {
		if err := s.AwaitListener(s.Addr); err != nil {
			s.t.Fatal(err)
		}
		watch = s.Connect(connected)
	}
	defer watch.Close()
	ready := func(m Message) bool { return m.Payload == "2" && (!s.External || !m.Retained) }
	err := s.Await(func() error {
		if !slices.ContainsFunc(watch.Messages(), ready) {
			return errors.New("connected never became 2")
		}
		return nil
	})
	if err != nil {
		s.t.Fatal(err)
	}
}

// Connect returns a new client that is subscribed to the filters, which are whole topics.
func (s *Server) Connect(filters ...string) *Client {
	s.t.Helper()
	if s.Login != nil {
		return Connect(s.t, s.Addr, s.Login).Subscribe(filters...)
	}
	return Connect(s.t, s.Addr).Subscribe(filters...)
}

// Stop sends SIGTERM and requires a clean exit.
func (s *Server) Stop() {
	s.t.Helper()
	if code := s.End(syscall.SIGTERM); code != 0 {
		s.t.Fatalf("exit code %d after SIGTERM", code)
	}
}

// Kill ends the server without warning.
func (s *Server) Kill() { s.End(os.Kill) }

// Restart is Stop and Start.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	s.Start()
}
