package httpapi

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"

	"mqttdb/db"
	"mqttdb/internal/testbed"
	"mqttdb/views"
)

type exchange struct {
	request, header string
	status          int
	says            string
}

func (s *site) play(exchanges []exchange) {
	s.t.Helper()
	for _, e := range exchanges {
		s.want(e.request, e.status, e.says, strings.FieldsFunc(e.header, func(r rune) bool { return r == '\n' })...)
	}
}

func TestRoutes(t *testing.T) {
	serve(t).play([]exchange{
		{`PUT /api/docs/hall/lamp {"n":12345678901234567890}`, "", 200, `{"n":12345678901234567890,"_id":"hall/lamp","_rev":0}`},
		{`PATCH /api/docs/hall/lamp {"on":true}`, "", 200, `"on":true,"_id":"hall/lamp","_rev":1}`},
		{"PUT /api/docs/porch/lamp \ufeff{\r\n}", "", 200, `{"_id":"porch/lamp"`},
		{`GET /api/docs/hall/lamp`, "", 200, `{"n":12345678901234567890,"on":true,`},
		{`HEAD /api/docs/hall/lamp`, "", 200, ""},
		{`GET /api/docs?filter=%2B/lamp&limit=1`, "", 200, `"next":"hall/lamp"`},
		{`GET /api/docs?filter=+/lamp&after=hall/lamp`, "", 200, `"docs":[{"_id":"porch/lamp","_rev":0}]}`},
		{`PUT /api/views/a/b {"map":"if (this.on && 1 < 2) emit(this._id)"}`, "", 200, `"result":["hall/lamp"]`},
		{`DELETE /api/docs/hall/lamp`, "", 204, ""},
		{`GET /api/views/a/b`, "", 200, `"result":[]`},
		{`PUT /api/views/a/b {"map":"emit(1)"}`, `If-Match: "1"`, 400, "no ETag"},
		{`DELETE /api/views/a/b`, "", 204, ""},
		{`POST /api/req {"op":"prop","id":"porch/lamp","method":"inc","prop":"n","val":1,"key":"k"}`, "", 200, `"n":1,`},
		{`POST /api/req {"op":"prop","id":"porch/lamp","method":"inc","prop":"n","val":1,"key":"k"}`, "", 200, `"n":1,`},
		{`POST /api/req {"op":"schema","id":"s","filter":"strict","schema":{"required":["n"]}}`, "", 200, ""},

		{`GET /api/docs/hall/lamp`, "", 404, `{"ok":false,"error":"not_found","message":"there is no document hall/lamp"}`},
		{`GET /api/views/a/b`, "", 404, "not_found"},
		{`PUT /api/docs/a`, "", 400, `"ok":false`},
		{`PUT /api/docs/a {},"id":"other"`, "", 400, "invalid_json"},
		{`PUT /api/docs/a [1]`, "", 400, "not_an_object"},
		{`PUT /api/docs/a?ifRev=3 {}`, "", 400, "ifRev"},
		{`PUT /api/docs/ {}`, "", 400, "the id is empty"},
		{`PUT /api/docs/a+b {}`, "", 400, "cannot be a topic"},
		{`PUT /api/docs/%ff {}`, "", 400, "not UTF-8"},
		{`PUT /api/views/%ff {"map":""}`, "", 400, "not UTF-8"},
		{`PUT /api/views/v null`, "", 400, "not_an_object"},
		{`PUT /api/views/v {}`, "", 400, "invalid_query"},
		{`PUT /api/docs/strict {}`, "", 422, `"schema"`},
		{`GET /api/docs?limit=many`, "", 400, "limit"},
		{`GET /api/docs?filter=a&filter=b`, "", 400, "once"},
		{`GET /api/events?filter=a%23`, "", 400, "matches no id"},
		{`GET /api/events?since=99`, "", 410, "gone"},
		{`GET /api/events`, "Last-Event-ID: x", 400, "since"},
		{`POST /api/req {"op":"set","id":"a","doc":{},"ifRev":3,"token":7}`, "", 409, `"token":7`},
		{`POST /api/req {"op":"query","map":"throw 1"}`, "", 422, `"script"`},
		{`POST /api/docs/a {}`, "", 405, "DELETE, GET, PATCH, PUT"},
		{`GET /api/nothing`, "", 404, "openapi.json"},
		{`GET /js/../../page.go`, "", 404, ""},
		{`GET /api/docs?limit=9`, "", 200, `"rev":5,`},
	})
}

