package testbed

import (
	"syscall"
	"testing"

	"mqttdb/internal/child"
)

// Tuned is the setting for StartMosquitto that lifts its queue limit and its 40 ms stalls.
const Tuned = child.TunedMosquitto

// Mosquitto is a private broker. It keeps nothing over a restart without "persistence true".
type Mosquitto struct {
	*child.Process
	Addr string

	t        testing.TB
	dir      string
	settings []string
}

// StartMosquitto starts a broker with mosquitto's defaults, anonymous access and
// the given further lines of mosquitto.conf.
func StartMosquitto(t testing.TB, settings ...string) *Mosquitto {
	t.Helper()
	Need(t, "mosquitto")
	m := &Mosquitto{Addr: FreeAddr(t), t: t, dir: t.TempDir(), settings: settings}
	m.Start()
	return m
}

// URL is the broker's address as --url takes it.
func (m *Mosquitto) URL() string { return "mqtt://" + m.Addr }

// Start brings a stopped broker back on the same address.
func (m *Mosquitto) Start() {
	m.t.Helper()
	var err error
	if m.Process, err = child.Mosquitto(m.dir, m.Addr, m.settings...); err != nil {
		m.t.Fatal(err)
	}
	supervise(m.t, "mosquitto", m.Process)
}

// Stop shuts the broker down.
func (m *Mosquitto) Stop() { m.End(syscall.SIGTERM) }

// Restart is Stop and Start.
func (m *Mosquitto) Restart() {
	m.t.Helper()
	m.Stop()
	m.Start()
}
