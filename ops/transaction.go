package ops

import (
	"cmp"
	"errors"

	"mqttdb/access"
	"mqttdb/db"
	"mqttdb/internal/fault"
	"mqttdb/views"
)

// transaction is the part of a command or request that takes its turn among the writes.
type transaction struct {
	service  *Service
	edits    []db.Edit
	invalid  error // what is wrong with it, if that is known before it runs
	batch    bool  // errors name the position of their operation
	mustFind bool  // a get of a missing document fails
	dryRun   bool  // it only finds out whether it would fail
	key      *key
	extra    []db.Op
	done     func(db.Result)

	// The outcome.
	records []*db.Record
	failure error
	repeat  *outcome // set instead, if the key has been used
}

func (t *transaction) reject(err error) {
	if t.invalid == nil && err != nil {
		t.invalid = t.locate(len(t.edits), err)
	}
}

func (t *transaction) locate(index int, err error) error {
	if !t.batch {
		return err
	}
	return fault.New(fault.CodeOf(err), "ops[%d]: %w", index, err)
}

// add appends an operation on a document.
func (t *transaction) add(user *access.User, op db.Op) {
	switch {
	case op.Kind == db.Get && !user.Reads(op.ID):
		t.reject(forbidden(user, "read", op.ID))
	case op.Kind != db.Get && !user.Writes(op.ID):
		t.reject(forbidden(user, "write", op.ID))
	default:
		t.append(op)
	}
}

func (t *transaction) append(op db.Op) {
	edit, err := t.service.db.Prepare(op)
	t.reject(err)
	t.edits = append(t.edits, edit)
}

func (t *transaction) define(user *access.User, id string, payload []byte) {
	if t.reject(cmp.Or(needAdmin(user, "define a view"), db.CheckID(id))); t.invalid != nil {
		return
	}
	ops, err := views.Define(id, payload)
	t.reject(err)
	for _, op := range ops {
		t.append(op)
	}
}

func (t *transaction) submit() { t.service.db.Update(t.edits, t.run, t.finish) }

// run may be called twice. It fails only if nothing can be stored; any other failure is an outcome.
func (t *transaction) run(tx *db.Tx) (err error) {
	t.repeat, t.failure = nil, t.invalid
	if t.failure == nil && t.key != nil {
		t.repeat, t.failure = t.key.find(tx)
	}
	if t.failure == nil && t.repeat == nil {
		if t.failure = t.try(tx); fault.CodeOf(t.failure) == fault.Unavailable {
			return t.failure
		}
		if t.key != nil {
			err = t.service.apply(tx, t.key.remember(tx.Rev(), t.records, t.failure))
		}
	}
	for _, op := range t.extra {
		err = cmp.Or(err, t.service.apply(tx, op))
	}
	return err
}

var errDryRun = errors.New("undone")

func (t *transaction) try(tx *db.Tx) (err error) {
	if !t.dryRun {
		return tx.Try(t.apply)
	}
	_ = tx.Try(func(tx *db.Tx) error {
		err = t.apply(tx)
		return errDryRun
	})
	return err
}

func (t *transaction) apply(tx *db.Tx) (err error) {
	t.records = make([]*db.Record, len(t.edits))
	results := 0
	for i := range t.edits {
		if t.records[i], err = t.applyEdit(tx, &t.edits[i]); err == nil && t.batch {
			results += sizeOf(t.records[i : i+1])
			err = t.checkResults(results)
		}
		if err != nil {
			return t.locate(i, err)
		}
	}
	return nil
}

func (t *transaction) applyEdit(tx *db.Tx, e *db.Edit) (*db.Record, error) {
	r, err := tx.Apply(e)
	switch {
	case err != nil || e.Table != db.Docs || e.Kind == db.Delete:
		return r, err
	case e.Kind != db.Get:
		return r, t.service.schemas.check(tx, r)
	case r == nil && t.mustFind:
		return nil, fault.New(fault.NotFound, "there is no document %s", e.ID)
	}
	return r, nil
}

func (t *transaction) finish(result db.Result) {
	if result.Err != nil {
		t.repeat = nil
	} else if result.Err = t.failure; result.Err == nil {
		result.Records = t.records
	}
	t.done(result)
}

func (s *Service) apply(tx *db.Tx, op db.Op) error {
	edit, err := s.db.Prepare(op)
	if err == nil {
		_, err = tx.Apply(&edit)
	}
	return err
}
