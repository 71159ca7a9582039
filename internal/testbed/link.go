package testbed

import (
	"testing"

	"mqttdb/internal/child"
)

// Link is a TCP path to a server that a test can break.
type Link = child.Link

// StartLink passes connections on to addr until the end of the test.
func StartLink(t testing.TB, addr string) *Link {
	t.Helper()
	link, err := child.StartLink(addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(link.Close)
	return link
}
