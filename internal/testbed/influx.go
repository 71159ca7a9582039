package testbed

import (
	"fmt"
	"syscall"
	"testing"

	"mqttdb/internal/child"
)

// The database that StartInflux creates, and the user that it knows.
const (
	InfluxDatabase = "test"
	InfluxUser     = "writer"
	InfluxPassword = "open-sesame"
)

// Influx is a private InfluxDB 1.x. It keeps its data over a restart.
type Influx struct {
	*child.Process
	Addr string

	t        testing.TB
	dir      string
	settings []string
}

// StartInflux starts a server with the given further lines in its [http] section.
func StartInflux(t testing.TB, settings ...string) *Influx {
	t.Helper()
	i := &Influx{Addr: FreeAddr(t), t: t, dir: t.TempDir(), settings: settings}
	i.Start()
	i.Query(fmt.Sprintf("CREATE USER %s WITH PASSWORD '%s' WITH ALL PRIVILEGES", InfluxUser, InfluxPassword))
	i.Query("CREATE DATABASE " + InfluxDatabase)
	return i
}

// URL is the server's base URL.
func (i *Influx) URL() string { return "http://" + i.Addr }

// Start brings a stopped server back on the same address.
func (i *Influx) Start() {
	i.t.Helper()
	Need(i.t, "influxd")
	p, err := child.Influx(i.dir, i.Addr, i.settings...)
	if err != nil {
		i.t.Fatal(err)
	}
	i.Process = p
	supervise(i.t, "influxd", p)
}

// Stop shuts the server down.
func (i *Influx) Stop() { i.End(syscall.SIGTERM) }

// Row is a result of a query.
type Row = child.Row

// Points returns all points of a measurement in InfluxDatabase, oldest first.
func (i *Influx) Points(measurement string) []Row {
	i.t.Helper()
	return i.Query(fmt.Sprintf("SELECT * FROM %q", measurement))
}

// Query runs one InfluxQL statement on InfluxDatabase.
func (i *Influx) Query(statement string) []Row {
	i.t.Helper()
	rows, err := child.QueryInflux("http://"+InfluxUser+":"+InfluxPassword+"@"+i.Addr, InfluxDatabase, statement)
	if err != nil {
		i.t.Fatalf("%s: %v", statement, err)
	}
	return rows
}
