package ops

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mqttdb/access"
	"mqttdb/db"
)

func batchOf(count int, op string) string {
	var ops []string
	for i := range count {
		ops = append(ops, strings.ReplaceAll(op, "$", fmt.Sprintf("%05d", i)))
	}
	return `{"op":"batch","ops":[` + strings.Join(ops, ",") + `]}`
}

func TestBadRequestsNameTheirFault(t *testing.T) {
	s := start(t, db.Options{MaxDocument: 1 << 20})
	s.ok(`{"op":"set","id":"big","doc":{"a":"` + strings.Repeat("x", 1<<19) + `"}}`)
	for _, c := range [][3]string{
		{``, "invalid_json", "empty"},
		{`[]`, "not_an_object", "an array"},
		{`{}`, "bad_request", `"op" is missing`},
		{`{"op":"put"}`, "bad_request", "backup, batch"},
		{`{"op":"set","id":"a"}`, "bad_request", `"doc" is missing`},
		{`{"op":"set","id":7,"doc":{}}`, "bad_request", `"id" must be a string`},
		{`{"op":"set","id":"\ud83c","doc":{}}`, "bad_request", "surrogate"},
		{`{"op":"set","id":"a","doc":[]}`, "not_an_object", "an array"},
		{`{"op":"set","id":"a","Doc":{}}`, "bad_request", `unknown field "Doc"`},
		{`{"op":"set","id":"a","doc":{},"ifRev":null}`, "bad_request", "whole number"},
		{`{"op":"set","id":"a","doc":{},"ifRev":1.5}`, "bad_request", "whole number"},
		{`{"op":"set","id":"a","doc":{},"ttl":0}`, "bad_request", "seconds"},
		{`{"op":"set","id":"a","doc":{},"key":""}`, "bad_request", "empty"},
		{`{"op":"delete","id":"a","ttl":5}`, "bad_request", `unknown field "ttl"`},
		{`{"op":"prop","id":"big","method":"inc","prop":"a","val":1}`, "invalid_prop", "a string"},
		{`{"op":"list","filter":"a/#/b"}`, "bad_request", "matches no id"},
		{`{"op":"list","limit":10001}`, "too_large", "10000"},
		{`{"op":"changes"}`, "bad_request", `"since" is missing`},
		{`{"op":"changes","since":2}`, "gone", "ahead"},
		{`{"op":"define","id":"v","query":{}}`, "invalid_query", "map"},
		{`{"op":"define","id":"v"}`, "bad_request", `"query" is missing`},
		{`{"op":"view","id":"v"}`, "not_found", "v"},
		{`{"op":"backup","after":"x"}`, "bad_request", "page before"},
		{`{"op":"backup","after":"x 0 0"}`, "gone", "begin it again"},
		{`{"op":"batch","ops":{}}`, "bad_request", "array"},
		{`{"op":"batch","ops":[{"op":"set","id":"a","doc":{}},{"op":"list"}]}`, "bad_request", "ops[1]"},
		{`{"op":"batch","ops":[{"op":"set","id":"a","doc":{}},{"op":"get","id":"b"}]}`, "not_found", "ops[1]"},
		{batchOf(MaxBatch+1, `{"op":"delete","id":"$"}`), "too_large", "10000 operations"},
		{batchOf(100, `{"op":"get","id":"big"}`), "too_large", "32 MiB"},
	} {
		s.fails(c[0], c[1], c[2])
	}
	for _, doc := range []string{`"` + strings.Repeat("x", 2<<20) + `"`, strings.Repeat("[", 999) + strings.Repeat("]", 999)} {
		for _, start := range []string{"", "\ufeff", "\ufeff\r\n"} {
			s.want(start+`{"op":"set","id":"a","doc":{"a":`+doc+`},"token":[7]}`, "[error,token]", `["too_large",[7]]`)
		}
	}
}

func TestNestingIsLimitedAsOnTheClassicTopics(t *testing.T) {
	s := start(t, db.Options{})
	doc := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
	s.ok(batchOf(1, `{"op":"set","id":"a","doc":`+doc(200)+`}`))
	s.fails(`{"op":"set","id":"a","doc":`+doc(201)+`}`, "too_large", "200 deep")
}

func TestQueryErrorHasItsPlace(t *testing.T) {
	s := start(t, db.Options{})
	s.ok(`{"op":"set","id":"a","doc":{}}`)
	s.want(`{"op":"query","map":"\nemit(this.x.y)","locate":true}`, "[error,at.script,at.line,at.document]", `["script","map",2,"a"]`)
}

