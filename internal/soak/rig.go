package soak

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"mqttdb/internal/child"
)

// rig is the server and all that stands around it. Everything listens on loopback ports of its own.
type rig struct {
	Options
	dir     string
	disk    string // the data directory and the archives
	mounted bool
	journal *os.File // the faults among the server's log

	mqttAddr, webAddr, influxAddr string
	toMQTT, toWeb                 *child.Link // the clients' ways
	toBroker                      *child.Link // the server's way to mosquitto

	server            *server
	mosquitto, influx *child.Process
	gallery           gallery
	undo              []func()
}

func (r *rig) close() {
	if r.server != nil {
		r.server.End(os.Kill)
	}
	for _, p := range []*child.Process{r.mosquitto, r.influx} {
		if p != nil {
			p.End(os.Kill)
		}
	}
	for _, undo := range slices.Backward(r.undo) {
		undo()
	}
}

func (r *rig) note(event string) {
	slog.New(slog.NewTextHandler(r.journal, nil)).Info("soak: " + event)
}

func (r *rig) build() (err error) {
	if r.dir, err = os.MkdirTemp("", "soak"); err != nil {
		return err
	}
	r.undo = append(r.undo, func() { _ = os.RemoveAll(r.dir) })
	r.disk = filepath.Join(r.dir, "disk")
	if err := errors.Join(os.Mkdir(r.disk, 0o700), r.connect()); err != nil {
		return err
	}
	if r.mounted = mountDisk(r.disk) == nil; r.mounted {
		r.undo = append(r.undo, func() { unmountDisk(r.disk) })
	}
	if r.External {
		if err := r.startMosquitto(); err != nil {
			return err
		}
	}
	if err := r.startInflux(); err != nil {
		return err
	}
	if _, err := child.QueryInflux("http://"+r.influxAddr, "", "CREATE DATABASE soak"); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	r.gallery.got = map[checksum]int{}
	uploads := &http.Server{Handler: &r.gallery}
	go func() { _ = uploads.Serve(listener) }()
	r.undo = append(r.undo, func() { _ = uploads.Close() })
	return os.WriteFile(filepath.Join(r.dir, "archivers.yaml"), fmt.Appendf(nil, archivers, r.influxAddr, listener.Addr()), 0o600)
}

// connect reserves the ports and lays the links.
func (r *rig) connect() (err error) {
	for _, addr := range []*string{&r.mqttAddr, &r.webAddr, &r.influxAddr} {
		var release func()
		if *addr, release, err = child.ReserveAddr(); err != nil {
			return err
		}
		r.undo = append(r.undo, release)
	}
	for link, addr := range map[**child.Link]string{&r.toMQTT: r.mqttAddr, &r.toBroker: r.mqttAddr, &r.toWeb: r.webAddr} {
		if *link, err = child.StartLink(addr); err != nil {
			return err
		}
		r.undo = append(r.undo, (*link).Close)
	}
	return nil
}

// startMosquitto keeps the queues over a restart, so that its PUBACK is a promise too.
func (r *rig) startMosquitto() (err error) {
	r.mosquitto, err = child.Mosquitto(r.dir, r.mqttAddr, child.TunedMosquitto, "persistence true")
	return err
}

func (r *rig) startInflux() (err error) {
	r.influx, err = child.Influx(r.dir, r.influxAddr)
	return err
}
