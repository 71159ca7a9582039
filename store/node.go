package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"mqttdb/internal/durable"
)

// nodeFile marks the folder of a cluster's node, and holds its name.
func nodeFile(dir string) string { return filepath.Join(dir, "node") }

// ClaimNode locks dir for a node of a cluster, which keeps only the state of its broker and its
// archivers there. It returns the node's name: the one given, or else that of the last start,
// or else a new one. A folder that holds a database is refused.
func ClaimNode(dir, name string) (_ string, lock io.Closer, err error) {
	if Exists(dir) {
		return "", nil, fmt.Errorf("%s holds a database of its own, which --etcd would not serve; "+
			"to move it into the cluster use backup and restore, and give the node another --data-dir", dir)
	}
	if lock, err = lockFolder(dir); err != nil {
		return "", nil, err
	}
	text, err := os.ReadFile(nodeFile(dir))
	recorded := strings.Trim(string(text), "\ufeff \t\r\n")
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		host, _ := os.Hostname() // the rest tells nodes apart, also on one machine
		if name, err = cmp.Or(name, recorded, cmp.Or(host, "node")+"-"+strings.ToLower(rand.Text()[:4])), nil; name != recorded {
			err = durable.WriteFile(nodeFile(dir), []byte(name+"\n"))
		}
	}
	if err != nil {
		return "", nil, errors.Join(err, lock.Close())
	}
	return name, lock, nil
}

// checkNotNode keeps a forgotten --etcd from starting an empty database in the place of a cluster's.
func checkNotNode(dir string) error {
	if _, err := os.Stat(nodeFile(dir)); err == nil {
		return fmt.Errorf("%s belongs to a node of a cluster; give --etcd, or another --data-dir for a database of its own", dir)
	}
	return nil
}