func TestRevisionsDoNotMisleadAfterDeleteAndRecreate(t *testing.T) {
	s := start(t, db.Options{})
	for n := range 3 {
		s.ok(fmt.Sprintf(`{"op":"set","id":"door","doc":{"n":%d}}`, n))
	}
	s.want(`{"op":"delete","id":"door","ifUnchangedSince":3}`, "rev", "4")
	s.restart()
	s.fails(`{"op":"extend","id":"door","doc":{},"ifUnchangedSince":4}`, "conflict", "does not exist")
	s.want(`{"op":"extend","id":"door","doc":{"open":false}}`, "[rev,doc]", `[5,{"open":false,"_id":"door","_rev":0}]`)
	s.fails(`{"op":"set","id":"door","doc":{},"ifUnchangedSince":1}`, "conflict", "rev 5")
}

func TestKeyRepeatsTheFirstOutcome(t *testing.T) {
	s := start(t, db.Options{})
	const inc = `{"op":"prop","id":"a","method":"inc","prop":"n","val":1,"key":"%s"}`
	s.fails(fmt.Sprintf(inc, "early"), "not_found", "a")
	s.ok(`{"op":"set","id":"a","doc":{}}`)
	first := s.ok(fmt.Sprintf(inc, "k")).Raw
	const batch = `{"op":"batch","key":"b","ops":[{"op":"extend","id":"a","doc":{"m":1}},{"op":"delete","id":"x"}]}`
	firstBatch := s.ok(batch).Raw
	s.restart()

	s.want(fmt.Sprintf(inc, "k"), "@this", first)
	s.want(batch, "@this", firstBatch)
	s.want(`{"token":1,"key":"k","val":1,"prop":"n","method":"inc","id":"a","op":"prop"}`, "[token,doc.n]", "[1,1]")
	s.fails(fmt.Sprintf(inc, "early"), "not_found", "a")
	s.fails(`{"op":"delete","id":"a","key":"k"}`, "conflict", "different request")
	s.as(nil, "other").want(fmt.Sprintf(inc, "k"), "doc.n", "2")
	s.as(&access.User{Name: "root", Admin: true}, "c").want(fmt.Sprintf(inc, "k"), "doc.n", "3")
}

func TestSchemas(t *testing.T) {
	s := start(t, db.Options{})
	s.ok(`{"op":"set","id":"t/old","doc":{"c":"warm"}}`)
	const rule = `{"additionalProperties":false,"properties":{"c":{"$ref":"#/$defs/cool"},"in":{"required":["x"]}},"$defs":{"cool":{"type":"number","maximum":30}}}`
	s.ok(`{"op":"schema","id":"s","filter":"t/+","schema":` + rule + `}`)
	s.restart()
	s.want(`{"op":"schema","id":"s"}`, "[filter,schema]", `["t/+",`+rule+`]`)
	s.ok(`{"op":"get","id":"t/old"}`)
	s.ok(`{"op":"set","id":"t/1","doc":{"c":30}}`)
	s.fails(`{"op":"prop","id":"t/1","method":"inc","prop":"c","val":1}`, "schema", "c: maximum")
	s.fails(`{"op":"extend","id":"t/1","doc":{"in":{}}}`, "schema", "in: missing property 'x'")
	s.fails(`{"op":"batch","ops":[{"op":"delete","id":"t/1"},{"op":"extend","id":"t/old","doc":{}}]}`, "schema", "ops[1]")

	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.fails(fmt.Sprintf(`{"op":"schema","id":"s","filter":"#","schema":{"$ref":%q}}`, "file://"+filepath.ToSlash(file)), "bad_request", "its own parts")
	s.fails(`{"op":"schema","id":"s","filter":"#","schema":{"type":"numbr"}}`, "bad_request", "type: ")
	s.fails(`{"op":"schema","id":"s","schema":{}}`, "bad_request", `"filter" is missing`)
	s.ok(`{"op":"schema","id":"s","schema":null}`)
	s.ok(`{"op":"set","id":"t/1","doc":{"c":"warm"}}`)
	s.fails(`{"op":"schema","id":"s"}`, "not_found", "no schema")
}

