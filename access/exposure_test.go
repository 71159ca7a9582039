package access

import (
	"net/http"
	"strings"
	"testing"
)

func TestCheckExposure(t *testing.T) {
	for address, local := range map[string]bool{
		"127.0.0.1:1": true, "127.8.8.8:1": true, "[::1]:1": true, "localhost:1": true,
		":1": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false,
	} {
		err := CheckExposure(t.Context(), address, nil, false)
		if (err == nil) != local || err != nil && !strings.Contains(err.Error(), "mqttdb user add") {
			t.Errorf("%s: %v", address, err)
		}
		if CheckExposure(t.Context(), address, nil, true) != nil || CheckExposure(t.Context(), address, &Users{}, false) != nil {
			t.Errorf("%s is refused with users or permission", address)
		}
	}
}

func TestOrigins(t *testing.T) {
	origins, err := ParseOrigins([]string{"HTTPS://Panel.example:443/"})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		origin, host        string
		anonymous, loggedIn bool
	}{
		{"https://panel.example", "127.0.0.1:1", true, true},
		{"http://panel.example", "127.0.0.1:1", false, false},
		{"https://panel.example.other.example", "127.0.0.1:1", false, false},
		{"http://localhost:3000", "[::1]:1", true, true},
		{"http://localhost.other.example", "localhost:1", false, false},
		{"http://localhost", "192.0.2.1:1", false, false},
		{"http://192.0.2.1:8092", "192.0.2.1:1", true, true},
		{"http://192.0.2.2", "192.0.2.1:1", false, false},
		{"http://rebound.example:1", "rebound.example:1", false, true},
		{"null", "127.0.0.1:1", false, false},
		{"", "127.0.0.1:1", false, false},
	} {
		r := &http.Request{Host: c.host, Header: http.Header{"Origin": {c.origin}}}
		if origins.Allow(r, false) != c.anonymous || origins.Allow(r, true) != c.loggedIn {
			t.Errorf("%+v does not hold", c)
		}
	}
	if !origins.Allow(&http.Request{Host: "any.example"}, false) {
		t.Error("a client that is no browser is refused")
	}
	for _, bad := range []string{"*", "panel.example", "https://*.example", "https://a/page"} {
		if _, err := ParseOrigins([]string{bad}); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}
