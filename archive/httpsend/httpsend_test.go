package httpsend_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"mqttdb/archive/httpsend"
	"mqttdb/archive/sink"
	"mqttdb/internal/testbed"
)

func get(t *testing.T, url string, secrets ...string) error {
	t.Helper()
	to, err := httpsend.ParseURL(url)
	if err != nil {
		return err
	}
	client, err := httpsend.New(testbed.Patience, sink.TLS{}, secrets...)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	_, err = client.Do(t.Context(), http.MethodGet, to, nil, nil)
	return err
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("followed") })
	addr := serve(t, http.RedirectHandler("http://"+other+"/?key=SECRET", http.StatusTemporaryRedirect).ServeHTTP)
	if err := get(t, "http://"+addr); fmt.Sprint(err) != "HTTP 307: redirects are not followed; set the final URL" {
		t.Errorf("got %v", err)
	}
}

func TestErrorsHoldNoSecrets(t *testing.T) {
	echo := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		http.Error(w, fmt.Sprintln(r.URL, password, r.Header.Get("Authorization"), "SECRET-given"), http.StatusForbidden)
	})
	for url, want := range map[string]string{
		"http://me:SECRET1@" + echo + "/a?key=SECRET2":                      "HTTP 403: /a?*** *** Basic *** ***",
		"http://me:SECRET1@" + testbed.FreeAddr(t) + "/SECRET2?key=SECRET3": "request to 127.0.0.1:",
		"http://me:SECRET%@" + echo:                                         "must be a URL",
	} {
		if got := fmt.Sprint(get(t, url, "SECRET-given")); !strings.HasPrefix(got, want) || strings.Contains(got, "SECRET") {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	inTenMinutes := time.Now().Add(10 * time.Minute).UTC().Format(http.TimeFormat)
	for header, want := range map[string]time.Duration{"120": 2 * time.Minute, inTenMinutes: 10 * time.Minute, "999999": time.Hour, "soon": 0, "-1": 0} {
		err := get(t, "http://"+serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", header)
			w.WriteHeader(http.StatusServiceUnavailable)
		}))
		if later, _ := errors.AsType[sink.LaterError](err); err == nil || later.Wait > want || later.Wait < want/2 {
			t.Errorf("%s: %v, waits %v", header, err, later.Wait)
		}
	}
}

func TestRefused(t *testing.T) {
	for body, want := range map[string]bool{`{"error":"bad line: to HTTPS port"}`: true, "The plain HTTP request was sent to HTTPS port": false} {
		err := get(t, "http://"+serve(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, http.StatusBadRequest) }))
		if httpsend.Refused(err, http.StatusBadRequest) != want || httpsend.Refused(err, http.StatusConflict) {
			t.Errorf("%v: want refused %t", err, want)
		}
	}
}
