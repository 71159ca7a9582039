package db

import (
	"slices"
	"time"

	"mqttdb/internal/bytesize"
	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
)

// Kind is what an operation does.
type Kind int

// Side tables take only Get, Set and Delete.
const (
	Get    Kind = iota // a missing record is no error
	Set                // replace or create
	Extend             // merge into a document, or create it
	Prop               // change one property; the payload has method, prop and val
	Delete             // a missing record is no error
)

// Op is one operation on one record.
type Op struct {
	Kind    Kind
	Table   string
	ID      string
	Payload []byte // it is kept, and must not change
	// Normal stands in for Payload where that is known to be normal JSON, and saves checking it again.
	Normal string
	// IfRev is the Rev that the record must have; -1 means that it must not exist.
	IfRev *int64
	// IfUnchangedSince holds if the record exists and was last written at or before that revision.
	IfUnchangedSince *uint64
	// IfWritten, unless empty, holds if the record was last written at one of these revisions,
	// and UnlessWritten if it was not.
	IfWritten, UnlessWritten []uint64
	// Epoch, if not zero, holds while this node leads its cluster in that epoch.
	Epoch int64
	// Veto, if set, is asked on the commit goroutine, and its error is that of the operation.
	Veto func() error
	// TTL, if not zero, makes the record expire that much later. Otherwise Set clears
	// the expiry unless KeepTTL is set, and other writes leave it.
	TTL     time.Duration
	KeepTTL bool
}

// Edit is an Op whose payload has been checked.
type Edit struct {
	Kind  Kind
	Table string
	ID    string

	ttl        time.Duration
	keepTTL    bool
	value      string // the body, the patch, or the value of the property
	hash       uint64 // of the id of a document
	prop       *propEdit
	conditions *Op // nil if it has none
}

// Prepare checks op as far as that is possible without the stored record. Callers do this on their
// own goroutine, which spares the one that commits.
func (d *DB) Prepare(op Op) (e Edit, err error) {
	e = Edit{Kind: op.Kind, Table: op.Table, ID: op.ID, ttl: op.TTL, keepTTL: op.KeepTTL}
	if op.conditional() {
		e.conditions = new(op)
	}
	if op.Table != Docs {
		e.value = string(op.Payload)
		return e, nil
	}
	if err := CheckID(op.ID); err != nil {
		return e, err
	}
	if e.hash = d.finder.hash(op.ID); op.Kind == Get || op.Kind == Delete {
		return e, nil
	}
	if size := len(op.Payload) + len(op.Normal); size > d.opts.MaxDocument {
		return e, d.tooLarge("the payload", size)
	}
	object := op.Normal
	if object == "" {
		object, err = jsondoc.NormalizeWrapped(jsondoc.Borrow(op.Payload), 0)
	}
	if err != nil {
		return e, err
	}
	if err := jsondoc.CheckObject(object); err != nil {
		return e, err
	}
	if op.Kind == Prop {
		e.prop, e.value, err = parseProp(object)
	} else {
		e.value = bodyOf(object)
	}
	return e, err
}

func (d *DB) tooLarge(what string, size int) error {
	return fault.New(fault.TooLarge, "%s has %d bytes, and the limit is %s (--max-document)", what, size, bytesize.Size(d.opts.MaxDocument))
}

func (op *Op) conditional() bool {
	return op.IfRev != nil || op.IfUnchangedSince != nil || len(op.IfWritten)+len(op.UnlessWritten) > 0 || op.Epoch != 0 || op.Veto != nil
}

// check holds the conditions of op against the stored record, which may be nil, and the node's epoch.
func (op *Op) check(r *Record, epoch int64) error {
	if op.Epoch != 0 && op.Epoch != epoch {
		return fault.New(fault.Unavailable, "this node no longer leads the cluster")
	}
	if op.Veto != nil {
		if err := op.Veto(); err != nil {
			return err
		}
	}
	switch {
	case r == nil && (op.IfUnchangedSince != nil || len(op.IfWritten) > 0 || op.IfRev != nil && *op.IfRev != -1):
		return fault.New(fault.Conflict, "%s does not exist", op.ID)
	case r == nil:
	case op.IfRev != nil && *op.IfRev == -1:
		return fault.New(fault.Conflict, "%s exists already, at _rev %d", op.ID, r.Rev)
	case op.IfRev != nil && *op.IfRev != r.Rev:
		return fault.New(fault.Conflict, "%s is at _rev %d, not %d", op.ID, r.Rev, *op.IfRev)
	case op.IfUnchangedSince != nil && r.Written > *op.IfUnchangedSince:
		return fault.New(fault.Conflict, "%s was written at rev %d, after %d", op.ID, r.Written, *op.IfUnchangedSince)
	case len(op.IfWritten) > 0 && !slices.Contains(op.IfWritten, r.Written), slices.Contains(op.UnlessWritten, r.Written):
		return fault.New(fault.Conflict, "%s was last written at rev %d", op.ID, r.Written)
	}
	return nil
}
