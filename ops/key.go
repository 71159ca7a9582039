package ops

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"mqttdb/db"
	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
)

const (
	keysTable = "keys"
	keyLife   = 10 * time.Minute
	maxKeys   = 2_000_000 // alive at once; each takes about 300 bytes
	hashBytes = 16
)

// key is the idempotency key of a request. It is stored under a hash of user, path and key,
// with a hash of the request and then its outcome.
type key struct {
	id, request string
}

// outcome is what a request came to. It names documents by revision, as they may be large.
type outcome struct {
	Rev     uint64     `json:"r"`
	Written []uint64   `json:"w,omitempty"` // of each operation's document
	Code    fault.Code `json:"c,omitempty"`
	Message string     `json:"m,omitempty"`
}

func newKey(c Call, text, request string) *key {
	user := ""
	if c.User != nil {
		user = c.User.Name
	}
	id := sha256.Sum256([]byte(user + "\x00" + c.Path + "\x00" + text))
	content := jsondoc.Digest(jsondoc.Without(request, `"token"`))
	return &key{string(id[:hashBytes]), string(content[:hashBytes])}
}

// find returns the first outcome, if the key has been used.
func (k *key) find(tx *db.Tx) (*outcome, error) {
	keys := tx.Table(keysTable)
	r := keys.Get(k.id)
	if r == nil && keys.Len() >= maxKeys {
		return nil, fault.New(fault.Unavailable, "more than %d keys were used within %s", maxKeys, keyLife)
	} else if r == nil {
		return nil, nil
	}
	stored, same := strings.CutPrefix(r.Value, k.request)
	if !same {
		return nil, fault.New(fault.Conflict, "this key was used for a different request")
	}
	first := new(outcome)
	return first, json.Unmarshal([]byte(stored), first)
}

func (k *key) remember(rev uint64, records []*db.Record, failure error) db.Op {
	o := outcome{Rev: rev}
	if failure != nil {
		o.Code, o.Message = fault.CodeOf(failure), failure.Error()
	} else {
		o.Written = make([]uint64, len(records))
		for i, r := range records {
			if r != nil {
				o.Written[i] = r.Written
			}
		}
	}
	stored, _ := json.Marshal(o) // plain data
	return db.Op{Kind: db.Set, Table: keysTable, ID: k.id, Payload: append([]byte(k.request), stored...), TTL: keyLife}
}

// recall returns the first result of a repeated request. A document that has since been replaced
// and has also left the log is missing from it.
func (s *Service) recall(first *outcome, edits []db.Edit) db.Result {
	if first.Code != "" {
		return db.Result{Err: fault.New(first.Code, "%s", first.Message)}
	}
	result := db.Result{Rev: first.Rev, Records: make([]*db.Record, len(edits))}
	docs := s.db.Snapshot().Docs()
	replaced := map[uint64]*db.Record{}
	for i, e := range edits {
		written := first.Written[i]
		if r := docs.Get(e.ID); e.Kind == db.Delete {
			continue
		} else if r != nil && r.Written == written {
			result.Records[i] = r
		} else if written > 0 {
			replaced[written] = nil
		}
	}
	result.Err = s.readLog(replaced)
	for i, written := range first.Written {
		result.Records[i] = cmp.Or(result.Records[i], replaced[written])
	}
	return result
}

// readLog fills in the documents that were written at those revisions. The changes of a batch share
// one record of the log, so it reads on for a while before it looks up the next.
func (s *Service) readLog(docs map[uint64]*db.Record) error {
	for revs := slices.Sorted(maps.Keys(docs)); len(revs) > 0; {
		skipped := 0
		err := s.db.Changes(revs[0]-1, func(c db.Change) bool {
			if c.Rev == revs[0] {
				c = c.Clone()
				docs[c.Rev], revs = &db.Record{ID: c.ID, Value: c.Doc, Written: c.Rev}, revs[1:]
			} else {
				skipped += len(c.ID) + len(c.Doc)
			}
			return len(revs) > 0 && skipped < pageBytes
		})
		if fault.CodeOf(err) == fault.Gone {
			revs = revs[1:]
		} else if err != nil {
			return err
		}
	}
	return nil
}
