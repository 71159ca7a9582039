// Package linear lets tests make concurrent conditional writes and batches, and checks with
// porcupine that one order of them explains every reply.
package linear

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
)

const documents = 3

// Ask sends a request and returns its reply, or false if it does not know of one.
type Ask func(request string) (reply string, ok bool)

// History is the requests of all clients so far. Its documents must not exist at first.
type History struct {
	mu         sync.Mutex
	operations []porcupine.Operation
}

// doc is a document {"n":…}. The zero value is one that does not exist.
type doc struct {
	N       int
	Version int // _rev + 1
}

type state [documents]doc

// step is one operation of a request.
type step struct {
	op        string
	id, n     int
	ifVersion int // unconditional if negative
}

// outcome is an error code, or the document after each step.
type outcome struct {
	code string
	docs string
}

func (s step) String() string {
	text := fmt.Sprintf(`{"op":%q,"id":"linear/%d"`, s.op, s.id)
	switch s.op {
	case "set":
		text += fmt.Sprintf(`,"doc":{"n":%d}`, s.n)
	case "prop":
		text += `,"method":"inc","prop":"n","val":1`
	}
	if s.ifVersion >= 0 {
		text += fmt.Sprintf(`,"ifRev":%d`, s.ifVersion-1)
	}
	return text + "}"
}

func (before state) run(steps []step) (state, outcome) {
	after := before
	var docs []doc
	for _, s := range steps {
		d := &after[s.id]
		switch {
		case s.ifVersion >= 0 && s.ifVersion != d.Version:
			return before, outcome{code: "conflict"}
		case d.Version == 0 && (s.op == "get" || s.op == "prop"):
			return before, outcome{code: "not_found"}
		case s.op == "delete":
			*d = doc{}
		case s.op == "prop":
			*d = doc{d.N + 1, d.Version + 1}
		case s.op == "set" && d.N != s.n:
			*d = doc{s.n, d.Version + 1}
		}
		docs = append(docs, *d)
	}
	return after, outcome{docs: fmt.Sprint(docs)}
}

// Client makes random requests until stop is closed. One without a reply is sent again with the
// same key until it has one, so the history also proves that a retry counts once.
func (h *History) Client(number int, seed uint64, ask Ask, stop <-chan struct{}) error {
	random := rand.New(rand.NewPCG(seed, uint64(number)))
	var seen state
	for count := 0; ; count++ {
		select {
		case <-stop:
			return nil
		default:
		}
		steps := randomSteps(random, seen)
		request := render(steps, fmt.Sprint(number, "-", count))
		call := time.Since(began)
		result, docs, err := insist(ask, request)
		if err != nil {
			return err
		}
		for i, d := range docs {
			seen[steps[i].id] = d
		}
		h.mu.Lock()
		h.operations = append(h.operations, porcupine.Operation{
			ClientId: number, Input: steps, Output: result, Call: int64(call), Return: int64(time.Since(began)),
		})
		h.mu.Unlock()
	}
}

var began = time.Now()

func randomSteps(random *rand.Rand, seen state) []step {
	steps := make([]step, 1+random.IntN(4)/2)
	for i := range steps {
		ops := []string{"get", "get", "get", "set", "set", "prop", "prop", "delete"}
		s := step{ops[random.IntN(len(ops))], random.IntN(documents), 1 + random.IntN(1e6), -1}
		if s.op != "get" && random.IntN(2) == 0 {
			s.ifVersion = seen[s.id].Version
		}
		steps[i] = s
	}
	return steps
}

func render(steps []step, key string) string {
	var ops []string
	for _, s := range steps {
		ops = append(ops, s.String())
	}
	switch {
	case len(steps) > 1:
		return fmt.Sprintf(`{"op":"batch","key":%q,"ops":[%s]}`, key, strings.Join(ops, ","))
	case steps[0].op == "get":
		return ops[0]
	}
	return fmt.Sprintf(`{"key":%q,%s`, key, ops[0][1:])
}

type result struct {
	Doc *struct {
		N   int
		Rev int `json:"_rev"`
	}
}

func insist(ask Ask, request string) (outcome, []doc, error) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		text, ok := ask(request)
		if !ok {
			continue
		}
		var reply struct {
			result
			Error   string
			Results []result
		}
		switch err := json.Unmarshal([]byte(text), &reply); {
		case err != nil:
			return outcome{}, nil, fmt.Errorf("the reply to %s: %w", request, err)
		case reply.Error == "unavailable", reply.Error == "in_doubt":
			continue
		case reply.Error != "":
			return outcome{code: reply.Error}, nil, nil
		case reply.Results == nil:
			reply.Results = []result{reply.result}
		}
		docs := make([]doc, len(reply.Results))
		for i, r := range reply.Results {
			if r.Doc != nil {
				docs[i] = doc{r.Doc.N, r.Doc.Rev + 1}
			}
		}
		return outcome{docs: fmt.Sprint(docs)}, docs, nil
	}
	return outcome{}, nil, fmt.Errorf("no reply to %s within a minute", request)
}

// Len returns how many requests have had their reply.
func (h *History) Len() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.operations)
}

// Check fails unless the history is linearizable. All clients must have returned.
func (h *History) Check() error {
	model := porcupine.Model{
		Init: func() any { return state{} },
		Step: func(before, steps, got any) (bool, any) {
			after, want := before.(state).run(steps.([]step))
			return want == got, after
		},
	}
	if verdict := porcupine.CheckOperationsTimeout(model, h.operations, 2*time.Minute); verdict != porcupine.Ok {
		return fmt.Errorf("the history of %d requests is not found linearizable: %s", len(h.operations), verdict)
	}
	return nil
}
