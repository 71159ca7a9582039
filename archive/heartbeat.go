package archive

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"time"

	"mqttdb/archive/httpsend"
	"mqttdb/archive/sink"
)

const heartbeatTimeout = 10 * time.Second

func (h Heartbeat) healthy(s Status) bool {
	return s.Connected && s.State == StateOK && (h.Threshold == 0 || time.Since(s.LastArchived) <= h.Threshold)
}

// beat calls the heartbeat URL in each interval in which the archiver is healthy, until ctx ends.
func (p *pipeline) beat(ctx context.Context) {
	monitor, _ := httpsend.ParseURL(p.Heartbeat.URL)        // validated
	client, _ := httpsend.New(heartbeatTimeout, sink.TLS{}) // only certificate files can fail
	defer client.Close()
	every(ctx, p.Heartbeat.Interval, func() {
		if !p.Heartbeat.healthy(p.status()) {
			return
		}
		_, err := client.Do(ctx, http.MethodGet, monitor, nil, nil)
		if refusal, ok := errors.AsType[*httpsend.StatusError](err); ok {
			refusal.Message = "" // it may quote any part of the path, which is a monitor's secret
		}
		if err != nil && ctx.Err() == nil {
			p.log.Warn("the heartbeat failed", "error", err)
		}
	})
}

// listen opens the health port, if there is one.
func (h Heartbeat) listen() (net.Listener, error) {
	if h.HealthPort == 0 {
		return nil, nil
	}
	return net.Listen("tcp", net.JoinHostPort(h.HealthBind, strconv.Itoa(int(h.HealthPort))))
}

// serveHealth answers on the health port until ctx ends.
func (p *pipeline) serveHealth(ctx context.Context) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		status := p.status()
		w.Header().Set("Content-Type", "application/json")
		if !p.Heartbeat.healthy(status) {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprintln(w, status.JSON())
	})
	server := &http.Server{Handler: routes, ReadTimeout: heartbeatTimeout, WriteTimeout: heartbeatTimeout}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(p.healthPort); !errors.Is(err, http.ErrServerClosed) {
		p.log.Error("the health port has stopped answering", "error", err)
	}
}

func every(ctx context.Context, interval time.Duration, do func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			do()
		case <-ctx.Done():
			return
		}
	}
}
