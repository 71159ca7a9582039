package httpapi

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/tidwall/gjson"

	"mqttdb/internal/fault"
)

const (
	counter = prometheus.CounterValue
	gauge   = prometheus.GaugeValue
)

// figure is a metric that is read from the reply to a status request.
type figure struct {
	name, help string
	kind       prometheus.ValueType
	read       func(gjson.Result) (value float64, known bool)
}

// at reads a number or a boolean.
func at(path string) func(gjson.Result) (float64, bool) {
	return func(r gjson.Result) (float64, bool) { return r.Get(path).Float(), r.Get(path).Exists() }
}

func whether(holds func(gjson.Result) bool) func(gjson.Result) (float64, bool) {
	return func(r gjson.Result) (float64, bool) {
		if holds(r) {
			return 1, true
		}
		return 0, true
	}
}

var serverFigures = []figure{
	{"writes_total", "Changes of documents since the database was created.", counter, at("rev")},
	{"documents", "Documents.", gauge, at("documents")},
	{"documents_bytes", "Size of all documents.", gauge, at("bytes")},
	{"log_bytes", "Size of the change log.", gauge, at("log.bytes")},
	{"disk_free_bytes", "Free space on the disk of the data directory.", gauge, at("diskFree")},
	{"ready", "1 while the connected topic is 2.", gauge, at("ready")},
	{"mqtt_clients", "Connections to the embedded broker.", gauge, at("broker.clients")},
	{"cluster_quorum", "1 while this node reaches a quorum of etcd.", gauge, at("cluster.quorum")},
	{"cluster_etcd_bytes", "Bytes in use in etcd.", gauge, at("cluster.bytes")},
	{"cluster_etcd_quota_bytes", "The quota of etcd. Writes are refused at seven eighths of it.", gauge, at("cluster.quota")},
}

// listFigures have one series for each item of a list.
var listFigures = []struct {
	list, label, key string
	figures          []figure
}{
	{"views", "view", "id", []figure{
		{"view_lag", "Changes that the view is behind.", gauge, at("lag")},
		{"view_failing", "1 while the view has an error.", gauge, whether(func(r gjson.Result) bool { return r.Get("error").Exists() })},
		{"view_bytes", "Size of the view's payload.", gauge, at("bytes")},
	}},
	{"archivers", "archiver", "name", []figure{
		{"archiver_lag", "Changes or messages that wait for the archiver.", gauge, at("lag")},
		{"archiver_ok", "1 unless the archiver is retrying or stopped.", gauge, whether(func(r gjson.Result) bool { return r.Get("state").Str == "ok" })},
		{"archiver_archived_total", "Records archived.", counter, at("archived")},
		{"archiver_skipped_total", "Records skipped.", counter, at("skipped")},
		{"archiver_dead_total", "Records that became dead letters.", counter, at("dead")},
	}},
	{"cluster.nodes", "node", "name", []figure{
		{"cluster_node_lag", "Changes that the node is behind.", gauge, at("lag")},
		{"cluster_node_leader", "1 for the leader.", gauge, at("leader")},
	}},
}

func (c *call) metrics() error {
	if !c.user.IsAdmin() {
		return fault.New(fault.Forbidden, "only an administrator may read the metrics")
	}
	status, err := c.ask(fields{"op": "status"})
	if err != nil {
		return err
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { c.collect(status, out) }))
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{DisableCompression: true}).ServeHTTP(c.w, c.r)
	return nil
}

func (s *Server) collect(status gjson.Result, out chan<- prometheus.Metric) {
	describe := func(name, help string, labels prometheus.Labels) *prometheus.Desc {
		return prometheus.NewDesc("mqttdb_"+name, help, nil, labels)
	}
	report := func(figures []figure, source gjson.Result, labels prometheus.Labels) {
		for _, f := range figures {
			if value, known := f.read(source); known {
				out <- prometheus.MustNewConstMetric(describe(f.name, f.help, labels), f.kind, value)
			}
		}
	}
	report(serverFigures, status, nil)
	for _, l := range listFigures {
		for _, item := range status.Get(l.list).Array() {
			report(l.figures, item, prometheus.Labels{l.label: item.Get(l.key).Str})
		}
	}
	out <- prometheus.MustNewConstSummary(describe("commit_seconds", "Time to apply and sync a group of writes.", nil),
		status.Get("commits").Uint(), status.Get("commitSeconds").Float(), nil)
	out <- prometheus.MustNewConstMetric(describe("http_connections", "Open HTTP connections.", nil), gauge, float64(s.connections.Load()))
	out <- prometheus.MustNewConstMetric(describe("http_streams", "Open streams of events.", nil), gauge, float64(s.streams.Load()))
}
