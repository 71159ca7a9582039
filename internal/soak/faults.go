package soak

import (
	"errors"
	"os"
	"syscall"
	"time"

	"mqttdb/internal/child"
)

const (
	ampleRoom = 1 << 30
	reserve   = 64 << 20        // below which the server refuses writes
	floodMiB  = 24              // enough to make the store collect its garbage
	floodTime = 5 * time.Second // at most
)

// mischief is a fault that the server has to live through.
type mischief struct {
	name    string
	oneIn   int // lives of the server
	applies func(*soak) bool
	commit  func(*soak) error
}

func always(*soak) bool     { return true }
func external(s *soak) bool { return s.External }

var mischiefs = []mischief{
	{"worker kills", 3, always, (*soak).killWorkers},
	{"cuts of the clients' connections", 4, always, func(s *soak) error { s.cut(s.toMQTT, s.toWeb); return nil }},
	{"cuts of the server's connection", 4, external, func(s *soak) error { s.cut(s.toBroker); return nil }},
	{"restarts of mosquitto", 10, external, (*soak).restartMosquitto},
	{"full disks", 10, func(s *soak) bool { return s.mounted }, (*soak).fillDisk},
	{"outages of the sinks", 25, always, (*soak).stopSinks},
	{"floods", 30, always, (*soak).sendFlood},
}

func (s *soak) pause(least, most time.Duration) { time.Sleep(between(s.random, least, most)) }

func (s *soak) killWorkers() error {
	return s.server.Await(func() error {
		workers := s.server.Descendants()
		if len(workers) == 0 {
			return errors.New("the server has no worker")
		}
		for _, pid := range workers {
			if worker, err := os.FindProcess(pid); err == nil {
				_ = worker.Kill() // it may have ended by itself
			}
		}
		return nil
	})
}

// cut first lets one direction run on alone, so that it loses messages or their acknowledgements.
func (s *soak) cut(links ...*child.Link) {
	for _, link := range links {
		[]*child.Direction{&link.Up, &link.Down}[s.random.IntN(2)].Paused.Store(true)
	}
	s.pause(0, 150*time.Millisecond)
	for _, link := range links {
		link.Cut()
	}
}

func (s *soak) restartMosquitto() error {
	s.mosquitto.End(syscall.SIGTERM)
	s.pause(0, 1500*time.Millisecond)
	return s.startMosquitto()
}

// fillDisk leaves so little room that writes are soon refused, or none, so that the archives fail too.
func (s *soak) fillDisk() error {
	free := []int64{reserve + 20<<10, reserve / 2, 0}[s.random.IntN(3)]
	s.server.starved = free == 0
	if err := leaveRoom(s.disk, free); err != nil {
		return err
	}
	s.pause(100*time.Millisecond, 1200*time.Millisecond)
	err := leaveRoom(s.disk, ampleRoom)
	s.traffic.newEra() // the embedded broker never acknowledges what it has refused
	return err
}

// stopSinks lasts until the next audit.
func (s *soak) stopSinks() error {
	s.influx.End(syscall.SIGTERM)
	s.gallery.down.Store(true)
	return nil
}

func (s *soak) restoreSinks() error {
	if s.gallery.down.Swap(false) {
		return s.startInflux()
	}
	return nil
}

func (s *soak) sendFlood() error {
	s.traffic.flood.Store(floodMiB)
	for deadline := time.Now().Add(floodTime); s.traffic.flood.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	s.traffic.flood.Store(0)
	return nil
}
