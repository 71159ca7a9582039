package httpapi

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"mqttdb/access"
	"mqttdb/internal/testbed"
	"mqttdb/internal/tlsconfig"
)

func TestOtherSitesCanNeitherReadNorWrite(t *testing.T) {
	s := serve(t, func(_ *site, opts *Options) {
		opts.Host, opts.Origins = "db.example", access.Origins{"https://panel.example"}
	})
	const write = `POST /api/req {"op":"set","id":"a","doc":{}}`
	for _, headers := range [][]string{
		{"Origin: https://other.example"},
		{"Origin: null"},
		{"Origin: http://127.0.0.1:1"},
		{"Origin: https://panel.example.other.example"},
		{"Sec-Fetch-Site: cross-site"},
		{"Sec-Fetch-Site: same-site"},
		{"Host: other.example"},
		{"Host: pi.local"},
		{"Host: localhost.other.example", "Origin: http://localhost.other.example", "Sec-Fetch-Site: same-origin"},
	} {
		for _, request := range []string{write, "GET /api/docs", "GET /api/events", "GET /metrics", "OPTIONS /api/docs/a"} {
			if a := s.want(request, 403, "--allow-origin", headers...); a.header.Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s %q may be read", request, headers)
			}
		}
	}
	s.play([]exchange{
		{"GET /api/docs", "", 200, `"rev":0`},
		{write, "Origin: " + s.URL(), 200, ""},
		{write, "Host: LocalHost:80", 200, ""},
		{write, "Host: [::1]:80", 200, ""},
		{write, "Host: db.example", 200, ""},
		{write, "Host: panel.example", 200, ""},
		{write, "Origin: https://proxy.example\nSec-Fetch-Site: same-origin", 200, ""},
		{"GET /healthz", "Host: other.example", 200, ""},
		{"GET /", "Sec-Fetch-Site: cross-site", 200, "<title>"}, // a link may lead here
	})
	preflight := s.want("OPTIONS /api/docs/a", 204, "", "Origin: https://panel.example", "Sec-Fetch-Site: cross-site").header
	if preflight.Get("Access-Control-Allow-Origin") != "https://panel.example" || !strings.Contains(preflight.Get("Access-Control-Allow-Methods"), "PATCH") {
		t.Errorf("a listed origin gets %v", preflight)
	}
}

// everywhere is a listener on loopback that claims to be on all addresses.
type everywhere struct{ net.Listener }

func (e everywhere) Addr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4zero, Port: e.Listener.Addr().(*net.TCPAddr).Port}
}

func TestOnTheNetwork(t *testing.T) {
	cert, key := testbed.Certificate(t, "web")
	withCertificate := func(s *site, opts *Options) {
		opts.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(cert, key))}}
		s.client.Transport = &http.Transport{TLSClientConfig: must(tlsconfig.Options{CA: cert}.Config())}
	}
	local, exposed := serve(t, withCertificate), serve(t, withCertificate, func(s *site, _ *Options) { s.listener = everywhere{s.listener} })
	if !strings.HasPrefix(local.URL(), "http:") || !strings.HasPrefix(exposed.URL(), "https:") {
		t.Errorf("loopback has %s, and the network %s", local.URL(), exposed.URL())
	}
	exposed.play([]exchange{
		{"GET /api/docs", "Host: pi.local:8092", 200, ""},
		{"GET /api/docs", "Host: mqttdb", 200, ""},
		{"GET /api/docs", "Host: other.example", 403, ""},
	})
}

func TestAClientThatNeverFinishesItsHeadersIsDropped(t *testing.T) {
	t.Parallel()
	conn := must(net.Dial("tcp", serve(t).listener.Addr().String()))
	defer func() { _ = conn.Close() }()
	fmt.Fprint(conn, "GET /healthz HTTP/1.1\r\n")
	err := conn.SetReadDeadline(time.Now().Add(testbed.Patience))
	if err == nil {
		_, err = io.ReadAll(conn)
	}
	if err != nil {
		t.Error(err)
	}
}

func TestEveryRouteNeedsALogin(t *testing.T) {
	s := serve(t, withUsers)
	for path, byMethod := range routes {
		for method := range byMethod {
			if path == "/healthz" || path == "/api/openapi.json" {
				continue
			}
			a := s.want(method+" "+strings.Replace(path, idPart, "a", 1), 401, "log in")
			if !strings.HasPrefix(a.header.Get("WWW-Authenticate"), "Basic ") {
				t.Errorf("%s %s: the challenge is %v", method, path, a.header)
			}
		}
	}
	s.want("GET /api/docs", 200, "", s.as("boss"), "Host: any.example")
	s.want("GET /api/docs", 403, "", s.as("boss"), "Origin: https://other.example")
	s.want("GET /api/docs", 401, "wrong user name or password", s.as("nobody"))
}

func TestTokens(t *testing.T) {
	s, other := serve(t, withUsers), serve(t, withUsers)
	token := gjson.Get(s.want("GET /api/session", 200, `"user":"lamp"`, s.as("lamp")).body, "token").Str
	const bearer = "Authorization: Bearer "
	s.want("PUT /api/docs/lamp/a {}", 200, "", bearer+token)
	s.want("PUT /api/docs/door {}", 403, "lamp may not write", bearer+token)
	if a := s.want("GET /api/session", 200, `"admin":false`, bearer+token); strings.Contains(a.body, "token") {
		t.Errorf("a token renews itself: %s", a.body)
	}

	lamp := must(s.redeem(token, time.Now()))
	altered := tokenText.EncodeToString([]byte(strings.Replace(string(must(tokenText.DecodeString(token))), `"Until":1`, `"Until":2`, 1)))
	for _, bad := range []string{"x", token[:20], altered, other.issue(lamp, time.Now()), s.issue(lamp, time.Now().Add(-tokenLife-time.Minute))} {
		s.want("GET /api/docs", 401, "log in again", bearer+bad)
	}
	s.check(s.usersFile.Put("lamp", access.Entry{Password: must(access.HashPassword("another"))}))
	s.reloadUsers()
	s.want("GET /api/docs", 401, "log in again", bearer+token)
}

func TestPageFiles(t *testing.T) {
	s := serve(t, withUsers)
	index := s.want("GET /", 200, "js/main.js")
	if got := index.header.Get("Content-Security-Policy"); !strings.Contains(got, "default-src 'none'") || strings.Contains(got, "unsafe") {
		t.Errorf("the policy is %q", got)
	}
	s.want("GET /", http.StatusNotModified, "", "If-None-Match: "+index.header.Get("ETag"))
	for path, want := range map[string]string{"/ui": "./", "/ui/": "../", "/ui/index.html": "../"} {
		if got := s.want("GET "+path, 302, "").header.Get("Location"); got != want {
			t.Errorf("%s leads to %q", path, got)
		}
	}
}
