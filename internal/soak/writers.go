package soak

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	lifetime   = time.Second // of a document that expires
	answerTime = 3 * time.Second
)

type object = map[string]any

// traffic is the clients. Each writer has documents of its own, and one way to the server.
type traffic struct {
	ledger
	fail  func(error)
	gate  sync.RWMutex // locked while the writers have to rest
	flood atomic.Int64 // how many of the next large documents have 1 MiB

	commands atomic.Int64 // of the command line, that have succeeded

	eraMu  sync.Mutex
	era    context.Context // ends when no answer will come any more
	endEra context.CancelFunc
}

func (t *traffic) newEra() {
	t.eraMu.Lock()
	defer t.eraMu.Unlock()
	if t.endEra != nil {
		t.endEra()
	}
	t.era, t.endEra = context.WithCancel(context.Background())
}

// attempt runs send, unless the writers rest.
func (t *traffic) attempt(send func(context.Context)) {
	t.gate.RLock()
	defer t.gate.RUnlock()
	t.eraMu.Lock()
	ctx, cancel := context.WithTimeout(t.era, answerTime)
	t.eraMu.Unlock()
	defer cancel()
	send(ctx)
}

// writer is one client.
type writer struct {
	*traffic
	*rand.Rand
	folder string
	docs   int
	pause  time.Duration // at most, between two steps
	step   func(*writer, context.Context)
}

func (t *traffic) writers(r *rig) (all []*writer, hangUp func()) {
	var dialers []*redialer
	dial := func() *redialer {
		dialers = append(dialers, &redialer{addr: r.toMQTT.Addr})
		return dialers[len(dialers)-1]
	}
	web := "http://" + r.toWeb.Addr
	const quick, slow = 20 * time.Millisecond, 200 * time.Millisecond
	all = []*writer{
		{folder: "dev/qos0", docs: 10, pause: 2 * quick, step: classic(dial(), 0)},
		{folder: "dev/qos1", docs: 10, pause: 2 * quick, step: classic(dial(), 1)},
		{folder: "dev/request", docs: 10, pause: quick, step: requests(overMQTT(dial(), "plain"), (*writer).anyEdit)},
		{folder: "dev/key", docs: 3, pause: quick, step: keyed(overMQTT(dial(), "key"))},
		{folder: "dev/webkey", docs: 3, pause: quick, step: keyed(overHTTP(web))},
		{folder: "dev/rest", docs: 10, pause: quick, step: rest(web, (*writer).restEdit)},
		{folder: "dev/ttl", docs: 60, pause: 2 * quick, step: requests(overMQTT(dial(), "ttl"), (*writer).expiring)},
		{folder: "dev/cli", docs: 2, pause: 3 * slow, step: commandLine(r.Binary, r.toMQTT.Addr)},
		{folder: "pair", docs: 5, pause: quick, step: requests(overMQTT(dial(), "batch"), (*writer).batch)},
		{folder: "cam", docs: 3, pause: slow, step: rest(web, (*writer).picture)},
		{folder: "large", docs: 2, pause: 2 * quick, step: rest(web, (*writer).large)},
	}
	for i, w := range all {
		w.traffic, w.Rand = t, rand.New(rand.NewPCG(r.Seed, uint64(i+1)))
	}
	return all, func() {
		for _, d := range dialers {
			d.close()
		}
	}
}

func (w *writer) run(ctx context.Context) {
	for ctx.Err() == nil {
		w.step(w, ctx)
		time.Sleep(between(w.Rand, 0, w.pause))
	}
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)+1))
}

// edit is what one message asks for: one write, or a batch.
type edit struct {
	writes  []*write
	request object
}

func (e edit) conclude(o outcome) {
	for _, w := range e.writes {
		w.outcome = o
	}
}

// payload is that of the classic topic, or of REST.
func (e edit) payload() []byte {
	switch e.writes[0].verb {
	case remove:
		return nil
	case inc:
		return encode(object{"method": inc, "prop": "n", "val": e.request["val"]})
	}
	return encode(e.request["doc"])
}

func encode(value any) []byte {
	text, _ := json.Marshal(value) // plain data
	return text
}

func (w *writer) anyID() string { return fmt.Sprint(w.folder, "/", w.IntN(w.docs)) }

func editOf(w *write, blob string) edit {
	request := object{"op": w.verb, "id": w.id}
	switch w.verb {
	case set:
		w.blob = checksumOf([]byte(blob))
		request["doc"] = object{"n": w.number(), "g": w.group(), "serial": w.serial, "blob": blob}
	case extend:
		request["doc"] = object{"g": w.group(), "serial": w.serial}
	case inc:
		request["op"], request["method"], request["prop"], request["val"] = "prop", inc, "n", w.number()
	}
	return edit{[]*write{w}, request}
}

func (w *writer) oneOf(verbs ...verb) edit {
	return editOf(w.add(w.anyID(), verbs[w.IntN(len(verbs))]), w.text(w.IntN(100)))
}

func (w *writer) anyEdit() edit  { return w.oneOf(set, extend, inc, inc, inc, remove) }
func (w *writer) restEdit() edit { return w.oneOf(set, extend, remove) }

func (w *writer) expiring() edit {
	e := w.oneOf(set)
	e.request["ttl"] = lifetime.Seconds()
	e.writes[0].expires = time.Now().Add(lifetime - 2*time.Millisecond) // the server and the archive round
	return e
}

func (w *writer) batch() edit {
	id := w.anyID()
	plus, minus := w.add(id+"/plus", set), w.add(id+"/minus", set)
	minus.follows = plus
	return edit{[]*write{plus, minus}, object{"op": "batch", "ops": []object{editOf(plus, "").request, editOf(minus, "").request}}}
}

func (w *writer) picture() edit {
	var file bytes.Buffer
	_ = png.Encode(&file, &image.Gray{Pix: w.noise(16), Stride: 4, Rect: image.Rect(0, 0, 4, 4)})
	return editOf(w.add(w.anyID(), set), base64.StdEncoding.EncodeToString(file.Bytes()))
}

func (w *writer) large() edit {
	size := w.IntN(8 << 10)
	if w.flood.Add(-1) >= 0 {
		size = 1 << 20
	}
	return editOf(w.add(w.anyID(), set), w.text(size))
}

func (w *writer) noise(size int) []byte {
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte(fmt.Appendf(nil, "%032d", w.Uint64()))).Read(noise)
	return noise
}

// text hardly compresses.
func (w *writer) text(size int) string {
	return base64.StdEncoding.EncodeToString(w.noise(size * 3 / 4))
}
