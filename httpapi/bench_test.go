package httpapi

import (
	"context"
	_ "embed"
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

//go:embed testdata/timing.js
var timing string

// BenchmarkPageUsable times a first visit to 100,000 documents until a search has found one, while
// writes stream in. It also reports the longest frame while the tree then scrolls.
func BenchmarkPageUsable(b *testing.B) {
	const documents = 100_000
	browser := chromium(b)
	for name, format := range map[string]string{"levels": "site/dev%d/state", "flat": "dev%d"} {
		b.Run(name, func(b *testing.B) {
			s := serve(b)
			s.fill(format, documents, `{"type":"plug","watts":1}`)
			ctx, stop := context.WithCancel(b.Context())
			writing := make(chan struct{})
			go func() {
				defer close(writing)
				writeSteadily(ctx, s, format, documents)
			}()
			defer func() { stop(); <-writing }()

			var shown, searched, frame float64
			for b.Loop() {
				tab := openTab(browser, s)
				tab.visit("/")
				times := must(tab.evaluate(timing)).(map[string]any)
				shown, searched, frame = shown+times["shown"].(float64), searched+times["searched"].(float64), max(frame, times["frame"].(float64))
				tab.check(chromedp.Cancel(tab.ctx))
			}
			b.ReportMetric(shown/float64(b.N), "tree-ms")
			b.ReportMetric(searched/float64(b.N), "tree+search-ms")
			b.ReportMetric(frame, "worst-frame-ms")
		})
	}
}

// writeSteadily makes about 1,000 writes a second, of which one in twenty adds a document.
func writeSteadily(ctx context.Context, s *site, format string, documents int) {
	for n := 0; ctx.Err() == nil; n++ {
		pairs := []string{fmt.Sprintf(format, documents+n), "{}"}
		for i := range 19 {
			pairs = append(pairs, fmt.Sprintf(format, (n*19+i)*7919%documents), fmt.Sprintf(`{"watts":%d}`, n))
		}
		s.put(pairs...)
		time.Sleep(20 * time.Millisecond)
	}
}
