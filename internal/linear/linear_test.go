package linear

import (
	"strings"
	"testing"
)

// The check must be able to fail: here the server answers every request as if it had no documents.
func TestLostWritesAreNoticed(t *testing.T) {
	var h History
	stop := make(chan struct{})
	forgetful := func(request string) (string, bool) {
		if h.Len() == 100 {
			close(stop)
		}
		if strings.Contains(request, "batch") || strings.Contains(request, `"get"`) {
			return `{"error":"not_found"}`, true
		}
		return `{"doc":{"n":1,"_rev":0}}`, true
	}
	if err := h.Client(0, 1, forgetful, stop); err != nil || h.Check() == nil {
		t.Errorf("the client ended with %v, or the check passed", err)
	}
}
