package archive

// direct is the source of MQTT topics without a state directory.
// A message is acknowledged once the sink has it.
type direct struct{ *subscriber }

func (d direct) backlog(cursor) (uint64, <-chan struct{}) { return uint64(d.held.Load()), d.arrived }

func (d direct) full() bool { return d.bufferFull() }

// read starts the cursor again with each batch, as it is never saved.
func (d direct) read(_ cursor, count int) (batch, error) {
	entries := d.take(count)
	return d.batchOf(entries, cursor{}, uint64(len(entries))), nil
}

func (d direct) release(written cursor) error {
	d.acknowledge(int(written.Message))
	return nil
}

func (d direct) close() error {
	d.disconnect()
	return nil
}
