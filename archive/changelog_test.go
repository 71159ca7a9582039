package archive

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"mqttdb/db"
	_ "mqttdb/internal/testbed/seeded"
)

func TestSnapshotIsArchivedOnceAndThenEachChange(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	r.set("a", `{"old":1}`)
	b, a := r.set("b", `{}`), r.set("a", `{"watts":60}`)
	r.start()
	r.expect(b, a)
	for range 3 {
		r.restart()
	}
	changed, deleted := r.set("a", `{"watts":61}`), r.set("b", "")
	for i, record := range r.expect(b, a, changed, deleted) {
		if id := "baab"[i : i+1]; !record.Own || record.Seq != uint64(i+2) || record.ID != id || record.Topic != "$db/doc/"+id {
			t.Errorf("record %d is %+v", i, record)
		}
	}
	r.group.Stop()
	if _, err := os.Stat(r.path("snapshot")); err == nil {
		t.Error("the copy of the snapshot is still there")
	}
}

func TestStartNowAndFilters(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	r.opts.Name, r.Source.Start, r.Source.Topics = "home", StartNow, []string{"home/doc/room/#", "home/doc/+/hall"}
	r.set("room/old", `{}`)
	r.start()
	hall, lamp := r.set("room/hall", `{}`), r.set("lamp/hall", `{}`)
	r.set("lamp/porch", `{}`)
	r.expect(hall, lamp)
}

func TestSnapshotSurvivesARestartUnchanged(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	r.Batch = 2
	want := []string{r.set("a", `{"fatal":1}`), r.set("b", `{}`), r.set("c", `{}`)}
	r.launch()
	r.await(func(s Status) bool { return s.State == StateStopped && s.Lag == 2 })
	want = append(want, r.set("b", `{"v":2}`), r.set("c", ""))
	r.restart()
	r.expect(want...)
}

func TestGapIsLoggedAndASnapshotFollows(t *testing.T) {
	t.Parallel()
	r := ownRig(t)
	r.start()
	want := []string{r.set("a", `{}`), r.set("b", `{}`), r.set("c", `{}`)}
	r.expect(want...)
	r.group.Stop()

	r.opts.DB = openDB(t, db.Options{})
	want = append(want, r.set("restored", `{}`))
	r.start()
	r.expect(append(want, r.set("later", `{}`))...)
	if log := r.log.String(); !strings.Contains(log, "gap") || !strings.Contains(log, "archivedRev=3 logStartRev=0 databaseRev=1") {
		t.Errorf("the log is %s", log)
	}
}

func TestOutageHoldsTheLogAndNoOtherArchiver(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.opts.DB = openDB(t, db.Options{LogSize: 1, LogAge: time.Nanosecond})
	r.got.fail(errors.New("no route to host"))
	other := NewArchiver("other", &recorder{})
	other.Flush = 0
	var err error
	r.group, err = Start(Config{StateDir: r.stateDir, Archivers: []Archiver{r.Archiver, other}}, r.opts)
	must(t, err)
	defer r.group.Stop()

	var want []string
	for _, body := range numbers(20) {
		want = append(want, r.set("a", body))
	}
	status := r.await(func(s Status) bool { return s.State == StateRetrying && r.group.Statuses()[1].Archived == 20 })
	if status.Lag != 20 || status.Counts != (Counts{}) || status.LastError != "no route to host" {
		t.Errorf("the status is %s", status.JSON())
	}
	var upkeep sync.WaitGroup
	defer upkeep.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	upkeep.Go(func() { r.opts.DB.Maintain(ctx) })
	time.Sleep(1500 * time.Millisecond) // for a first attempt at trimming
	r.got.fail(nil)
	r.expect(want...)
	r.await(func(s Status) bool {
		return s.State == StateOK && s.Counts == Counts{Archived: 20} && r.opts.DB.LogStart() > 0
	})
}

// A crash is a restart from an earlier state file, after the sink has written more.
func TestEachRevisionOnceAcrossCrashes(t *testing.T) {
	t.Parallel()
	database := openDB(t, db.Options{})
	run := 0
	rapid.Check(t, func(rt *rapid.T) {
		run++
		r := newRig(t)
		r.opts.DB, r.Batch = database, rapid.IntRange(1, 4).Draw(rt, "batch")
		r.Source.Topics = []string{fmt.Sprintf("$db/doc/%d/#", run)}
		r.Source.Start = StartNow
		r.start()
		r.group.Stop()
		var want []string
		dead := 0
		for step, action := range rapid.SliceOfN(rapid.SampledFrom([]string{"good", "bad", "dull", "crash"}), 1, 6).Draw(rt, "actions") {
			if action != "crash" {
				document := r.set(fmt.Sprintf("%d/%d", run, step%2), fmt.Sprintf(`{%q:%d}`, action, step))
				switch action {
				case "good":
					want = append(want, document)
				case "bad":
					dead++
				}
				continue
			}
			saved, err := os.ReadFile(r.path(stateFile))
			must(t, err)
			r.launch()
			r.group.Stop()
			must(t, os.WriteFile(r.path(stateFile), saved, 0o600))
		}
		before := r.got.all()
		r.launch()
		r.group.Stop()
		if after := r.expect(want...); !slices.Equal(before, after[:len(before)]) {
			rt.Fatalf("records that were written again differ:\n%v\n%v", before, after)
		}
		if r.status().Dead != uint64(dead) || dead > 0 && len(r.deadLetters()) != dead {
			rt.Fatalf("want %d dead letters; the status is %s", dead, r.status().JSON())
		}
	})
}
