// Package worker runs scripts in child processes, where they can be held to limits of time and memory.
//
// A worker is the server's own binary. It keeps nothing but compiled scripts between jobs,
// so any worker can take any job, and losing one loses nothing.
package worker

import (
	"time"

	"mqttdb/js/sandbox"
)

// Task is what a job does. All but Check are the methods of sandbox.Script.
type Task int

// The tasks.
const (
	Check Task = iota // only compile
	Map
	Reduce
	Whole
)

// Job is one piece of work.
type Job struct {
	Task      Task
	Query     sandbox.Query
	Docs      []sandbox.Doc // to map
	Rows      []byte        // to reduce, each as value.AppendWire writes it
	MaxResult int           // bytes
}

// Outcome is what a job gave before it ended.
type Outcome struct {
	Keyed  bool
	Mapped []Mapped // one for each document before the first that failed
	Rows   []byte   // of all those documents
	Result sandbox.Result
	Reads  []string // of the reduce, the whole run, or the document that failed
	Error  *sandbox.Error
	Impure sandbox.Impure
}

// Mapped is one call of the map.
type Mapped struct {
	Rows  int
	Reads []string
}

// order goes to a worker. It starts a job or answers a report.
type order struct {
	Job   *Job // without its Docs, which come in pages
	Limit time.Duration
	Log   bool
	Docs  []sandbox.Doc
	More  bool
}

// report comes from a worker.
type report struct {
	Kind    reportKind
	Text    string
	Bytes   int64
	Outcome *Outcome
}

type reportKind int

const (
	ready    reportKind = iota
	done                // the job has ended with Outcome
	lookup              // answer with the document Text, or none
	nextDocs            // answer with the next page of the job's documents
	nextAll             // answer with the next page of all documents
	logged              // Text went to console.log
	stuckAt             // the map of the document Text takes long; none if that is over
	holds               // the worker has Bytes of memory
)

// argument is the first argument of a worker's command line. The others are its memory and time zone.
const argument = "--script-worker"

// outOfMemory is part of the last words of a worker that has passed its limit, as it is of the Go runtime's.
const outOfMemory = "out of memory"

// cacheBytes returns how much of the database a worker keeps during a job.
func cacheBytes(memory int64) int { return int(min(memory/8, 1<<30)) }
