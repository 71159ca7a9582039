package archive

import (
	"sync"

	"mqttdb/archive/spool"
)

// spooled is the source of MQTT topics. A message is acknowledged once it is synced to the spool.
type spooled struct {
	*subscriber
	spool          *spool.Spool
	grown, drained signal
	filling        sync.WaitGroup
}

func openSpooled(from *subscriber, at cursor) (source, error) {
	queue, err := spool.Open(from.folder.path("spool"), at.Message, &from.memory)
	if err != nil {
		return nil, err
	}
	s := &spooled{subscriber: from, spool: queue, grown: newSignal(), drained: newSignal()}
	s.connect()
	s.filling.Go(s.fill)
	return s, nil
}

// fill moves messages to the spool: with each sync, all that came during the one before.
func (s *spooled) fill() {
	for s.intake.Err() == nil {
		switch {
		case len(s.queue) == 0:
			s.await(s.arrived)
		case s.full():
			s.log.Warn("the spool is full, so messages wait with the broker", "spoolMax", s.Source.SpoolMax)
			s.await(s.drained)
		case s.store() != nil:
			return
		}
	}
	s.subscriber.stop()
	for len(s.queue) > 0 {
		if s.store() != nil {
			return
		}
	}
}

func (s *spooled) await(wake signal) {
	select {
	case <-wake:
	case <-s.intake.Done():
	}
}

// store fails only if the archiver is told to stop while the disk fails.
func (s *spooled) store() error {
	if err := s.retry(s.intake, spooling, s.rotate); err != nil {
		return err
	}
	entries := s.take(len(s.queue))
	if err := s.retry(s.intake, spooling, func() error { return s.spool.Append(entries) }); err != nil {
		return err
	}
	s.acknowledge(len(entries))
	s.grown.send()
	return nil
}

// rotate must come before take, or the note would tell of messages that a crash may yet lose.
func (s *spooled) rotate() error {
	if s.spool.Filled() < min(segmentBytes, int64(s.Source.SpoolMax)/4) {
		return nil
	}
	note, err := s.memory.note()
	if err != nil {
		return err
	}
	return s.spool.Rotate(note)
}

func (s *spooled) backlog(after cursor) (uint64, <-chan struct{}) {
	return s.spool.End() - after.Message, s.grown
}

func (s *spooled) full() bool { return s.spool.Exceeds(int64(s.Source.SpoolMax)) }

func (s *spooled) read(from cursor, count int) (batch, error) {
	entries, next, err := s.spool.Read(count, batchBytes)
	return s.batchOf(entries, from, max(next, from.Message)), err
}

func (s *spooled) release(saved cursor) error {
	defer s.drained.send()
	return s.spool.Release(saved.Message)
}

func (s *spooled) stop() {
	s.stopIntake()
	s.filling.Wait()
	s.disconnect()
}

func (s *spooled) close() error {
	s.stop()
	return s.spool.Close()
}
