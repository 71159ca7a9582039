package soak

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"
)

// live takes the server from its start to a kill, or to an audit and then a kill.
func (s *soak) live(audit bool) error {
	if !audit && s.random.IntN(3) == 0 {
		if err := s.launch(); err != nil {
			return err
		}
		s.pause(0, s.startTime)
		if greeted := s.server.Log() != ""; greeted {
			return s.kill("under load")
		}
		return s.kill("during the start")
	}
	var err error
	if s.startTime, err = s.start(); err != nil {
		return err
	}
	for _, i := range s.random.Perm(len(mischiefs)) {
		// Each is due at least once, so that a short run has them all.
		if m := mischiefs[i]; m.applies(s) && (s.random.IntN(m.oneIn) == 0 || s.counts[m.name] == 0) {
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

// excuse accepts one end that nobody asked for: the disk's last byte can go while badger writes a mapped file.
func (s *soak) excuse(err error) error {
	if err == nil || !s.server.starved || !strings.Contains(s.server.log.String(), "SIGBUS") {
		return err
	}
	s.server.Wait()
	s.counts["crashes on a full disk"]++
	return nil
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
