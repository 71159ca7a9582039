package route

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"mqttdb/archive"
	"mqttdb/archive/file"
	"mqttdb/archive/sink"
)

const plant = `// The bridge stands before the route that it stores into.
DEFINE ROUTE Pumps WITH TYPE MQTT_BRIDGE
    ADD SOURCE_CONFIG
        WITH BROKER_ADDRESS "hall.example"
        WITH BROKER_PORT '1884'
        WITH CLIENT_ID pumps
        WITH USERNAME "anna"
        WITH PASSWORD "a // b's #1"  // not part of it
    ADD DESTINATION_CONFIG
        WITH BROKER SELF
    ADD MAPPING flow
        WITH SOURCE_TOPIC "pump/+/flow"
        WITH DESTINATION_TOPIC "hall/+/flow"
        WITH DIRECTION "out"
    STORE Sheets WITH TABLE_NAME "flow"

DEFINE ROUTE Sheets WITH TYPE FILE_STORAGE
    ADD MQTT_CONFIG
        WITH BROKER SELF
    ADD FILE_STORAGE_CONFIG
        WITH STORAGE_DIR "müll/daily"
        WITH FORMAT "CSV"
        WITH FILE_PATTERN "{0}_%Y%m%d.csv"
        WITH APPEND false
        WITH DATE_FORMAT "dd.MM.yyyy 'um' HH:mm"
        WITH CSV_DELIMITER ";"
        WITH INCLUDE_TIMESTAMP FALSE
        WITH MAX_RECORDS 250
`

const (
	logs = "DEFINE ROUTE Logs WITH TYPE FILE_STORAGE\nADD FILE_STORAGE_CONFIG\nWITH STORAGE_DIR out\n"
	feed = logs + "DEFINE ROUTE B WITH TYPE MQTT_BRIDGE\n"
	inA  = "ADD MAPPING a WITH SOURCE_TOPIC a/# WITH DESTINATION_TOPIC x/# WITH DIRECTION out\n"
)

// load reads text as if it were the file r.lot.
func load(text string) ([]archive.Archiver, string, error) {
	definitions, err := parse("r.lot", text)
	if err != nil {
		return nil, "", err
	}
	archivers, warnings, err := build(definitions)
	return archivers, strings.Join(warnings, "\n"), err
}

