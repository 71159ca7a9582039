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

// heapGrowth is the percentage by which the heap may grow between collections. A large one should not
// double. A collection costs by the number of documents, so a few large ones can afford many.
func heapGrowth(docs db.Table) int {
	switch {
	case docs.Bytes() < largeDatabase:
		return 100
	case docs.Bytes()/int64(docs.Len()) < largeDocument:
		return 70
	}
	return 40
}
