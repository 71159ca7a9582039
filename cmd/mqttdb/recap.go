package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"mqttdb/db"
	"mqttdb/internal/durable"
	"mqttdb/mqttapi"
)

// noteEvery is far longer than the embedded broker takes to save its sessions.
const noteEvery = 5 * time.Second

// recap tells the sessions of a node's embedded broker what they have missed while the node was down.
// Until ctx ends it then notes how far they have been told. A note that is too old only repeats more.
func recap(ctx context.Context, a *app, database *db.DB, api *mqttapi.API) {
	path := filepath.Join(a.dir(), "published-rev")
	note := func(rev uint64) { _ = durable.WriteFile(path, fmt.Appendln(nil, rev)) }
	noted := database.Snapshot().Rev()
	if text, err := os.ReadFile(path); err != nil {
		note(noted)
	} else {
		noted, _ = strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
		api.Recap(noted)
	}
	for {
		told := database.Snapshot().Rev()
		select {
		case <-ctx.Done():
			note(database.Snapshot().Rev())
			return
		case <-time.After(noteEvery):
		}
		if told != noted {
			note(told)
			noted = told
		}
	}
}
