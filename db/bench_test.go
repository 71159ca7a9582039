package db

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"

	"mqttdb/store"
)

// BenchmarkUpdate makes synced writes with 500 in flight. Compare the sizes with each other.
func BenchmarkUpdate(b *testing.B) {
	for _, size := range []int{10_000, 1_000_000} {
		b.Run(fmt.Sprint(size, "docs"), func(b *testing.B) {
			d := openOnDisk(b)
			window := make(chan struct{}, 500)
			submit := func(kind Kind, i int, format string, args ...any) {
				window <- struct{}{}
				op := Op{Kind: kind, ID: fmt.Sprint("site", i%10, "/dev", i), Payload: fmt.Appendf(nil, format, args...)}
				d.Submit(Request{[]Op{op}}, func(r Result) {
					if <-window; !r.Changed {
						b.Error("no change:", r.Err)
					}
				})
			}
			const device = `{"type":"plug","name":"Device %d","room":"hall","vendor":"Example Works","firmware":"2.14.7",` +
				`"battery":80,"state":{"on":true,"watts":%d,"temperature":21.5},"tags":["indoor","mains"]}`
			for i := range size {
				submit(Set, i, device, i, -1)
			}
			for n := 0; b.Loop(); n++ {
				switch i := rand.N(size); n % 3 {
				case 0:
					submit(Set, i, device, i, n)
				case 1:
					submit(Extend, i, `{"state":{"watts":%d}}`, n)
				default:
					submit(Prop, i, `{"method":"set","prop":"state.watts","val":%d}`, n)
				}
			}
		})
	}
}

// BenchmarkLoneWrite waits for each write, so it is mostly the time of a sync.
func BenchmarkLoneWrite(b *testing.B) {
	d := openOnDisk(b)
	for n := 0; b.Loop(); n++ {
		if r := d.Do(context.Background(), Request{[]Op{set("a", fmt.Sprintf(`{"n":%d}`, n))}}); r.Err != nil {
			b.Fatal(r.Err)
		}
	}
}

func openOnDisk(b *testing.B) *DB {
	s, err := store.Open(b.TempDir(), store.Options{})
	if err != nil {
		b.Fatal(err)
	}
	d, err := Open(s, Options{})
	if err != nil {
		b.Fatal(err)
	}
	maintained := make(chan struct{})
	go func() {
		defer close(maintained)
		d.Maintain(b.Context())
	}()
	b.Cleanup(func() {
		<-maintained
		_, _ = d.Close(), s.Close()
	})
	return d
}