func mustLoad(t *testing.T, text string, count int) ([]archive.Archiver, string) {
	t.Helper()
	archivers, warnings, err := load(text)
	if err != nil || len(archivers) != count {
		t.Fatalf("got %d archivers and %v, want %d", len(archivers), err, count)
	}
	return archivers, warnings
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestEveryKeyHoweverTheFileIsSaved(t *testing.T) {
	files := file.DefaultConfig()
	files.Dir, files.Format, files.Pattern, files.Table = sink.Path(filepath.Join("müll", "daily")), "csv", "{0}_%Y%m%d.csv", "flow"
	files.Append, files.Timestamp, files.DateFormat, files.Delimiter, files.MaxRecords = false, false, "dd.MM.yyyy 'um' HH:mm", ";", 250
	want := archive.NewArchiver("Pumps.Sheets.flow", &files)
	want.Origin, want.Publish, want.Source.Topics = "r.lot:15", archive.NewPublish("hall/+/flow"), []string{"pump/+/flow"}
	want.Source.Broker, want.Source.ClientID, want.Source.Username, want.Source.Password = "mqtt://hall.example:1884", "pumps", "anna", "a // b's #1"

	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\uFEFF"+plant)))
	for name, text := range map[string]string{
		"plain":        plant,
		"BOM and CRLF": "\uFEFF" + strings.ReplaceAll(plant, "\n", "\r\n"),
		"CR":           strings.ReplaceAll(plant, "\n", "\r"),
		"UTF-16":       string(wide),
		"flat":         strings.TrimSpace(strings.ReplaceAll(plant, "    ", "")),
		"odd spaces":   strings.ReplaceAll(plant, "    ", "\t\u00a0"),
		"lower case":   regexp.MustCompile(`[A-Z_]{3,}`).ReplaceAllStringFunc(plant, strings.ToLower),
		"no quotes":    strings.NewReplacer(`"dd.`, "dd.", `:mm"`, ":mm", `"CSV"`, "CSV", `";"`, ";").Replace(plant),
		"connector":    strings.ReplaceAll(plant, "DEFINE ROUTE", "DEFINE CONNECTOR"),
	} {
		t.Run(name, func(t *testing.T) {
			got, warnings := mustLoad(t, text, 1)
			equal(t, got[0].Sink, want.Sink)
			equal(t, got[0], want)
			equal(t, warnings, "")
			equal(t, archive.Config{Archivers: got}.Validate(), nil)
		})
	}
}

func TestStorageWithoutStoreArchivesDocuments(t *testing.T) {
	got, _ := mustLoad(t, logs+`WITH CSV_DELIMITER "\t"`, 1)
	files := file.DefaultConfig()
	files.Dir, files.Format, files.Table, files.Delimiter = "out", "json", "docs", "\t"
	want := archive.NewArchiver("Logs", &files)
	want.Origin = "r.lot:1"
	equal(t, got[0], want)
}

func TestBrokerSettings(t *testing.T) {
	t.Setenv("PLANT_PASS", "secret")
	got, warnings := mustLoad(t, logs+`ADD MQTT_CONFIG
		WITH BROKER_ADDRESS "::1"
		WITH PASSWORD GET SECRET "PLANT_PASS"
		WITH USE_TLS true
		WITH ALLOW_UNTRUSTED_CERTS "true"
		WITH SERVER_CA_CERT_PATH ca.pem
		WITH CLIENT_CERT_PATH me.pem
		WITH CLIENT_CERT_PASS "hidden"`, 1)
	equal(t, got[0].Source.Broker, "mqtts://[::1]:8883")
	equal(t, got[0].Source.Password, "secret")
	equal(t, got[0].Source.TLS, sink.TLS{CA: "ca.pem", Cert: "me.pem", Key: "me.pem", Insecure: true})
	equal(t, warnings, "r.lot:11: CLIENT_CERT_PASS is ignored")
}

func TestSeveralMappingsAndStores(t *testing.T) {
	got, warnings := mustLoad(t, feed+inA+`ADD MAPPING b WITH SOURCE_TOPIC b WITH DESTINATION_TOPIC y WITH DIRECTION both
		ADD SOURCE_CONFIG WITH BROKER_ADDRESS h WITH CLIENT_ID c
		STORE Logs
		STORE Logs
			WITH TABLE_NAME "second/table"`, 2)
	equal(t, warnings, `r.lot:6: b is archived but not forwarded; only DIRECTION "out" always is`)
	equal(t, got[0].Publish.Topics, map[string]string{"a/#": "x/#"})
	equal(t, got[1].Publish == nil, true)
	equal(t, got[1].Source.Topics, []string{"a/#", "b"})
	equal(t, got[0].Source.Broker+" "+got[0].Source.ClientID+" "+got[1].Source.ClientID, "mqtt://h:1883 c c-2")
	equal(t, got[0].Sink.(*file.Config).Table+" "+got[1].Sink.(*file.Config).Table, "B second/table")
	equal(t, archive.Config{Archivers: got}.Validate(), nil)
}

func TestOnlyOutIsForwardedWithoutAWord(t *testing.T) {
	for _, c := range []struct {
		direction, destination string
		forwarded              bool
		warning                string
	}{
		{"WITH DIRECTION out", "BROKER_ADDRESS cloud", true, ""},
		{"WITH DIRECTION in", "BROKER_ADDRESS cloud", false, "not forwarded"},
		{"WITH DIRECTION in", "BROKER SELF", true, "from a to x on the own broker"},
		{"WITH DIRECTION both", "BROKER SELF", false, "not forwarded"},
		{"", "BROKER_ADDRESS cloud", false, "not forwarded"},
	} {
		got, warnings := mustLoad(t, feed+"ADD DESTINATION_CONFIG WITH "+c.destination+
			"\nADD MAPPING m WITH SOURCE_TOPIC a WITH DESTINATION_TOPIC x "+c.direction+"\nSTORE Logs", 1)
		if (got[0].Publish != nil) != c.forwarded || !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
			t.Errorf("%+v: publishes to %v, and warns %q", c, got[0].Publish, warnings)
		}
	}
}

func TestOtherDefinitionsAreSkipped(t *testing.T) {
	_, warnings := mustLoad(t, feed+`STORE Search WITH INDEX_NAME "i"
		DEFINE ROUTE Search WITH TYPE OPENSEARCH
			WITH PASSWORD GET ENV "NEVER_SET"
		DEFINE MODEL Reading
			IF {a} > "1 THEN
			STORE IN "Logs"`, 0)
	equal(t, regexp.MustCompile(`(?m)^r.lot:\d+: \w+ \w+ is skipped`).FindAllString(warnings, -1), []string{
		"r.lot:6: OPENSEARCH Search is skipped", "r.lot:8: MODEL Reading is skipped",
		"r.lot:5: STORE Search is skipped", "r.lot:4: route B is skipped",
	})
}

