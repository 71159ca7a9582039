package console

import (
	"fmt"
	"io"
	"strings"
	"time"
)

const redrawEvery = 200 * time.Millisecond

// Progress is a line that counts, on a terminal. Anywhere else it prints nothing.
type Progress struct {
	out   io.Writer
	drawn time.Time
	width int
}

// NewProgress returns a Progress that stays hidden if the work is done in a moment.
func NewProgress(w io.Writer) *Progress {
	if !IsTerminal(w) {
		w = io.Discard
	}
	return &Progress{out: w, drawn: time.Now()}
}

// Show says how far a step has come. total is 0 if it is not known.
func (p *Progress) Show(step string, done, total int) {
	if time.Since(p.drawn) < redrawEvery {
		return
	}
	text := fmt.Sprintf("%s %d", step, done)
	if total > 0 {
		text += fmt.Sprintf(" of %d (%.0f%%)", total, 100*float64(done)/float64(total))
	}
	p.drawn, p.width = time.Now(), max(p.width, len(text))
	fmt.Fprintf(p.out, "\r%-*s", p.width, text)
}

// Clear removes the line.
func (p *Progress) Clear() {
	if p.width > 0 {
		fmt.Fprint(p.out, "\r", strings.Repeat(" ", p.width), "\r")
		p.width = 0
	}
}
