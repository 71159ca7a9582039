package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
)

// checkTables verifies the tables that the manifest lists; a kill can leave others half written.
// badger would panic on a damaged one, on a goroutine where nobody can recover.
func checkTables(opts badger.Options) error {
	file, err := os.Open(filepath.Join(opts.Dir, badger.ManifestFilename))
	if err != nil {
		return nil // the database is new, or badger reports it
	}
	defer func() { _ = file.Close() }()
	manifest, whole, err := badger.ReplayManifestFile(file, opts.ExternalMagicVersion, opts)
	if err != nil {
		return nil // likewise
	}
	if info, err := file.Stat(); err == nil && whole < info.Size() {
		// After a power cut that is harmless. Otherwise this names the cause of the gap that is found next.
		opts.Errorf("%s is cut short", file.Name())
	}
	for id := range manifest.Tables {
		path := table.NewFilename(id, opts.Dir)
		if err := checkTable(path); err != nil {
			return fmt.Errorf("%w: %s is missing, cut short or altered (%.100w); restore a backup", ErrDamaged, path, err)
		}
	}
	return nil
}

func checkTable(path string) (err error) {
	mapped, err := z.OpenMmapFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer func() {
		if recover() != nil {
			err = errors.New("it is no table")
		}
		_ = mapped.Close(-1) // nothing was written
	}()
	t, err := table.OpenInMemoryTable(mapped.Data, 0, &table.Options{})
	if err != nil {
		return err
	}
	return t.VerifyChecksum()
}
