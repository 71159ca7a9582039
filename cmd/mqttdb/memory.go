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
	largeGCGrowth = 70       // percent
)

// saveMemory gives back what the start has left over, which an idle server would keep for minutes.
// Once the database is large it also stops the heap from doubling between collections, unless GOGC
// says otherwise. A small one would only be slowed by that.
func saveMemory(ctx context.Context, database *db.DB) {
	debug.FreeOSMemory()
	if os.Getenv("GOGC") != "" {
		return
	}
	for database.Stats().Bytes < largeDatabase {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
	debug.SetGCPercent(largeGCGrowth)
}
