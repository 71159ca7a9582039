package ops

import (
	"bytes"
	"fmt"
	"testing"

	"mqttdb/db"
)

// BenchmarkBatch creates 100 documents with each request, 20 requests at a time.
func BenchmarkBatch(b *testing.B) {
	s := start(b, db.Options{})
	template := []byte(batchOf(100, `{"op":"set","id":"site$/dev@","doc":{"type":"plug","name":"Device @","room":"hall",`+
		`"vendor":"Example Works","firmware":"2.14.7","battery":80,"state":{"on":true,"watts":7,"temperature":21.5},"tags":["indoor","mains"]}}`))
	window := make(chan struct{}, 20)
	for n := 0; b.Loop(); n++ {
		window <- struct{}{}
		s.Request(Call{Payload: bytes.ReplaceAll(template, []byte("@"), fmt.Append(nil, n))}, func(error) {}, func(r Reply) {
			if <-window; r.Code != "" {
				b.Error(r.JSON)
			}
		})
	}
}
