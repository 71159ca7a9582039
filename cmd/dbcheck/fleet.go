package main

import (
	"fmt"
	"math/rand/v2"
)

// device is the benchmark's own copy of a document, from which it works out what each view must say.
// It has no pointers, or collecting a large fleet would take the processor from the server.
type device struct {
	kindAt, roomAt int
	battery        int
	watts          int
}

var kinds = []string{"light", "plug", "sensor", "blind", "valve"}

func (d device) kind() string { return kinds[d.kindAt] }
func (d device) room() string { return fmt.Sprint("room", d.roomAt) }

// fleet generates the documents and the writes.
type fleet struct {
	devices []device
	size    int    // of a document; 0 leaves it unpadded
	filler  []byte // random letters, so that padding does not compress away
	random  *rand.Rand
	stamp   int // makes every write a change
}

func newFleet(count, size int, seed uint64) *fleet {
	f := &fleet{size: size, random: rand.New(rand.NewPCG(seed, 0))}
	for range count {
		f.devices = append(f.devices, device{f.random.IntN(len(kinds)), f.random.IntN(40), f.random.IntN(100), f.random.IntN(500)})
	}
	if size > 0 {
		f.filler = make([]byte, size+1<<20)
		for i := range f.filler {
			f.filler[i] = 'a' + byte(f.random.IntN(26))
		}
	}
	return f
}

func deviceID(i int) string { return fmt.Sprintf("site%d/dev%d", i%10, i) }

func (f *fleet) document(i int) []byte {
	d := f.devices[i]
	f.stamp++
	doc := fmt.Appendf(nil, `{"type":"%s","name":"Device %d","room":"room%d","vendor":"Example Works","firmware":"2.14.7","battery":%d,`+
		`"state":{"on":true,"watts":%d,"temperature":21.5},"tags":["indoor","mains","zigbee"],"seen":%d}`,
		d.kind(), i, d.roomAt, d.battery, d.watts, f.stamp)
	if f.size > 0 && f.size < len(doc) { // only what the views read
		doc = fmt.Appendf(doc[:0], `{"type":"%s","name":"d%d","room":"room%d","battery":%d,"state":{"watts":%d},"tags":["zigbee"]}`,
			d.kind(), i, d.roomAt, d.battery, d.watts)
	}
	if missing := f.size - len(doc) - len(`,"notes":""`); missing >= 0 {
		notes := f.filler[f.random.IntN(len(f.filler)-missing):][:missing]
		doc = fmt.Appendf(doc[:len(doc)-1], `,"notes":"%s"}`, notes)
	}
	return doc
}

// change makes one set, extend or prop command that adds a watt to a random device.
func (f *fleet) change(n int) (topic string, payload []byte) {
	return f.changeDevice(f.random.IntN(len(f.devices)), n)
}

func (f *fleet) changeDevice(i, n int) (topic string, payload []byte) {
	f.devices[i].watts++
	switch watts := f.devices[i].watts; n % 3 {
	case 0:
		return "set/" + deviceID(i), f.document(i)
	case 1:
		return "extend/" + deviceID(i), fmt.Appendf(nil, `{"state":{"watts":%d}}`, watts)
	default:
		return "prop/" + deviceID(i), fmt.Appendf(nil, `{"method":"set","prop":"state.watts","val":%d}`, watts)
	}
}

func (f *fleet) get(int) (topic string, payload []byte) {
	return "get/doc/" + deviceID(f.random.IntN(len(f.devices))), nil
}

func (f *fleet) watts() (total int) {
	for _, d := range f.devices {
		total += d.watts
	}
	return total
}
