// Package console prints for a person at a terminal, or for the next program in a pipe.
package console

import (
	"fmt"
	"io"
	"os"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// IsTerminal reports whether a reader or writer is one.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Harmless spells whatever a terminal would obey as \u001b and the like: control characters but
// for tab and line feed, and marks that reorder text. JSON keeps its meaning.
func Harmless(text string) string {
	var out []byte
	done := 0
	for i := 0; i < len(text); i++ {
		if c := text[i]; ' ' <= c && c <= '~' || c == '\n' || c == '\t' {
			continue
		}
		r, size := utf8.DecodeRuneInString(text[i:])
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || size == 1 {
			out, done = fmt.Appendf(append(out, text[done:i]...), `\u%04x`, r), i+size
		}
		i += size - 1
	}
	if out == nil {
		return text
	}
	return string(out) + text[done:]
}

// Guard returns a writer that passes each write, which must be whole characters, through Harmless.
func Guard(w io.Writer) io.Writer { return guard{w} }

type guard struct{ io.Writer }

func (g guard) Write(p []byte) (int, error) {
	if _, err := io.WriteString(g.Writer, Harmless(string(p))); err != nil {
		return 0, err
	}
	return len(p), nil
}
