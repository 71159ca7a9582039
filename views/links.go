package views

import (
	"slices"

	"mqttdb/js"
)

// orders is a set of documents, each known by its db.Record.Order.
type orders map[uint64]struct{}

// links knows which map calls read which other documents, whether those exist or not.
type links struct {
	reads   map[uint64][]string
	readers map[string]orders
	ofReads int64 // bytes
}

func newLinks() links { return links{reads: map[uint64][]string{}, readers: map[string]orders{}} }

func (l *links) bytes() int64 {
	const setBytes = 200
	return l.ofReads + setBytes*int64(len(l.readers))
}

// set notes that the map of one document read ids, and nothing else.
func (l *links) set(reader uint64, ids []string) {
	old := l.reads[reader]
	if slices.Equal(old, ids) {
		return
	}
	l.ofReads += js.ReadsSize(ids) - js.ReadsSize(old)
	for _, id := range old {
		if delete(l.readers[id], reader); len(l.readers[id]) == 0 {
			delete(l.readers, id)
		}
	}
	for _, id := range ids {
		if l.readers[id] == nil {
			l.readers[id] = orders{}
		}
		l.readers[id][reader] = struct{}{}
	}
	if len(ids) == 0 {
		delete(l.reads, reader)
	} else {
		l.reads[reader] = ids
	}
}
