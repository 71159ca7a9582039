package csvrow

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mqttdb/internal/jsondoc"
	_ "mqttdb/internal/testbed/seeded"
)

// table returns the objects as CSV, under a header that has grown to hold them.
func table(w Writer, grow bool, objects ...string) string {
	h := new(Header)
	for _, object := range objects {
		h = h.For(new(Flattener).Flatten(object), grow)
	}
	text := w.AppendHeader(nil, h)
	for _, object := range objects {
		text = w.AppendRow(append(text, '\n'), h, new(Flattener).Flatten(object))
	}
	return string(text)
}

func TestRows(t *testing.T) {
	for object, want := range map[string]string{
		`{"a":{"b":1,"c":{"d":true}},"a.b":2,"e":{}}`:     "a.b,a.c.d,a\\.b,e\n1,true,2,{}",
		`{"list":[1,"x"],"no":null,"n":9007199254740993}`: "list,no,n\n\"[1,\"\"x\"\"]\",,9007199254740993",
		`{"s":"a,b","t":"1\n2","u":"ü;"}`:                 "s,t,u\n\"a,b\",\"1\n2\",ü;",
		`{"a":"12","b":"true","c":"","d":"007"}`:          "a,b,c,d\n\"12\",\"true\",\"\",007",
		`{"=h":"=1+1","a":"@x","b":"\tx","c":"-x"}`:       "'=h,a,b,c\n'=1+1,'@x,'\tx,'-x",
		`{"a":-1.50,"b":"-2e3","c":"+4","d":"-1+1"}`:      "a,b,c,d\n-1.50,\"-2e3\",+4,'-1+1",

		`{"_extra":null}`: "\\_extra\n\"\"",
	} {
		if got := table(Writer{Delimiter: ','}, true, object); got != want {
			t.Errorf("%s:\ngot  %q\nwant %q", object, got, want)
		}
	}
	if got := table(Writer{Delimiter: '.', RawFormulas: true}, true, `{"=a":"=1","b":1.5}`); got != "=a.b\n=1.\"1.5\"" {
		t.Error(got)
	}
}

func TestNewCells(t *testing.T) {
	objects := []string{`{"a":1}`, `{"b":{"c":"x"},"a":2}`}
	for grow, want := range map[bool]string{true: "a;b.c\n1;\n2;x", false: "a;_extra\n1;\n2;\"{\"\"b.c\"\":\"\"x\"\"}\""} {
		if got := table(Writer{Delimiter: ';'}, grow, objects...); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func members(n int) string {
	var text []string
	for i := range n {
		text = append(text, fmt.Sprintf(`"k%d":%d`, i, i))
	}
	return strings.Join(text, ",")
}

func TestCellsPastTheLimitGoToExtra(t *testing.T) {
	rows, err := csv.NewReader(strings.NewReader(table(Writer{Delimiter: ','}, true, "{"+members(MaxColumns)+`,"_id":"a"}`, `{"z":1}`))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	if len(rows[0]) != MaxColumns+1 || rows[0][0] != "_id" || rows[1][MaxColumns] != `{"k999":999}` || rows[2][MaxColumns] != `{"z":1}` {
		t.Error(len(rows[0]), rows[0][0], rows[1][MaxColumns], rows[2][MaxColumns])
	}
}

func TestHugeObjectsStayOneCell(t *testing.T) {
	for key, inner := range map[string]string{"a": "{" + members(maxCells+1) + "}", strings.Repeat("a", maxPrefix): `{"b":1}`} {
		if got := new(Flattener).Flatten(`{"` + key + `":` + inner + `,"z":1}`); !slices.Equal(got, []Cell{{key, inner}, {"z", "1"}}) {
			t.Errorf("got %d cells", len(got))
		}
	}
}

func TestAnyKeysAndTextCanBeReadBack(t *testing.T) {
	text := rapid.OneOf(rapid.StringOf(rapid.RuneFrom([]rune("a1.\\'\"=+-@\t\n ,;é"))), rapid.Just(Extra))
	rapid.Check(t, func(t *rapid.T) {
		keys, value := rapid.SliceOfN(text, 1, 3).Draw(t, "keys"), text.Draw(t, "value")
		var object any = value
		for _, key := range slices.Backward(keys) {
			object = map[string]any{key: object}
		}
		raw, _ := json.Marshal(object)
		normal, _ := jsondoc.Object(raw)
		w := Writer{Delimiter: rapid.SampledFrom([]rune(",;\té")).Draw(t, "delimiter")}
		reader := csv.NewReader(strings.NewReader(table(w, true, normal)))
		reader.Comma = w.Delimiter
		rows, err := reader.ReadAll()
		if err != nil || len(rows) != 2 || !slices.Equal(Keys(Unguard(rows[0][0])), keys) || Unguard(rows[1][0]) != value {
			t.Fatalf("read %q, %v", rows, err)
		}
	})
}
