package fast_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mqttdb/internal/jsondoc"
	_ "mqttdb/internal/testbed/seeded"
	"mqttdb/js/fast"
	"mqttdb/js/sandbox"
	"mqttdb/js/value"
)

// scriptsPerCheck is about how many scripts meet each set of generated documents.
const scriptsPerCheck = 6

// failer is a *testing.T or a *rapid.T.
type failer interface {
	Fatalf(format string, args ...any)
}

func document(t failer, id, object string) sandbox.Doc {
	text, err := jsondoc.Object([]byte(object))
	if err != nil {
		t.Fatalf("%s: %v", object, err)
	}
	text = strings.TrimSuffix(jsondoc.Without(text, `"_id"`, `"_rev"`), "}")
	if text != "{" {
		text += ","
	}
	return sandbox.Doc{ID: id, Text: fmt.Sprintf(`%s"_id":%s,"_rev":3}`, text, jsondoc.AppendString(nil, id))}
}

func drawDocuments(t *rapid.T) (docs sandbox.Documents) {
	for _, id := range []string{"7", "a/b", `é,"_id":"x`} {
		docs = append(docs, document(t, id, generate(t, "document", 4)))
	}
	return docs
}

// tally counts the calls that stayed on the fast tier, and why the others did not.
type tally struct {
	fast, all int
	reasons   map[string]int
}

func (n *tally) count(t failer, ok bool, reason string) {
	if strings.Contains(reason, "runtime error") {
		t.Fatalf("%s", reason)
	}
	if n.all++; ok {
		n.fast++
	} else {
		n.reasons[reason]++
	}
}

func (n *tally) require(t *testing.T, percent int) {
	t.Logf("%d of %d calls ran on the fast tier; the others: %v", n.fast, n.all, n.reasons)
	if n.fast*100 < n.all*percent {
		t.Errorf("fewer than %d%% of the calls ran on the fast tier", percent)
	}
}

func show(rows []value.Value) string { return string(value.AppendJSON(nil, value.Array(rows))) }

// checkMap holds each call that the fast tier completes to goja's rows. So it can complete none that throws.
func checkMap(t failer, n *tally, body string, use fast.Use, docs sandbox.Documents) {
	slow, err := sandbox.Compile(sandbox.Query{Map: body, Reduce: "return result", Use: use})
	if err != nil {
		return
	}
	m, err := fast.NewMapper(body, use)
	for _, doc := range docs {
		if err != nil {
			n.count(t, false, err.Error())
			continue
		}
		got, ok := m.Run(doc.Text, docs.Document)
		if n.count(t, ok, m.Reason()); !ok {
			continue
		}
		want, err := slow.Map(doc, docs)
		if _, impure := errors.AsType[sandbox.Impure](err); impure {
			if use != fast.Arguments {
				whole, err := slow.Whole(slices.Values([]sandbox.Doc{doc}), docs, nil)
				if err != nil || whole.JSON != show(got) {
					t.Fatalf("%s\nover %s\nfast %s\ngoja %s, %v", body, doc.Text, show(got), whole.JSON, err)
				}
			}
		} else if err != nil || !slices.EqualFunc(got, want, sameRow(use)) {
			t.Fatalf("%s\nover %s\nfast %s\ngoja %s, %v", body, doc.Text, show(got), show(want), err)
		}
	}
}

// sameRow compares rows as far as their use can tell them apart.
func sameRow(use fast.Use) func(a, b value.Value) bool {
	if use != fast.Arguments {
		return value.Same
	}
	compound := func(v value.Value) bool { return v.Is(value.KindArray) || v.Is(value.KindObject) }
	return func(a, b value.Value) bool {
		return slices.EqualFunc(a.Items(), b.Items(), func(x, y value.Value) bool { return value.Same(x, y) || compound(x) && compound(y) })
	}
}

func checkReduce(t failer, n *tally, body string, rows []value.Value, docs sandbox.Documents) {
	slow, err := sandbox.Compile(sandbox.Query{Reduce: body, Use: fast.Reduced})
	if err != nil {
		return
	}
	r, err := fast.NewReducer(body)
	if err != nil {
		n.count(t, false, err.Error())
		return
	}
	before := show(rows)
	for range 2 { // the second run starts from what the first has learnt
		got, ok := r.Run(rows, host(docs))
		if show(rows) != before {
			t.Fatalf("%s\nchanged its rows from %s to %s", body, before, show(rows))
		}
		if n.count(t, ok, r.Reason()); !ok {
			continue
		}
		if want, err := slow.Reduce(rows, docs); err != nil || string(value.AppendJSON(nil, got)) != want.JSON {
			t.Fatalf("%s\nover %s\nfast %s\ngoja %s, %v", body, before, value.AppendJSON(nil, got), want.JSON, err)
		}
	}
}

func TestMapsAgreeWithGoja(t *testing.T) {
	n := &tally{reasons: map[string]int{}}
	rapid.Check(t, func(t *rapid.T) {
		docs := drawDocuments(t)
		for _, use := range []fast.Use{fast.Listed, fast.Reduced, fast.Arguments} {
			for range scriptsPerCheck / 2 {
				checkMap(t, n, generate(t, "script", rapid.IntRange(2, 4).Draw(t, "depth")), use, docs)
			}
		}
	})
	n.require(t, 40)
}

func TestReducesAgreeWithGoja(t *testing.T) {
	n := &tally{reasons: map[string]int{}}
	m := newMapper(t, `emit(this._id === '7' ? {...this} : this); emit(-0); emit(); emit(this._id); emit([NaN, {}])`, fast.Reduced)
	rapid.Check(t, func(t *rapid.T) {
		docs := drawDocuments(t)
		var rows []value.Value
		for _, doc := range docs[rapid.IntRange(0, 1).Draw(t, "first"):] {
			emitted, _ := m.Run(doc.Text, nil)
			rows = append(rows, emitted...)
		}
		for range scriptsPerCheck {
			body := generate(t, "reduce", rapid.IntRange(2, 4).Draw(t, "depth"))
			checkReduce(t, n, strings.ReplaceAll(body, "this", "doc"), rows, docs)
		}
	})
	n.require(t, 30)
}
