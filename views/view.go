package views

import (
	"log/slog"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"mqttdb/db"
	"mqttdb/internal/jsondoc"
	"mqttdb/js/sandbox"
)

// view is what has been published under one id. It outlives a replaced query, but not a deleted one.
// One follower at a time changes it.
type view struct {
	engine *Engine
	id     string
	order  uint64 // of its query, which tells it from an earlier view of that id
	log    *slog.Logger

	consoleLimit, failureLimit *rate.Limiter // apart, or a talkative script would hide its own error

	numbers  sync.Mutex // guards these against Overtake, and is taken before engine.mu
	rev      int64
	result   string // the last one, unless an error has followed
	digest   uint64 // stands for result after a restart
	runaway  string // the error that is showing, if its script had to be stopped
	build    time.Duration
	reserved int64 // the highest _rev that may be published, if !exact
	exact    bool  // Table says what was last published
	unsaved  bool  // the last mark was refused

	quietAt time.Time // when to rest

	halt func() // stops the follower, and waits for it

	// Written under engine.mu.
	payload string
	groups  map[string]string
	query   *db.Record // that status is about, once there is an outcome
	seen    uint64     // the database's rev that payload is right for
	status  Status
}

func newView(e *Engine, s *db.Snapshot, q *db.Record, isNew bool) *view {
	const linesPerSecond, burst = 5, 50
	m := readMark(s.Table(Table), q.ID).of(e.opts.Node, isNew)
	return &view{
		engine: e, id: q.ID, order: q.Order, log: e.opts.Logger.With("view", q.ID),
		consoleLimit: rate.NewLimiter(linesPerSecond, burst), failureLimit: rate.NewLimiter(linesPerSecond, burst),
		rev: m.Rev, digest: m.Digest, runaway: m.Runaway, build: m.Build, exact: true, groups: map[string]string{},
	}
}

// succeed publishes a result, unless it equals the one that is showing. It returns the bytes sent.
// If !ok, it has published nothing, since a kill could have made it use the same _rev again.
func (v *view) succeed(result sandbox.Result) (sent int, ok bool) {
	v.numbers.Lock()
	defer v.numbers.Unlock()
	var same bool
	if v.result != "" {
		// Both are spelt as JavaScript does, so only the order of keys can differ between equals.
		same = len(result.JSON) == len(v.result) && jsondoc.Equal(result.JSON, v.result)
	} else {
		same = v.digest != 0 && v.digest == digest(result.JSON)
	}
	if same && v.payload != "" {
		return 0, true
	}
	if !same {
		if !v.cover(v.rev+1, reserve) {
			return 0, false
		}
		v.rev++
	}
	head, tail := v.head()+`,"result":`, "}"
	if result.Length != "" {
		tail = `,"length":` + result.Length + "}"
	}
	payload := head + result.JSON + tail
	v.result, v.digest, v.runaway = payload[len(head):len(payload)-len(tail)], 0, ""
	v.publish(payload)
	return len(payload), true
}

// fail publishes an error, unless it is the one that is showing.
func (v *view) fail(failure *sandbox.Error) {
	v.numbers.Lock()
	defer v.numbers.Unlock()
	payload := v.errorPayload(failure.Error())
	if payload == v.payload {
		return
	}
	if v.failureLimit.Allow() {
		v.log.Warn("a view has failed", "error", failure.Error(), "in", failure.Place())
	}
	v.result, v.digest, v.runaway = "", 0, ""
	if failure.Runaway() {
		v.runaway = failure.Error()
	}
	if failure.Runaway() || v.rev < 0 {
		v.save(v.mark(), true)
	} else {
		v.cover(v.rev, 0)
	}
	v.publish(payload)
}

func (v *view) head() string {
	return `{"_id":` + string(jsondoc.AppendString(nil, v.id)) + `,"_rev":` + strconv.FormatInt(v.rev, 10)
}

func (v *view) errorPayload(text string) string {
	return v.head() + `,"error":` + string(jsondoc.AppendString(nil, text)) + "}"
}

func (v *view) publish(payload string) {
	v.engine.mu.Lock()
	defer v.engine.mu.Unlock()
	v.payload, v.quietAt = payload, time.Now().Add(quietTime)
	v.engine.tell([]Publication{{View: v.id, Payload: payload}})
}

// publishGroups publishes those of payloads that differ from what is showing.
// If they are complete, it clears all other groups.
func (v *view) publishGroups(payloads map[string]string, complete bool) {
	var changed []Publication
	if complete {
		for key := range v.groups {
			if _, kept := payloads[key]; !kept {
				changed = append(changed, Publication{View: v.id, Group: key, IsGroup: true})
			}
		}
	}
	for key, payload := range payloads {
		if payload != v.groups[key] {
			changed = append(changed, Publication{v.id, key, true, payload})
		}
	}
	if len(changed) == 0 {
		return
	}
	v.engine.mu.Lock()
	defer v.engine.mu.Unlock()
	for _, p := range changed {
		if v.groups[p.Group] = p.Payload; p.Payload == "" {
			delete(v.groups, p.Group)
		}
	}
	v.engine.tell(changed)
}

// cover makes sure that a restart after a kill goes on from rev or later, with so many to spare.
func (v *view) cover(rev, spare int64) (ok bool) {
	return !v.exact && rev <= v.reserved || v.save(mark{Rev: rev + spare, Build: v.build}, false)
}

// coverFirst lets the sync that a view's first result needs pass while that is being built.
// A long build gives the reserve up again, or a kill during it would skip numbers that were never used.
func (v *view) coverFirst() (stop func() bool) {
	const longBuild = 100 * time.Millisecond
	v.numbers.Lock()
	go func() {
		defer v.numbers.Unlock()
		if v.rev < 0 {
			v.cover(0, reserve)
		}
	}()
	return time.AfterFunc(longBuild, func() {
		v.numbers.Lock()
		defer v.numbers.Unlock()
		if v.rev < 0 && !v.exact {
			v.save(v.mark(), true)
		}
	}).Stop
}

// rest stores what was last published, and so gives up the reserve.
func (v *view) rest() {
	v.numbers.Lock()
	defer v.numbers.Unlock()
	if !v.exact || v.unsaved {
		v.save(v.mark(), true)
	}
}

// restDue returns when to rest, and whether there is a reason to.
func (v *view) restDue() (at time.Time, wanted bool) {
	v.numbers.Lock()
	defer v.numbers.Unlock()
	return v.quietAt, !v.exact || v.unsaved
}

func (v *view) mark() mark {
	m := mark{Rev: v.rev, Digest: v.digest, Runaway: v.runaway, Build: v.build}
	if v.result != "" {
		m.Digest = digest(v.result)
	}
	return m
}

// save waits for a lost quorum: until that is back, the documents are stale too.
func (v *view) save(m mark, exact bool) (ok bool) {
	e := v.engine
	err := m.store(e.db, e.opts.Node, v.id, v.order)
	for isCutOff(err) && e.awaitQuorum() {
		err = m.store(e.db, e.opts.Node, v.id, v.order)
	}
	if err != nil && !v.unsaved {
		v.log.Warn("the _rev of a view could not be stored", "reason", err)
	}
	v.quietAt = time.Now().Add(quietTime)
	if v.unsaved = err != nil; err == nil {
		v.reserved, v.exact = m.Rev, exact
	}
	return err == nil
}