func TestStoreIntoAnotherFile(t *testing.T) {
	dirs := []string{t.TempDir(), t.TempDir()}
	for i, text := range []string{strings.TrimPrefix(feed, logs) + inA + "STORE Logs", logs} {
		if err := os.WriteFile(filepath.Join(dirs[i], "r.lot"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	got, _, err := Load(filepath.Join(dirs[0], "r.lot"), filepath.Join(dirs[1], "r.lot"))
	if err != nil || len(got) != 1 {
		t.Fatal(got, err)
	}
	equal(t, string(got[0].Sink.(*file.Config).Dir), filepath.Join(dirs[1], "out"))
}

var faults = map[string]string{
	"":                                                       "1: expected DEFINE ROUTE, but",
	"hello":                                                  "1: expected DEFINE ROUTE",
	"\nDEFINE ROUTE a WITH":                                  "2: expected DEFINE ROUTE",
	"DEFINE ROUTE a WITH TYPE FILE_STORAGE":                  "1: route a needs ADD FILE_STORAGE_CONFIG",
	strings.TrimSuffix(logs, "out\n") + `""`:                 "2: STORAGE_DIR is missing",
	logs + logs:                                              "4: route Logs is already defined at r.lot:1",
	logs + "WITH FORMAT xml":                                 "4: FORMAT: must be one of json, jsonl, csv",
	logs + "WITH FROMAT csv":                                 "4: unknown key FROMAT in FILE_STORAGE_CONFIG; accepted: APPEND, ",
	logs + "WITH STORAGE_DIR b":                              "4: STORAGE_DIR is set twice",
	logs + "WITH APPEND yes":                                 "4: APPEND: must be one of true, false",
	logs + "WITH APPEND":                                     "4: expected ADD section, WITH key value",
	logs + "WITH MAX_RECORDS 1,000":                          "4: MAX_RECORDS: must be a whole number",
	logs + "WITH FILE_PATTERN ../{0}":                        "4: FILE_PATTERN: must name a file inside",
	logs + "WITH DATE_FORMAT YYYY":                           `4: DATE_FORMAT: unknown code "YYYY"`,
	logs + "WITH CSV_DELIMITER ;;":                           "4: CSV_DELIMITER: must be one character",
	logs + "WITH FILE_PATTERN “a.csv”":                       "4: a value must have no quotes",
	logs + "WITH FILE_PATTERN m\xfcll":                       "4: the text is not UTF-8",
	logs + "ADD EVENT Save":                                  "4: unknown section EVENT",
	logs + "ADD FILE_STORAGE_CONFIG":                         "4: FILE_STORAGE_CONFIG is given twice",
	logs + "ADD MQTT_CONFIG":                                 "4: MQTT_CONFIG needs BROKER_ADDRESS or BROKER SELF",
	logs + "ADD MQTT_CONFIG WITH BROKER_PORT 0":              "4: BROKER_PORT: must be a whole number from 1 to 65535",
	logs + "ADD MQTT_CONFIG WITH BROKER_ADDRESS u:hunter2@h": "4: BROKER_ADDRESS: must be a host name",
	logs + "ADD MQTT_CONFIG WITH PASSWORD \"hunter2":         "4: a value must have no quotes",
	logs + "WITH FORMAT GET ENV \"NEVER_SET\"":               "4: the environment variable NEVER_SET is not set",
	feed + "WITH BROKER SELF":                                "5: WITH must follow",
	feed + "STORE Lgos":                                      "5: STORE names the route Lgos",
	feed + "STORE Logs":                                      "4: route B needs ADD MAPPING",
	feed + "STORE Logs ADD MAPPING m":                        "5: SOURCE_TOPIC is missing",
	feed + inA + inA + "STORE Logs":                          "6: a/# has a destination already",
}

func TestFaultsNameTheirLine(t *testing.T) {
	for text, want := range faults {
		_, _, err := load(text)
		if err == nil || !strings.HasPrefix(err.Error(), "r.lot:"+want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q:\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(plant)
	f.Add("\xff\xfeD\x00E")
	for text := range faults {
		f.Add(text)
	}
	located := regexp.MustCompile(`^r\.lot:[1-9]\d*: `)
	f.Fuzz(func(t *testing.T, text string) {
		archivers, _, err := load(text)
		if err != nil && !located.MatchString(err.Error()) {
			t.Fatalf("an error without its place: %v", err)
		}
		for _, a := range archivers {
			if err := a.Sink.Validate(); err != nil {
				t.Fatalf("bad settings were let through: %v", err)
			}
		}
	})
}