func TestRights(t *testing.T) {
	admin := start(t, db.Options{})
	admin.ok(`{"op":"batch","ops":[{"op":"set","id":"own/1","doc":{}},{"op":"set","id":"secret","doc":{}},{"op":"set","id":"inbox","doc":{"a":1}}]}`)
	admin.ok(`{"op":"define","id":"open","query":{"map":"emit(1)"}}`)
	admin.ok(`{"op":"define","id":"secret","query":{"map":"emit(1)"}}`)
	s := admin.as(&access.User{Name: "lamp", Read: []string{"own/#"}, Write: []string{"own/#", "inbox"}, Views: []string{"open"}}, "c")
	for _, request := range []string{
		`"get","id":"secret"`, `"get","id":"missing"`, `"set","id":"secret","doc":{}`, `"extend","id":"secret","doc":{}`,
		`"prop","id":"secret","method":"del","prop":"a"`, `"delete","id":"secret"`, `"history","id":"secret"`,
		`"batch","ops":[{"op":"delete","id":"own/1"},{"op":"get","id":"secret"}]`, `"query","map":""`,
		`"define","id":"open","query":null`, `"view","id":"secret"`, `"schema","id":"s"`, `"schema","id":"s","schema":null`, `"backup"`,
	} {
		s.fails(`{"op":`+request+`}`, "forbidden", "may")
	}
	s.want(`{"op":"list","limit":1}`, "[docs.#._id,next]", `[["own/1"]]`)
	s.want(`{"op":"changes","since":0}`, "[changes.#.id,next]", `[["own/1"],3]`)
	s.want(`{"op":"extend","id":"inbox","doc":{}}`, "@this", `{"ok":true,"rev":3}`)
	s.want(`{"op":"status"}`, "[views.#.id,views.0.query,documents]", `[["open"]]`)
	admin.want(`{"op":"status"}`, "[views.#.id,views.0.query,documents]", `[["open","secret"],{"map":"emit(1)"},3]`)
	s.want(`{"op":"view","id":"open"}`, "view.length", "3")
}

func FuzzRequest(f *testing.F) {
	for _, seed := range []string{
		`{"op":"set","id":"a","doc":{"l":[1]},"ttl":1e-9,"key":"k"}`, `{"op":"prop","id":"a","method":"push","prop":"l.3.x","val":{}}`,
		`{"op":"batch","ops":[1]}`, `{"op":"batch","ops":[],"key":"e"}`, `{"op":"history","id":"a","from":9}`, `{"op":"list","after":"\u0000"}`,
		`{"op":"schema","id":"s","filter":"a","schema":{"$ref":"#"}}`, `{"op":"backup","after":"a 9 9"}`, `{"token":{"a":"\""}}`,
	} {
		f.Add(seed)
	}
	s := start(f, db.Options{})
	f.Fuzz(func(t *testing.T, request string) {
		s.t = t
		if reply := s.ask(request); reply.Get("ok").Bool() == reply.Get("message").Exists() {
			t.Errorf("the reply is %s", reply.Raw)
		}
	})
}

func TestQuietAndDryBatches(t *testing.T) {
	s := start(t, db.Options{})
	const set = `{"op":"set","id":"a","doc":{},"ifRev":-1}`
	s.want(`{"op":"batch","dryRun":true,"ops":[`+set+`]}`, "@this", `{"ok":true,"rev":0}`)
	s.fails(`{"op":"batch","dryRun":true,"ops":[`+set+`,`+set+`]}`, "conflict", "ops[1]")
	s.fails(`{"op":"batch","dryRun":true,"key":"k","ops":[]}`, "bad_request", "key")
	s.want(`{"op":"batch","quiet":true,"ops":[`+set+`]}`, "@this", `{"ok":true,"rev":1}`)
}

// Each operation costs by the size of its document, also if it changes nothing.
func TestBatchStopsAtTheLimitOfItsResults(t *testing.T) {
	s := start(t, db.Options{})
	s.ok(`{"op":"set","id":"big","doc":{"a":"` + strings.Repeat("x", 1<<20) + `"}}`)
	s.fails(batchOf(100, `{"op":"extend","id":"big","doc":{}}`), "too_large", "ops[31]")
}

func TestRepeatedBatchReadsItsCommitOnce(t *testing.T) {
	s := start(t, db.Options{})
	s.ok(`{"op":"set","id":"old","doc":{}}`)
	batch := `{"key":"k",` + strings.Replace(batchOf(500, `{"op":"set","id":"a","doc":{"n":"$"}}`)[1:], "[", `[{"op":"get","id":"old"},`, 1)
	first := s.ok(batch).Raw
	s.ok(`{"op":"delete","id":"old"}`)
	before := s.disk.scans.Load()
	s.want(batch, "@this", first)
	if scans := s.disk.scans.Load() - before; scans > 2 {
		t.Errorf("the log was read %d times", scans)
	}
}

func TestASetCanKeepTheExpiry(t *testing.T) {
	s := start(t, db.Options{})
	const get, keep = `{"op":"get","id":"a"}`, `{"op":"set","id":"a","doc":{"n":1},"ttl":"keep"}`
	s.ok(keep)
	s.want(get, "[expires]", "[]")
	s.ok(`{"op":"set","id":"a","doc":{},"ttl":3600}`)
	expires := s.ok(get).Get("expires")
	if left := time.Until(expires.Time()); left > time.Hour || left < time.Hour/2 {
		t.Fatalf("it expires at %s", expires.Raw)
	}
	s.ok(keep)
	s.restart()
	s.want(get, "[doc.n,expires]", "[1,"+expires.Raw+"]")
	s.ok(`{"op":"set","id":"a","doc":{}}`)
	s.want(get, "[expires]", "[]")
}
