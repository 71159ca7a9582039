package file

import (
	"strings"
	"testing"
)

// A format that is accepted prints the same beside quoted text.
func FuzzDateLayout(f *testing.F) {
	f.Add("yyyy-MM-dd'T'HH:mm:ss.fffK")
	f.Add(`dddd, d MMMM yy "at" h\h tt zzz é`)
	f.Fuzz(func(t *testing.T, format string) {
		alone, err := parseDateLayout(format)
		if err != nil {
			return
		}
		beside, err := parseDateLayout("'Mon 1'" + format)
		must(t, err)
		if got, want := string(beside.append(nil, noon)), "Mon 1"+string(alone.append(nil, noon)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

// Whatever a file holds, none of it is lost. If it is continued once, it is continued again after a restart.
func FuzzExistingFile(f *testing.F) {
	f.Add("\ufeff{\"a\":1}\r\n{}", uint8(0))
	f.Add(" [ {\"a\":1} ]\n", uint8(1))
	f.Add("a,_topic\n\"x\ny\",t", uint8(2))
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		ext := []string{JSONL, JSON, CSV}[choice%3]
		a := start(t, format(ext))
		a.put("a."+ext, text)
		a.publish(`{"a":"one"}`)
		a.restart()
		a.publish(`{"a":"two"}`)
		kept, got := text, a.files()
		if ext == JSON {
			kept = strings.TrimRight(text, space+"]")
		}
		for _, file := range got {
			if strings.HasPrefix(got["a."+ext], kept) && strings.Contains(file, "one") && strings.Contains(file, "two") {
				return
			}
		}
		t.Errorf("the files are %q", got)
	})
}
