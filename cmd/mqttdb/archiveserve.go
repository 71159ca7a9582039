package main

import (
	"net"

	"mqttdb/archive"
	"mqttdb/archive/config"
	"mqttdb/db"
	"mqttdb/internal/mqttconn"
	"mqttdb/mqttapi"
	"mqttdb/mqttapi/embedded"
	"mqttdb/mqttapi/transport"
)

// archiveFlags is the flags of the server for its archivers.
type archiveFlags struct {
	Config     string `placeholder:"FILE" help:"Run the archivers of this file (YAML)."`
	ArchiveDir string `type:"path" placeholder:"DIR" help:"Keep every revision of every document here, in daily JSON Lines files."`

	loaded archive.Config
}

func (f *archiveFlags) load(a *app) (err error) {
	if f.loaded, err = loadArchivers(a, f.Config); f.ArchiveDir != "" {
		f.loaded.Archivers = append(f.loaded.Archivers, config.Documents(f.ArchiveDir))
	}
	return err
}

// servedArchivers are the archivers inside the server. They start before it takes a write, so that
// they miss none, and so have to wait for its broker.
type servedArchivers struct {
	*archive.Group
	attached chan struct{}
	api      *mqttapi.API
}

func (c *serveCmd) startArchivers(a *app, database *db.DB, b broker) (_ *servedArchivers, err error) {
	s := &servedArchivers{attached: make(chan struct{})}
	opts := archive.Options{Logger: a.log, Name: a.Name, DB: database, Home: c.Broker.options(), Announce: s.announce}
	if inside, ok := b.(*embedded.Broker); ok {
		address, err := embedded.ParseAddress(c.Listen[0])
		if err != nil {
			return nil, err
		}
		_, port, _ := net.SplitHostPort(address.HostPort)
		opts.Home = mqttconn.Options{URL: "localhost:" + port, Dial: func() (net.Conn, error) {
			if <-s.attached; s.api == nil {
				return nil, net.ErrClosed
			}
			return inside.Dial()
		}}
	} else if c.node != nil {
		opts.Announce = nil // a standby has no connection, so the archivers make their own
	}
	s.Group, err = archive.Start(c.Archive.loaded, opts)
	return s, err
}

// attach must be called before Stop: with the started API, or with nil if there will be none.
func (s *servedArchivers) attach(api *mqttapi.API) {
	s.api = api
	close(s.attached)
}

func (s *servedArchivers) announce(status archive.Status) {
	if <-s.attached; s.api != nil {
		s.api.Retain(transport.Archiver+"/"+status.Name, status.JSON())
	}
}
