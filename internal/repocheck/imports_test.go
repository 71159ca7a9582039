package repocheck

import (
	"fmt"
	"go/parser"
	"go/token"
	"path"
	"slices"
	"strings"
	"testing"
)

// A layer's packages may import each other, and those of the layers that it uses.
type layer struct{ name, packages, uses string }

// layers places every package. A layer can use only those that stand before it.
var layers = []layer{
	{"basics", `internal/bytesize internal/console internal/csvrow internal/durable internal/fault internal/jsondoc
		internal/lategc internal/safename internal/scratch internal/tlsconfig internal/trie internal/wildcard`, ""},
	{"mqttconn", "internal/mqttconn internal/brokerchoice", "basics"},
	{"access", "access", "basics"},
	{"schema", "schema", "basics"},
	{"store", "store", "basics"},
	{"etcd", "store/etcd", "basics store"},
	{"db", "db", "basics store"},
	{"js", "js js/fast js/sandbox js/syntax js/value js/worker", "basics"},
	{"views", "views", "basics db js"},
	{"ops", "ops", "basics access schema db js views"},
	{"migrate", "migrate", "basics store db views"},
	{"transport", "mqttapi/transport", "basics access db"},
	{"embedded", "mqttapi/embedded", "basics access transport"},
	{"external", "mqttapi/external", "basics mqttconn db transport"},
	{"mqttapi", "mqttapi", "basics db views ops transport"},
	{"httpapi", "httpapi httpapi/page", "basics access db ops"},
	{"client", "client", "basics mqttconn transport"},
	{"transfer", "transfer", "basics db client"},
	{"backup", "backup", "basics store db ops client"},
	{"sink", "archive/sink archive/httpsend archive/manifest archive/outdir", "basics"},
	{"sinks", "archive/file archive/image archive/influx", "basics sink"},
	{"archive", "archive archive/spool", "basics mqttconn db sink"},
	{"archivesetup", "archive/config archive/envmode archive/route", "basics sink sinks archive"},
	{"command", "cmd/mqttdb", everything},

	// These come last, so no part of the product can use them, and they know it only from outside.
	{"testing", "cmd/dbcheck e2e internal/child internal/linear internal/repocheck internal/soak internal/testbed internal/testbed/seeded", ""},
}

const everything = "*"

// confined names the only layers that may import a library.
var confined = map[string]string{
	"github.com/dgraph-io":       "store",
	"go.etcd.io/etcd":            "etcd testing",
	"github.com/dop251/goja":     "js",
	"github.com/mochi-mqtt":      "embedded",
	"github.com/eclipse":         "mqttconn testing",
	"github.com/alecthomas/kong": "command",
	"github.com/santhosh-tekuri": "schema",
	"github.com/prometheus":      "httpapi",
	"github.com/chromedp":        "testing",
	"net/http":                   "access embedded httpapi sink sinks archive testing",
	"os/exec":                    "js testing",
	"testing":                    "testing",
	"github.com/anishathalye":    "testing",
	"go.uber.org/goleak":         "testing",
	"pgregory.net/rapid":         "testing",
}

func has(list, word string) bool { return slices.Contains(strings.Fields(list), word) }

func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(l layer) bool { return has(l.packages, pkg) })
}

// checkImport says what is wrong with an import by a placed package.
func checkImport(pkg, imported string) error {
	from := layerOf(pkg)
	own := layers[from]
	for library, users := range confined {
		if strings.HasPrefix(imported+"/", library+"/") && !has(users, own.name) {
			return fmt.Errorf("%s is only for the layers: %s", library, users)
		}
	}
	target, inside := strings.CutPrefix(imported, "mqttdb/")
	switch to := layerOf(target); {
	case !inside || to == from || to < 0: // one without a place is reported once, for itself
		return nil
	case to > from:
		return fmt.Errorf("the layer %s stands after %s", layers[to].name, own.name)
	case own.uses != everything && !has(own.uses, layers[to].name):
		return fmt.Errorf("the layer %s does not use %s", own.name, layers[to].name)
	}
	return nil
}

// The files are parsed and not built, so those of every system count.
func TestImportsPointOneWay(t *testing.T) {
	found := map[string]bool{}
	for _, name := range filesEnding(t, ".go") {
		pkg := path.Dir(name)
		if !found[pkg] && layerOf(pkg) < 0 {
			t.Errorf("%s is new: place it in the layers of imports_test.go", pkg)
		}
		if found[pkg] = true; layerOf(pkg) < 0 || strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, read(t, name), parser.ImportsOnly)
		if err != nil {
			t.Fatal(err)
		}
		for _, spec := range file.Imports {
			if err := checkImport(pkg, strings.Trim(spec.Path.Value, `"`)); err != nil {
				t.Errorf("%s imports %s, but %v", name, spec.Path.Value, err)
			}
		}
	}
	for _, l := range layers {
		for pkg := range strings.FieldsSeq(l.packages) {
			if !found[pkg] {
				t.Errorf("the layer %s lists %s, which does not exist", l.name, pkg)
			}
		}
	}
}

// TestForbiddenImports keeps an edit of the tables from giving up what they are for.
func TestForbiddenImports(t *testing.T) {
	for pkg, imports := range map[string]string{
		"store":            "mqttdb/db",
		"db":               "mqttdb/js mqttdb/views mqttdb/internal/mqttconn mqttdb/access net/http github.com/dgraph-io/badger/v4",
		"js":               "mqttdb/db mqttdb/store mqttdb/mqttapi/transport",
		"views":            "mqttdb/mqttapi mqttdb/internal/mqttconn net/http github.com/dop251/goja",
		"mqttapi":          "mqttdb/store mqttdb/mqttapi/embedded github.com/mochi-mqtt/server/v2",
		"httpapi":          "mqttdb/mqttapi mqttdb/internal/mqttconn",
		"archive":          "mqttdb/store mqttdb/archive/file",
		"internal/jsondoc": "mqttdb/db github.com/eclipse/paho.mqtt.golang",
		"cmd/mqttdb":       "mqttdb/internal/testbed testing",
	} {
		for imported := range strings.FieldsSeq(imports) {
			if checkImport(pkg, imported) == nil {
				t.Errorf("%s may import %s", pkg, imported)
			}
		}
	}
}
