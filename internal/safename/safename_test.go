package safename

import (
	"io/fs"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "mqttdb/internal/testbed/seeded"
)

func TestElement(t *testing.T) {
	for text, want := range map[string]string{
		"Lamp-1_a.b": "Lamp-1_a.b", "../x": "%2E.%2Fx", "a b%": "a%20b%25", "ü": "%C3%BC", `a\b`: "a%5Cb", "": "_",
	} {
		if got := Element(text); got != want {
			t.Errorf("Element(%q) = %q, want %q", text, got, want)
		}
	}
	long := strings.Repeat("x", 150)
	a, b := Element(long+"a"), Element(long+"b")
	if Element(long) != long || a == b || !strings.HasPrefix(a, long+"~") || len(a) != 167 {
		t.Errorf("long ids gave %q and %q", a, b)
	}
}

func TestPart(t *testing.T) {
	if got := Part("a.csv", 0) + " " + Part("d.x/a.csv", 2) + " " + Part("d.x/a", 1); got != "a.csv d.x/a.2.csv d.x/a.1" {
		t.Error(got)
	}
}

func TestSplitPartUndoesPart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name, n := rapid.StringMatching(`(d\.1/)?[a1][a1.]{0,5}`).Draw(t, "name"), rapid.IntRange(1, 12).Draw(t, "n")
		if first, got := SplitPart(Part(name, n)); first != name || got != n {
			t.Fatal(first, got)
		}
	})
	if first, n := SplitPart("a.01.csv"); first != "a.01.csv" || n != 0 {
		t.Error(first, n)
	}
}

func TestTimeCodesInValuesStayText(t *testing.T) {
	p, err := Parse("%Y/{id}_%m%d-%L%%.{ext}", "ext", "id")
	if err != nil {
		t.Fatal(err)
	}
	if got := p.Name(time.Date(2026, 3, 4, 0, 0, 0, 5e6, time.UTC), "csv", "%Y{ext}"); got != "2026/%25Y%7Bext%7D_0304-005%.csv" {
		t.Error(got)
	}
}

func TestBadPatterns(t *testing.T) {
	for pattern, want := range map[string]string{
		"{name}": "accepted: {id}", "{id": "unclosed", "%q": `"%q"`, "a%": `"%"`,
		"": "inside dir", ".": "inside dir", "../a": "inside dir", "/a": "inside dir", "a/": "inside dir", "a%n": "control",
	} {
		if _, err := Parse(pattern, "id"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%q) = %v, want %q", pattern, err, want)
		}
	}
}

func TestAnyValuesGiveAUsableName(t *testing.T) {
	p, err := Parse("{a}/{a}_{b}.csv", "a", "b")
	if err != nil {
		t.Fatal(err)
	}
	text := rapid.OneOf(rapid.StringN(0, 200, -1), rapid.StringOf(rapid.RuneFrom([]rune("./a"))), rapid.StringN(100, 200, -1))
	rapid.Check(t, func(t *rapid.T) {
		name := p.Name(time.Time{}, text.Draw(t, "a"), text.Draw(t, "b"))
		folder, file, _ := strings.Cut(name, "/")
		if !fs.ValidPath(name) || strings.Count(name, "/") != 1 || len(folder) > 230 || len(file) > 230 || !strings.HasSuffix(file, ".csv") {
			t.Fatal(name)
		}
	})
}
