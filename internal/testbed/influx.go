package testbed

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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

// Debian's build spells the reporting switch one way, InfluxData's the other.
const influxConf = `reporting-enabled = false
reporting-disabled = true
bind-address = %q
[meta]
dir = "meta"
[data]
dir = "data"
wal-dir = "wal"
[monitor]
store-enabled = false
[http]
bind-address = %q
log-enabled = false
%s
`

// Influx is a private InfluxDB 1.x. It keeps its data over a restart.
type Influx struct {
	*child.Process
	Addr string

	t   testing.TB
	dir string
}

// StartInflux starts a server with the given further lines in its [http] section.
func StartInflux(t testing.TB, settings ...string) *Influx {
	t.Helper()
	i := &Influx{Addr: FreeAddr(t), t: t, dir: t.TempDir()}
	conf := fmt.Sprintf(influxConf, FreeAddr(t), i.Addr, strings.Join(settings, "\n"))
	if err := os.WriteFile(filepath.Join(i.dir, "influxdb.conf"), []byte(conf), 0o600); err != nil {
		t.Fatal(err)
	}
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
	cmd := exec.Command(Need(i.t, "influxd"), "run", "-config", "influxdb.conf")
	cmd.Dir = i.dir
	i.Process = Start(i.t, cmd)
	if err := i.AwaitListener(i.Addr); err != nil {
		i.t.Fatal(err)
	}
}

// Stop shuts the server down.
func (i *Influx) Stop() { i.End(syscall.SIGTERM) }

// Row is a result of a query, by column, without the empty ones. Numbers are json.Number,
// and "time" is in nanoseconds.
type Row map[string]any

// Points returns all points of a measurement in InfluxDatabase, oldest first.
func (i *Influx) Points(measurement string) []Row {
	i.t.Helper()
	return i.Query(fmt.Sprintf("SELECT * FROM %q", measurement))
}

// Query runs one InfluxQL statement on InfluxDatabase.
func (i *Influx) Query(statement string) []Row {
	i.t.Helper()
	rows, err := i.query(statement)
	if err != nil {
		i.t.Fatalf("%s: %v", statement, err)
	}
	return rows
}

func (i *Influx) query(statement string) ([]Row, error) {
	login := url.Values{"u": {InfluxUser}, "p": {InfluxPassword}}.Encode()
	response, err := http.PostForm(i.URL()+"/query?"+login, url.Values{"db": {InfluxDatabase}, "epoch": {"ns"}, "q": {statement}})
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	var answer struct {
		Error   string
		Results [1]struct {
			Error  string
			Series []struct {
				Columns []string
				Values  [][]any
			}
		}
	}
	decoder := json.NewDecoder(response.Body)
	decoder.UseNumber()
	if err := decoder.Decode(&answer); err != nil {
		return nil, err
	}
	if message := answer.Error + answer.Results[0].Error; message != "" {
		return nil, errors.New(message)
	}
	var rows []Row
	for _, series := range answer.Results[0].Series {
		for _, values := range series.Values {
			row := Row{}
			for column, value := range values {
				if value != nil {
					row[series.Columns[column]] = value
				}
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}