func TestEntityTags(t *testing.T) {
	s := serve(t)
	s.put("other", "{}")
	if tag := s.want(`PUT /api/docs/a {"n":1}`, 200, "", "If-None-Match: *").header.Get("ETag"); tag != `"2"` {
		t.Errorf("the ETag is %s", tag)
	}
	s.play([]exchange{
		{`PUT /api/docs/a {}`, "If-None-Match: *", 412, "conflict"},
		{`PUT /api/docs/a {}`, `If-None-Match: "1", "2"`, 412, ""},
		{`GET /api/docs/a`, `If-None-Match: "1", W/"2"`, 304, ""},
		{`GET /api/docs/a`, `If-None-Match: "1"`, 200, `"n":1`},
		{`GET /api/docs/a`, `If-Match: "1"`, 412, ""},
		{`PUT /api/docs/a {}`, `If-Match: "3"`, 412, ""}, // a later rev is no match
		{`PUT /api/docs/a {}`, `If-Match: "junk"`, 412, ""},
		{`PUT /api/docs/a {}`, `If-Match: `, 412, ""},
		{`PUT /api/docs/b {}`, `If-Match: *`, 412, ""},
		{`PATCH /api/docs/a {"n":2}`, `If-Match: "1", "2"`, 200, `"_rev":1`},
		{`DELETE /api/docs/a`, `If-Match: "2"`, 412, ""},
		{`DELETE /api/docs/a`, `If-Match: *`, 204, ""},
		{`PUT /api/docs/a {"n":1}`, `If-Match: "3"`, 412, ""},
		{`PUT /api/docs/a {"n":1}`, "", 200, `"_rev":0`},
		{`PUT /api/docs/a {}`, `If-Match: "2"`, 412, ""}, // the same _rev and content, but another write
	})

	var winners atomic.Int32
	var racers sync.WaitGroup
	for i := range 20 {
		racers.Go(func() {
			if s.do(fmt.Sprintf(`PUT /api/docs/a {"by":%d}`, i), `If-Match: "5"`).status == http.StatusOK {
				winners.Add(1)
			}
		})
	}
	if racers.Wait(); winners.Load() != 1 {
		t.Errorf("%d writers won with one ETag", winners.Load())
	}
}

func TestAnyIDWorksInAURL(t *testing.T) {
	s := serve(t)
	roundTrip := func(id, path string) error {
		s.do("PUT /api/docs/" + path + " {}")
		if got := s.do("GET /api/docs/" + path); gjson.Get(got.body, "_id").Str != id || s.opts.DB.Snapshot().Docs().Get(id) == nil {
			return fmt.Errorf("%.80q as %.80s: %.200s", id, path, got.body)
		}
		return nil
	}
	longest := strings.Repeat("é", db.MaxID/2)
	for _, id := range []string{"/", "a//b", "a/", ".", "..", "a/../b", "../../metrics", "{id}", longest} {
		s.check(roundTrip(id, id))
	}
	pieces := rapid.SampledFrom([]string{"/", ".", "..", "%", "%2F", "%25", "?", " ", "é", "a", "\\", ";", "&", "😀", `"`})
	rapid.Check(t, func(t *rapid.T) {
		id := strings.Join(rapid.SliceOfN(pieces, 1, 5).Draw(t, "pieces"), "")
		if err := roundTrip(id, url.PathEscape(id)); err != nil {
			t.Fatal(err)
		}
	})
}

func TestLimits(t *testing.T) {
	s := serve(t)
	s.want(`PUT /api/docs/a {"a":"`+strings.Repeat("x", testMaxDocument)+`"}`, 413, "--max-document")
	response, err := s.open(t.Context(), "GET /healthz", "Padding: "+strings.Repeat("x", maxHeader+16<<10))
	s.check(err)
	if _ = response.Body.Close(); response.StatusCode != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("a long header: %s", response.Status)
	}

	for _, length := range []int64{-1, 1 << 40} { // chunked, and announced
		r := must(http.NewRequest(http.MethodPost, s.URL()+"/api/req", io.MultiReader(strings.NewReader(strings.Repeat(" ", 2*testMaxDocument)))))
		r.ContentLength = length
		r.Header.Set("Expect", "100-continue")
		client := http.Client{Transport: &http.Transport{ExpectContinueTimeout: testbed.Patience, DisableKeepAlives: true}}
		response, err := client.Do(r)
		s.check(err)
		if _ = response.Body.Close(); response.StatusCode != http.StatusRequestEntityTooLarge {
			t.Errorf("length %d: %s", length, response.Status)
		}
	}
}

