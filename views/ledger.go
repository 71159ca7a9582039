package views

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/tidwall/gjson"

	"mqttdb/db"
	"mqttdb/internal/jsondoc"
)

// Table is the side table that keeps each view's _rev, under the view's id.
const Table = db.Marks

// reserve is how many values of _rev a busy view may publish for one synced write.
const reserve = 1000

// mark is a record of Table. While a view is quiet it says what was last published, so a restart
// that comes to the same raises nothing. While the view is busy it has only a Rev that is ahead
// of all that were published, and a restart after a kill goes on from there.
type mark struct {
	Rev    int64  `json:"rev"`
	Digest uint64 `json:"digest,omitempty"` // of the result
	// Runaway is the error of a script that had to be stopped. A restart shows it without waiting for that again.
	Runaway string        `json:"runaway,omitempty"`
	Build   time.Duration `json:"build,omitempty"` // how long the first run took
	// Nodes has the marks of a cluster. Its nodes publish at their own pace, so each counts for itself.
	Nodes map[string]mark `json:"nodes,omitempty"`
}

func readMark(marks db.Table, id string) mark {
	m := mark{Rev: -1}
	if r := marks.Get(id); r != nil {
		_ = json.Unmarshal([]byte(r.Value), &m) // we wrote it, and the store has checked it
	}
	return m
}

// highest returns a mark from which no _rev that m knows of can be repeated or undercut.
func (m mark) highest() mark {
	top := m
	for _, node := range m.Nodes {
		if node.Rev > top.Rev {
			top = node
		} else if node.Rev == top.Rev && node.Digest != top.Digest {
			top.Digest = 0
		}
	}
	top.Nodes = nil
	return top
}

// of returns where a node goes on from. A view that is new to all has no past on its broker.
func (m mark) of(node string, isNew bool) mark {
	if own, found := m.Nodes[node]; found {
		return own
	} else if isNew {
		m.Nodes = nil
	}
	return m.highest()
}

// with returns m with a new mark for a node, or for a database that has none.
func (m mark) with(node string, own mark) mark {
	if node == "" {
		return own
	} else if m.Nodes == nil {
		m.Nodes = map[string]mark{}
	}
	m.Nodes[node] = own
	return m
}

func (m mark) encode() []byte {
	text, _ := json.Marshal(m)
	return text
}

// store writes m and waits for the sync. It does nothing if the view has been deleted, even if
// one of its name has been made since: order is that of its query.
func (m mark) store(d *db.DB, node, id string, order uint64) error {
	stored := make(chan error, 1)
	d.Update(nil, func(tx *db.Tx) error {
		if q := tx.Table(db.Queries).Get(id); q == nil || q.Order != order {
			return nil
		}
		edit, err := d.Prepare(db.Op{Kind: db.Set, Table: Table, ID: id, Payload: readMark(tx.Table(Table), id).with(node, m).encode()})
		if err == nil {
			_, err = tx.Apply(&edit)
		}
		return err
	}, func(r db.Result) { stored <- r.Err })
	return <-stored
}

// Adopt returns the record with which a view goes on from payload, its last publication elsewhere.
func Adopt(id, payload string) (table string, r *db.Record, err error) {
	normal, err := jsondoc.NormalizeWrapped(payload, jsondoc.MaxDepth)
	if err != nil {
		return "", nil, err
	}
	rev := gjson.Get(normal, "_rev")
	if rev.Type != gjson.Number || rev.Int() < -1 {
		return "", nil, errors.New("it has no valid _rev")
	}
	m := mark{Rev: rev.Int()}
	if result := gjson.Get(normal, "result"); result.Exists() && m.Rev >= 0 && !gjson.Get(normal, "error").Exists() {
		m.Digest = digest(result.Raw)
	}
	return Table, &db.Record{ID: id, Value: string(m.encode())}, nil
}

// digest hashes normal JSON whose numbers are spelt as JavaScript does. Key order does not count.
func digest(normal string) (hash uint64) {
	switch normal[0] {
	case '{':
		for key, member := range jsondoc.Members(normal) {
			hash += mix(xxhash.Sum64String(key), digest(member))
		}
	case '[':
		for item := range jsondoc.Elements(normal) {
			hash = mix(hash, digest(item))
		}
	default:
		return xxhash.Sum64String(normal)
	}
	return mix(hash, uint64(normal[0]))
}

func mix(a, b uint64) uint64 {
	var both [16]byte
	binary.LittleEndian.PutUint64(both[:], a)
	binary.LittleEndian.PutUint64(both[8:], b)
	return xxhash.Sum64(both[:])
}
