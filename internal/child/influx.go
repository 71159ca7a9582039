package child

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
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

// Influx starts an InfluxDB 1.x on addr, with its files in dir, and returns once it listens.
// The settings are further lines of its [http] section.
func Influx(dir, addr string, settings ...string) (*Process, error) {
	const anyPort = "127.0.0.1:0"
	conf := fmt.Sprintf(influxConf, anyPort, addr, strings.Join(settings, "\n"))
	return startServer(dir, addr, conf, "influxd", "run", "-config")
}

// Row is a result of a query, by column, without the empty ones. Numbers are json.Number,
// and "time" is in nanoseconds.
type Row map[string]any

// QueryInflux runs one InfluxQL statement on the server at a base URL, which may hold a login.
func QueryInflux(server, database, statement string) ([]Row, error) {
	response, err := http.PostForm(server+"/query", url.Values{"db": {database}, "epoch": {"ns"}, "q": {statement}})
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