func TestAbandonedQueriesGiveUpTheirPlace(t *testing.T) {
	s := serve(t)
	s.put("a", "{}")
	ctx, abandon := context.WithCancel(t.Context())
	var askers sync.WaitGroup
	for range views.MaxRuns {
		askers.Go(func() { _, _ = s.open(ctx, `POST /api/req {"op":"query","map":"for (;;);"}`) }) //nolint:bodyclose // it is never answered
	}
	awaitConnections := func(n int64) {
		testbed.Eventually(t, func() error { return differs(s.connections.Load(), n) })
	}
	awaitConnections(views.MaxRuns)
	s.want("GET /api/docs/a", 200, "")
	abandon()
	askers.Wait()
	awaitConnections(1)
	s.want(`POST /api/req {"op":"query","map":"emit(1)"}`, 200, `"result":[1]`)
}

func differs[T comparable](got, want T) error {
	if got != want {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}

func TestHealthFollowsReadiness(t *testing.T) {
	s := serve(t, withUsers)
	s.want("GET /healthz", 200, `"ok":true`)
	s.unready.Store(true)
	s.want("GET /healthz", 503, "unavailable")
	s.unready.Store(false)
	s.Drain()
	s.want("GET /healthz", 503, "unavailable")
	s.want("PUT /api/docs/a {}", 503, "stopping", s.as("boss"))
}

func TestMetrics(t *testing.T) {
	s := serve(t, withParts)
	s.put("a", "{}", "b", "{}")
	s.want(`PUT /api/views/say%22 {"map":"throw 1"}`, 200, "error")
	got := s.do("GET /metrics").body
	for _, line := range []string{
		"mqttdb_writes_total 2", "mqttdb_documents 2", `mqttdb_view_failing{view="say\""} 1`, `mqttdb_view_lag{view="say\""} 0`,
		`mqttdb_archiver_lag{archiver="history"} 41`, `mqttdb_archiver_dead_total{archiver="history"} 3`, `mqttdb_archiver_ok{archiver="history"} 0`,
		`mqttdb_cluster_node_leader{node="north"} 1`, "mqttdb_mqtt_clients 7", "mqttdb_disk_free_bytes 4096", "mqttdb_ready 1",
		"mqttdb_http_connections 1", "# TYPE mqttdb_commit_seconds summary",
	} {
		if !strings.Contains(got+"\n", line+"\n") {
			t.Errorf("no %s in:\n%s", line, got)
		}
	}
}

// withParts reports a broker, an archiver and a cluster in the status.
func withParts(s *site, _ *Options) {
	s.status = gjson.Parse(`{"ready":true,"diskFree":4096,"broker":{"embedded":true,"clients":7,"urls":["mqtt://0.0.0.0:1884"]},
		"archivers":[{"name":"history","state":"retrying","archived":9,"skipped":0,"dead":3,"lag":41,"lastError":"no route to host"}],
		"cluster":{"node":"south","leader":"north","nodes":[{"name":"north","rev":9,"lag":0,"leader":true},{"name":"south","rev":4,"lag":5,"leader":false}]}}`,
	).Value().(map[string]any)
}

func TestOpenAPIMatchesTheRoutes(t *testing.T) {
	s := serve(t, withUsers)
	description := gjson.Parse(s.want("GET /api/openapi.json", 200, "openapi").body)
	follow := func(ref string) gjson.Result { return description.Get(strings.ReplaceAll(ref[len("#/"):], "/", ".")) }
	var described, served []string
	for path, item := range description.Get("paths").Map() {
		for method, operation := range item.Map() {
			if method == "parameters" {
				continue
			}
			var names []string
			for _, parameter := range operation.Get("parameters").Array() {
				if ref := parameter.Get("$ref"); ref.Exists() {
					parameter = follow(ref.Str)
				}
				if parameter.Get("in").Str == "query" {
					names = append(names, parameter.Get("name").Str)
				}
			}
			described = append(described, fmt.Sprint(strings.ToUpper(method), path, names, operation.Get("security").Raw == "[]"))
		}
	}
	for path, byMethod := range routes {
		for method, route := range byMethod {
			served = append(served, fmt.Sprint(method, path, route.parameters, route.public))
		}
	}
	slices.Sort(described)
	if slices.Sort(served); !slices.Equal(described, served) {
		t.Errorf("described: %q\nserved:    %q", described, served)
	}

	for _, ref := range regexp.MustCompile(`#/components/[^"]+`).FindAllString(description.Raw, -1) {
		if !follow(ref).Exists() {
			t.Errorf("%s leads nowhere", ref)
		}
	}
	var named []string
	for _, op := range description.Get("paths./api/req.post.requestBody.content.application/json.schema.properties.op.enum").Array() {
		named = append(named, op.Str)
	}
	s.want(`POST /api/req {"op":"?"}`, 400, "the ops are "+strings.Join(named, ", ")+`"`, s.as("boss"))
	for code := range statuses {
		if !strings.Contains(description.Raw, `"`+string(code)) {
			t.Errorf("the error %s is not described", code)
		}
	}
}
