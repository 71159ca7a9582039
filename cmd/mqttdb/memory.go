package main

import (
	"context"
	"os"
	"runtime/debug"
	"time"

	"mqttdb/db"
)

const (
	largeDatabase = 64 << 20 // bytes of documents
	largeDocument = 4 << 10
	perDocument   = 170      // bytes of its record and its place in the indexes
	workingMemory = 32 << 20 // about what is live under load, apart from documents
)

// saveMemory gives back what the start has left over, which an idle server would keep for minutes.
// Then it fits the pace of garbage collection to the database, unless GOGC sets one.
func saveMemory(ctx context.Context, database *db.DB) {
	debug.FreeOSMemory()
	if os.Getenv("GOGC") != "" {
		return
	}
	for tick, percent := time.Tick(time.Second), 100; ; {
		if fitting := heapGrowth(database.Snapshot().Docs()); fitting != percent {
			percent = fitting
			debug.SetGCPercent(percent)
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

// heapGrowth is the percentage by which the heap may grow between collections, so that the process
// stays within 150 MB and three times the documents. A collection costs by their number.
func heapGrowth(docs db.Table) int {
	size, count := docs.Bytes(), int64(docs.Len())
	if size > largeDatabase && size/count > largeDocument {
		return 40 // which costs little, and leaves room for those on their way
	}
	live, goal := size+count*perDocument+workingMemory, size*5/2+2*workingMemory
	return int(min(max(100*(goal-live)/live, 30), 100))
}
