package transfer

import (
	"fmt"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"mqttdb/internal/jsondoc"
)

// readAll returns a line of id and body for each document, and then any error.
func readAll(text string, opts Options) string {
	var out strings.Builder
	err := read(iotest.HalfReader(strings.NewReader(text)), opts, 1<<20, func(d document) error {
		fmt.Fprintf(&out, "%s %s\n", d.id, d.body)
		return nil
	})
	if err != nil {
		return err.Error()
	}
	return strings.TrimSuffix(out.String(), "\n")
}

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func TestSpreadsheetsGiveTheSameDocuments(t *testing.T) {
	const clean = "_id,name,zip,on,state.temp\n007,Küche,01067,true,1234.5\nb,\"x\ny\",10115,false,-3\n"
	const want = `007 {"name":"Küche","zip":"01067","on":true,"state":{"temp":1234.5}}` + "\n" +
		`b {"name":"x\ny","zip":"10115","on":false,"state":{"temp":-3}}`
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"clean":              clean,
		"byte order mark":    "\ufeff" + clean,
		"UTF-16 and tabs":    utf16(swap(",", "\t")),
		"CRLF":               swap("\n", "\r\n"),
		"CR":                 swap("\n", "\r"),
		"no last line end":   strings.TrimSuffix(clean, "\n"),
		"German":             swap(",", ";", "1234.5", "1.234,5", "true", "WAHR", "false", "FALSCH"),
		"French":             swap(",", ";", "1234.5", "1\u202f234,5", "-3", "−3"),
		"thousands":          swap("1234.5", `"1,234.5"`, "true", "TRUE"),
		"sep line":           "sep=|\n" + swap(",", "|"),
		"title":              "Devices, 12\" panels,,,\n,,,,\n" + clean,
		"empty rows":         swap("\nb", "\n\n,,,,\nb") + " \n",
		"empty column":       swap("temp\n", "temp,\n", "5\n", "5,\n"),
		"letter case":        swap("_id", " _ID "),
		"spaces":             swap(",", ", "),
		"formula for digits": swap("01067", `="01067"`),
		"header again":       swap("\nb", "\n_id,name,zip,on,state.temp\nb"),
		"all in quotes":      `"_id","name","zip","on","state.temp"` + "\n" + `"007","Küche","01067","true","1234.5"` + "\n\"b\",\"x\ny\",\"10115\",\"false\",\"-3\"",
	} {
		if got := readAll(text, Options{Format: CSV}); got != want {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestCSVCells(t *testing.T) {
	for _, c := range []struct {
		text    string
		decimal byte
		want    string
	}{
		{"_id,v\na,89490200001234567890\nb,5", 0, `a {"v":"89490200001234567890"}` + "\n" + `b {"v":"5"}`},
		{"_id,serial,n\na,1A2B,1e3\nb,12E4,5", 0, `a {"serial":"1A2B","n":1e3}` + "\n" + `b {"serial":"12E4","n":5}`},
		{"_id,v\na,1234E567\nb,1.5E+3", 0, `a {"v":"1234E567"}` + "\n" + `b {"v":1.5E+3}`},
		{"_id,v\na,.5\nb,-.25\nc,2", 0, `a {"v":0.5}` + "\n" + `b {"v":-0.25}` + "\n" + `c {"v":2}`},
		{`_id,a,b,c,d,e` + "\n" + `x,"12","true","",,null`, 0, `x {"a":"12","b":"true","c":"","e":"null"}`},
		{"_id,a,b,c\nx,\"[1, 2]\",{},[oops", 0, `x {"a":[1,2],"b":{},"c":"[oops"}`},
		{"_id,No.,max. load,a\\.b\nx,1,2,3", 0, `x {"No.":1,"max. load":2,"a.b":3}`},
		{"_id,a,b\n'-x,'=1+1,+49301234", 0, `-x {"a":"=1+1","b":"+49301234"}`},
		{"_id;a;b;c\nx;1,5;192.168.100.200;15.03.2024", 0, `x {"a":1.5,"b":"192.168.100.200","c":"15.03.2024"}`},
		{"_id;a;b\nx;1.234;0,5", 0, `x {"a":1234,"b":0.5}`},
		{"_id;a;b\nx;1.234;0.5", 0, `x {"a":1.234,"b":0.5}`},
		{"_id,a\nx,1.234", 0, `x {"a":1.234}`},
		{"_id;a\nx;1.234", ',', `x {"a":1234}`},
		{"_id,a\nx,\"1,5\"", ',', `x {"a":1.5}`},
		{"_id,a\nx,\"1,5\"", '.', `x {"a":"1,5"}`},
		{"sep=;,_id\n1,x", 0, `x {"sep=;":1}`},
		{"sep=:\n_id:a\nx:1", 0, `x {"a":1}`},
		{"", 0, ""},

		{"_id;a\nx;1.234", 0, `line 2: "1.234" in the column "a" is 1.234 with --decimal point and 1234 with --decimal comma; give one of them`},
		{"_id,a\nx,\"1,5\"", 0, `line 2: "1,5" in the column "a" is text with --decimal point and 1.5 with --decimal comma; give one of them`},
		{"_id;a\nx;1.5\ny;2,5", 0, `line 2: "1.5" in the column "a" is 1.5 with --decimal point and text with --decimal comma; give one of them`},
	} {
		if got := readAll(c.text, Options{Format: CSV, Decimal: c.decimal}); got != c.want {
			t.Errorf("%q: got %s, want %s", c.text, got, c.want)
		}
	}
}

func TestJSONLayouts(t *testing.T) {
	const a, b = `{"_id":"a","t":"}\"\\","_rev":4}`, `{"n":[1,{}],"_id":7}`
	for _, text := range []string{
		a + "\n" + b, "\ufeff" + a + "\r\n\r\n" + b + "\r\n", utf16(a + "\n" + b), a + b, "[" + a + "," + b + "]",
		"\n[\n " + a + ",\n " + b + "\n]\n", strings.ReplaceAll(a+"\n"+b, ",", ",\n  "),
	} {
		if got := readAll(text, Options{}); got != `a {"t":"}\"\\"}`+"\n"+`7 {"n":[1,{}]}` {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

func TestFaultsNameTheirLine(t *testing.T) {
	const good = `{"_id":"a"}`
	deep := strings.Repeat("[", 200) + strings.Repeat("]", 200)
	for format, cases := range map[Format]map[string]string{
		Lines: {
			good + "\n\n{\"_id\":\"b\"\n" + good:  "line 3: not JSON",
			good + "\n5":                          "line 2: expected a JSON object",
			good + "\n{\"id\":1}":                 "line 2: the document has no _id",
			`{"_id":{}}`:                          "line 1: _id must be a string or a number",
			`{"_id":"\ud800"}`:                    "line 1: _id holds half a surrogate",
			"{\n\"_id\":\"K\xfcche\"}":            "line 2: the text is not UTF-8",
			utf16(good)[2:]:                       "line 1: the text is not UTF-8",
			"[\n{\n\"_id\":oops}]":                "line 3: not JSON",
			"[{\"_id\":\n1.":                      "line 2: not JSON",
			"[" + good + "\n" + good + "]":        "line 2: expected a comma",
			"[" + good + ",\n":                    "line 2: the file ends",
			"[" + good + "]\n[]":                  "line 2: there is more text",
			`{"_id":"a","v":` + deep + "}":        "line 1: objects and arrays are nested",
			`{"v":"` + strings.Repeat("x", 4<<20): "line 1: the object that starts here is not closed",
		},
		CSV: {
			"id,v\na,1":                `there is no column "_id"; --id names the one that holds the ids. Line 1 starts with "id,v"`,
			"_Id,_ID\na,1":             "line 1: both",
			"_id,v,v\na,1,2":           `line 1: two columns are named "v"`,
			"_id,v\n\"a\nb\",1\nc":     "line 4: the row has 1 cells",
			"_id,v\na,1,5":             "line 2: cell 3",
			"_id,v\na,\"x\nb,1\n":      "line 2: a quote is opened",
			"_id,v\na,\"x\"y":          "line 2: there is text after a closing quote",
			"_id,v\na,1\nb,K\xfcche":   "line 3: the text is not UTF-8",
			"_id,Gr\xf6\xdfe\na,1":     "line 1: the text is not UTF-8",
			utf16("_id,v\na,1")[2:]:    "line 1: the text is not UTF-8",
			"_id,v,v.w\na,1,2":         `line 2: "v" has both`,
			"_id,v\na,5\nb,(3)":        "line 3: \"(3)\" in the column \"v\" may be a negative number",
			"_id,v\na,5\nTotal,5":      "line 3: this looks like a row of totals",
			"_id,v\na," + deep:         "line 2: objects and arrays are nested",
			"_id,_extra,_rev\na,[1],0": "line 2: _extra",
		},
	} {
		for text, want := range cases {
			if got := readAll(text, Options{Format: format}); !strings.HasPrefix(got, want) {
				t.Errorf("%.60q: got %.200s, want %s", text, got, want)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("_id;a.b;_extra\nx;1,5;\"{\"\"c\"\":1}\"\n", true)
	f.Add(`[{"_id":"a","b":[1]},{"_id":2}]`, false)
	f.Fuzz(func(t *testing.T, text string, csv bool) {
		opts := Options{Format: map[bool]Format{true: CSV}[csv]}
		_ = read(strings.NewReader(text), opts, 1<<20, func(d document) error {
			if normal, err := jsondoc.Object(d.body); normal != string(d.body) {
				t.Errorf("%s is no normal object: %v", d.body, err)
			}
			return nil
		})
	})
}
