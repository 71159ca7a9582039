package archive

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"mqttdb/archive/sink"
	"mqttdb/db"
	"mqttdb/internal/child"
	"mqttdb/internal/testbed"
	"mqttdb/store"
)

// recorder is a sink in memory that undoes on Open what came after its checkpoint.
// It buries a payload with "bad" in it, skips one with "dull", and stops after one with "fatal".
type recorder struct {
	mu      sync.Mutex
	records []sink.Record
	batches []int
	outage  error
	// beforeWrite, if set, may hold up or fail a batch.
	beforeWrite func(context.Context) error
	retries     int
	expired     int
}

func (r *recorder) Validate() error                       { return nil }
func (r *recorder) Traits(string) sink.Traits             { return sink.Traits{Retries: r.retries} }
func (r *recorder) New(sink.Env) (sink.Sink, error)       { return r, nil }
func (r *recorder) Preview(x sink.Record) (string, error) { return x.Topic + " " + x.Payload, nil }
func (r *recorder) Foresee([]sink.Record)                 {}
func (r *recorder) Close() error                          { return nil }

func (r *recorder) Expire(time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.expired++
	return nil
}

func (r *recorder) Open(checkpoint []byte) ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if count, err := strconv.Atoi(string(checkpoint)); err == nil {
		r.records = r.records[:count]
	}
	return []byte(strconv.Itoa(len(r.records))), nil
}

func (r *recorder) Write(ctx context.Context, batch []sink.Record) (result sink.Result, _ error) {
	if r.beforeWrite != nil {
		if err := r.beforeWrite(ctx); err != nil {
			return result, err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.outage != nil {
		return result, sink.RetryAfter(r.outage, 10*time.Millisecond)
	}
	r.batches = append(r.batches, len(batch))
	for i := 0; i < len(batch) && result.Fatal == nil; i++ {
		switch payload := batch[i].Payload; {
		case strings.Contains(payload, "bad"), strings.Contains(payload, "dull"):
			result.Rejects = append(result.Rejects, sink.Reject{Index: i, Reason: "unfit: " + payload, Dead: strings.Contains(payload, "bad")})
		case strings.Contains(payload, "fatal"):
			result.Fatal, result.Done = errors.New("a fatal payload"), i+1
			fallthrough
		default:
			r.records = append(r.records, batch[i])
		}
	}
	result.Checkpoint = []byte(strconv.Itoa(len(r.records)))
	return result, nil
}

func (r *recorder) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outage = err
}

func (r *recorder) all() []sink.Record {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.records)
}

// rig is one archiver, named "a", that can be stopped and started.
type rig struct {
	Archiver
	t        testing.TB
	stateDir string
	opts     Options
	got      *recorder
	log      *child.Output
	group    *Group
}

func newRig(t testing.TB) *rig {
	r := &rig{t: t, stateDir: t.TempDir(), got: &recorder{}, log: &child.Output{}}
	r.Archiver = NewArchiver("a", r.got)
	r.Flush, r.opts.Logger = 0, slog.New(slog.NewTextHandler(r.log, nil))
	return r
}

// ownRig archives a new database.
func ownRig(t testing.TB) *rig {
	r := newRig(t)
	r.opts.DB = openDB(t, db.Options{})
	return r
}

// mqttRig archives "in/#" of a new mosquitto, and returns a client of that.
func mqttRig(t testing.TB, settings ...string) (*rig, *testbed.Mosquitto, *testbed.Client) {
	r, broker := newRig(t), testbed.StartMosquitto(t, append(settings, testbed.Tuned)...)
	r.Source.Broker, r.Source.Topics = broker.URL(), []string{"in/#"}
	return r, broker, testbed.Connect(t, broker.Addr)
}

func openDB(t testing.TB, opts db.Options) *db.DB {
	t.Helper()
	disk, err := store.Open(t.TempDir(), store.Options{MaxValue: db.MaxValue(db.DefaultMaxDocument)})
	must(t, err)
	opts.Logger = slog.New(slog.DiscardHandler)
	d, err := db.Open(disk, opts)
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(d.Close(), disk.Close())) })
	return d
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r *rig) config() Config { return Config{StateDir: r.stateDir, Archivers: []Archiver{r.Archiver}} }

// launch starts the archiver.
func (r *rig) launch() {
	r.t.Helper()
	group, err := Start(r.config(), r.opts)
	must(r.t, err)
	r.group = group
	r.t.Cleanup(group.Stop)
}

// start is launch, and waits for the subscription.
func (r *rig) start() {
	r.t.Helper()
	r.launch()
	r.await(func(s Status) bool { return s.Connected })
}

func (r *rig) restart() {
	r.t.Helper()
	r.group.Stop()
	r.start()
}

func (r *rig) status() Status { return r.group.Statuses()[0] }

func (r *rig) await(reached func(Status) bool) (status Status) {
	r.t.Helper()
	testbed.Eventually(r.t, func() error {
		if status = r.status(); !reached(status) {
			return fmt.Errorf("the status is %s; the log:\n%s", status.JSON(), r.log)
		}
		return nil
	})
	return status
}

// expect waits for as many records as there are payloads, and compares them.
func (r *rig) expect(payloads ...string) []sink.Record {
	r.t.Helper()
	r.await(func(s Status) bool {
		return len(r.got.all()) >= len(payloads) && (s.Lag == 0 || s.State == StateStopped)
	})
	records := r.got.all()
	var got []string
	for i, record := range records {
		got = append(got, record.Payload)
		if i > 0 && !record.Time.After(records[i-1].Time) {
			r.t.Errorf("the time of record %d does not rise", i)
		}
	}
	if !slices.Equal(got, payloads) {
		r.t.Fatalf("archived %d records, want %d:\n%.500s\n%.500s", len(got), len(payloads), fmt.Sprint(got), fmt.Sprint(payloads))
	}
	return records
}

// set writes a document, or deletes it if body is empty, and returns it as it is stored.
func (r *rig) set(id, body string) string {
	r.t.Helper()
	op := db.Op{Kind: db.Set, ID: id, Payload: []byte(body)}
	if body == "" {
		op.Kind = db.Delete
	}
	result := r.opts.DB.Do(context.Background(), db.Request{Ops: []db.Op{op}})
	must(r.t, result.Err)
	if body == "" {
		return ""
	}
	return result.Records[0].Value
}

func (r *rig) path(name string) string { return filepath.Join(r.stateDir, r.Name, name) }

func (r *rig) deadLetters() (letters []deadLetter) {
	r.t.Helper()
	text, err := os.ReadFile(r.path("dead.jsonl"))
	must(r.t, err)
	for line := range bytes.Lines(text) {
		var letter deadLetter
		must(r.t, json.Unmarshal(line, &letter))
		letters = append(letters, letter)
	}
	return letters
}

func numbers(count int) (payloads []string) {
	for n := range count {
		payloads = append(payloads, fmt.Sprintf(`{"n":%d}`, n))
	}
	return payloads
}

// send publishes the payloads, and returns once the broker has them all.
func send(client *testbed.Client, topic string, payloads ...string) {
	for _, payload := range payloads[:len(payloads)-1] {
		client.Send(topic, payload)
	}
	client.Publish(topic, payloads[len(payloads)-1])
}
