package syntax

import (
	"errors"
	"strings"
	"testing"
)

func TestErrorsHaveTheAuthorsPosition(t *testing.T) {
	for _, c := range []struct {
		body, message string
		line, column  int
	}{
		{"emit(1))", "Unexpected token )", 1, 8},
		{"emit(1)\r\nemit('🏠ü', ])", "Unexpected token ]", 2, 13},
		{"if (", "Unexpected end of input", 1, 5},
		{"let a\nlet a", "Identifier 'a' has already been declared", 2, 5},
		{"}); evil(); (function () {", "Unexpected token }", 0, 0},
		{"}, function () {", "Unexpected token }", 0, 0},
		{"}.call(), function () {", "Unexpected token }", 0, 0},
		{"})(function () {", "Unexpected token }", 0, 0},
	} {
		script, err := Parse(Map, c.body)
		if err == nil {
			_, err = script.Compile()
		}
		got, _ := errors.AsType[*Error](err)
		if got == nil || !strings.HasPrefix(got.Message, c.message) || got.Line != c.line || got.Column != c.column {
			t.Errorf("%q gives %#v", c.body, got)
		}
	}
}

func TestSourceMapsAreNotRead(t *testing.T) {
	if _, err := Parse(Map, "emit(1)\n//# sourceMappingURL="+t.TempDir()+"/missing.map"); err != nil {
		t.Fatal(err)
	}
}

func TestTame(t *testing.T) {
	nest := func(before, inner, after string, depth int) string {
		return strings.Repeat(before, depth) + inner + strings.Repeat(after, depth)
	}
	for body, want := range map[string]bool{
		"if (this.on && this.n > 1 || !this.off) emit(this.list.map(x => x * 2).filter((x, i) => i))": true,
		"if (":                         true,
		nest("(a=", "1", ")=>1", 30):   true,
		nest("(a=", "1", ")+x=>1", 30): true,
		nest("l:", "1", "", 5000):      false,
		nest("1&&", "1", "", 60):       false,
		nest("(1&&", "a", ")&&a", 60):  false,
		nest("[", "", "]", 100_000):    false,
		"emit(9n ** 9n ** 12n)":        false,
	} {
		if Tame(body) != want {
			t.Errorf("Tame(%.40q) is %v", body, !want)
		}
	}
}
