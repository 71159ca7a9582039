package etcd

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"mqttdb/store"
)

const (
	maxInline = 128 << 10 // bounds the size of a page of values
	partSize  = 1 << 20   // etcd takes 1.5 MiB in a request
	stampSize = 8
	headSize  = stampSize + 2
)

// envelope is what etcd has under a value's key: a random stamp, by which a node knows its own,
// then the number of parts, and then the value if that is 0. The parts are stored first, and count
// for nothing until the envelope is. So a value of any size appears whole or not at all.
type envelope []byte

func (e envelope) stamp() string { return string(e[:stampSize]) }

func (e envelope) parts() int { return int(binary.BigEndian.Uint16(e[stampSize:])) }

// parcel is a value on its way to etcd.
type parcel struct {
	stamp string
	early []clientv3.Op // each needs a request of its own
	last  []clientv3.Op // go together
}

func (s *Store) pack(key string, value []byte) parcel {
	e := make(envelope, headSize, headSize+min(len(value), maxInline))
	_, _ = rand.Read(e[:stampSize]) // never fails
	p := parcel{stamp: e.stamp()}
	if len(value) <= maxInline {
		e = append(e, value...)
	} else {
		var parts []clientv3.Op
		for part := range slices.Chunk(value, partSize) {
			parts = append(parts, clientv3.OpPut(s.partKey(key, p.stamp, len(parts)), string(part)))
		}
		binary.BigEndian.PutUint16(e[stampSize:], uint16(len(parts)))
		p.early, p.last = parts[:len(parts)-1], parts[len(parts)-1:]
	}
	p.last = append(p.last, clientv3.OpPut(s.prefix+valuePrefix+key, string(e)))
	s.usage.used.Add(int64(len(value)))
	return p
}

// partKey sorts like key, so that Delete also removes the parts of values that were never completed.
func (s *Store) partKey(key, stamp string, number int) string {
	return string(binary.BigEndian.AppendUint16([]byte(s.prefix+partPrefix+key+"\x00"+stamp), uint16(number)))
}

func (s *Store) sendEarly(p parcel) error {
	for _, put := range p.early {
		if _, err := s.txn(nil, put); err != nil {
			return err
		}
	}
	return nil
}

// discard removes the early parts of a value that will never be stored.
func (s *Store) discard(key string, p parcel) {
	if len(p.early) > 0 { // if this fails, they leave with the log around them
		_, _ = s.txn(nil, clientv3.OpDelete(s.partKey(key, p.stamp, 0), clientv3.WithRange(s.partKey(key, p.stamp, len(p.early)))))
	}
}

// unpack returns the value in e, or nil if it has been deleted since e was read.
func (s *Store) unpack(key string, e envelope) (value []byte, err error) {
	if len(e) < headSize {
		return nil, fmt.Errorf("%w: %q in etcd has been altered", store.ErrDamaged, s.prefix+valuePrefix+key)
	}
	value = e[headSize:]
	for i := range e.parts() {
		r, err := s.read(clientv3.OpGet(s.partKey(key, e.stamp(), i)))
		if err != nil || len(r[0].Kvs) == 0 {
			return nil, err
		}
		value = append(value, r[0].Kvs[0].Value...)
	}
	return value, nil
}
