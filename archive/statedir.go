package archive

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"mqttdb/archive/spool"
	"mqttdb/internal/durable"
)

// lockPatience outlasts the moment for which Stranded holds a lock.
const lockPatience = 500 * time.Millisecond

func newLock(stateDir string) *flock.Flock { return flock.New(filepath.Join(stateDir, ".lock")) }

// lock claims a state directory for this process.
func lock(stateDir string) (*flock.Flock, error) {
	if err := durable.MkdirAll(stateDir); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	claim := newLock(stateDir)
	_, err := claim.TryLockContext(ctx, lockPatience/10)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("the state directory %s is in use by another process; give each its own stateDir", stateDir)
	}
	return claim, err
}

// Stranded counts the messages in an archiver's spool, if no process is using its state directory.
func Stranded(stateDir, name string) (uint64, error) {
	claim := newLock(stateDir)
	if free, err := claim.TryLock(); !free {
		return 0, err
	}
	if err := claim.Close(); err != nil {
		return 0, err
	}
	states := stateLog{folder: folder(filepath.Join(stateDir, name))}
	saved, err := states.load()
	if err != nil {
		return 0, err
	}
	end, err := spool.Peek(states.path("spool"))
	return end - min(end, saved.Cursor.Message), err
}
