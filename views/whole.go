package views

import (
	"cmp"
	"context"

	"mqttdb/db"
	"mqttdb/js"
	"mqttdb/js/sandbox"
)

// updateWhole is update by a complete run, unless nothing has changed that the last one saw.
func (x *index) updateWhole(ctx context.Context, run *js.Run, docs db.Table) error {
	if !x.stale && !x.concerned(docs) {
		x.docs = docs
		return nil
	}
	x.reset()
	records := x.matching(docs)
	result, mapped, reads, err := x.program.Whole(ctx, run, appendDocs(nil, records))
	if _, refused := x.apply(records, mapped); refused != nil {
		err = refused
	}
	x.docs, x.wholeResult = docs, result
	x.noteReads(reads)
	return x.settle(err, 0)
}

func (x *index) concerned(docs db.Table) bool {
	for before, after := range changes(x.docs, docs) {
		if id := cmp.Or(after, before).ID; x.reads[sandbox.Everything] || x.reads[id] || x.matches(id) {
			return true
		}
	}
	return false
}
