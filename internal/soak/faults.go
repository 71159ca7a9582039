package soak

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"mqttdb/internal/child"
)

const (
	ampleRoom = 1 << 30
	reserve   = 64 << 20 // below which the server refuses writes
	floodMiB  = 24       // enough to make the store collect its garbage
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
	if err := leaveRoom(s.disk, free); err != nil {
		return err
	}
	s.pause(100*time.Millisecond, 1200*time.Millisecond)
	err := leaveRoom(s.disk, ampleRoom)
	s.traffic.newEra() // the embedded broker never acknowledges what it has refused
	s.pause(50*time.Millisecond, 100*time.Millisecond)
	// The last byte can go between the store's look at the disk and its write.
	if err == nil && free == 0 && strings.Contains(s.server.log.String(), "SIGBUS") {
		s.counts["crashes on a full disk"]++
		s.server.Wait()
		_, err = s.start()
	}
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
	return s.server.Await(func() error {
		if s.traffic.flood.Load() > 0 {
			return errors.New("the server does not take large documents")
		}
		return nil
	})
}

// live takes the server from its start to a kill, or to an audit and then a kill.
func (s *soak) live(audit bool) error {
	if !audit && s.random.IntN(3) == 0 {
		if err := s.launch(); err != nil {
			return err
		}
		s.pause(0, s.startTime)
		if s.server.Log() != ""  /* it has greeted */ {
			return s.kill("under load")
		}
		return s.kill("during the start")
	}
	var err error
	if s.startTime, err = s.start(); err != nil {
		return err
	}
	for _, i := range s.random.Perm(len(mischiefs)) {
		// Each is due at least once, however short the run.
		if m := mischiefs[i]; m.applies(s) && (s.random.IntN(m.oneIn) == 0 || s.counts[m.name] == 0 && m.oneIn < 30) {
			s.pause(0, 100*time.Millisecond)
			s.note(m.name)
			if err := m.commit(s); err != nil {
				return fmt.Errorf("%s: %w", m.name, err)
			}
			s.counts[m.name]++
		}
	}
	if audit {
		if err := s.audit(); err != nil {
			return err
		}
	}
	return s.end()
}

// end picks the moment of the kill.
func (s *soak) end() error {
	switch choice := s.random.IntN(10); choice {
	case 0, 1, 2:
		select {
		case <-s.server.began[[]chore{checkpoint, trimming}[choice%2]]:
			s.pause(0, time.Duration(s.random.IntN(2))*time.Millisecond)
		case <-time.After(3 * time.Second): // an archiver holds the log
		}
	case 3:
		s.pause(10*time.Millisecond, 200*time.Millisecond)
		return s.interrupt()
	default:
		s.pause(10*time.Millisecond, 300*time.Millisecond)
	}
	return s.kill("under load")
}

// interrupt kills a server that has been asked to stop, unless it is quicker.
func (s *soak) interrupt() error {
	server, err := os.FindProcess(s.server.Pid())
	if err != nil {
		return err
	}
	_ = server.Signal(syscall.SIGTERM) // kill notices if it had ended
	s.pause(0, 20*time.Millisecond)
	if s.server.End(os.Kill) == 0 {
		s.counts["clean stops"]++
		s.traffic.newEra()
		return nil
	}
	return s.kill("during a stop")
}

func (s *soak) kill(moment string) error {
	code := s.server.End(os.Kill)
	s.traffic.newEra()
	if log := s.server.log.String(); code != -1 || strings.Contains(log, "DATA RACE") {
		return fmt.Errorf("the server had ended by itself with the code %d, or has a data race", code)
	}
	for _, c := range []chore{checkpoint, trimming} {
		if s.server.isBusyWith(c) {
			moment = "during " + c.name
		}
	}
	s.note("killed " + moment)
	s.kills++
	s.counts["kills "+moment]++
	return nil
}
