package file

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"
	_ "time/tzdata" // Windows and bare containers have no zone files
	"unicode/utf8"

	"mqttdb/archive/sink"
	"mqttdb/internal/bytesize"
	"mqttdb/internal/safename"
)

// The values of Config.Format.
const (
	JSONL = "jsonl"
	JSON  = "json"
	CSV   = "csv"
)

// Config is the settings under "file". Start from DefaultConfig.
type Config struct {
	Dir         sink.Path      `yaml:"dir"`
	Format      string         `yaml:"format"`
	Pattern     string         `yaml:"pattern"`
	Table       string         `yaml:"table"` // if empty, the archiver's name
	Append      bool           `yaml:"append"`
	Timestamp   bool           `yaml:"timestamp"`
	DateFormat  string         `yaml:"dateFormat"`
	Timezone    string         `yaml:"timezone"`
	Delimiter   string         `yaml:"delimiter"`
	NewColumns  string         `yaml:"newColumns"`
	CSVFormulas string         `yaml:"csvFormulas"`
	MaxRecords  int            `yaml:"maxRecords"`
	MaxBytes    *bytesize.Size `yaml:"maxBytes"` // if nil, the format's default
	MaxAge      time.Duration  `yaml:"maxAge"`
}

// DefaultConfig returns the settings for JSON Lines. Dir must still be set.
func DefaultConfig() Config {
	return Config{
		Format:      JSONL,
		Pattern:     "{table}.{ext}",
		Append:      true,
		Timestamp:   true,
		DateFormat:  "yyyy-MM-dd'T'HH:mm:ss.fffK",
		Timezone:    "UTC",
		Delimiter:   ",",
		NewColumns:  "rotate",
		CSVFormulas: "guard",
	}
}

// settings is a Config that has been checked and parsed.
type settings struct {
	Config
	pattern   *safename.Pattern
	dates     dateLayout
	zone      *time.Location
	delimiter rune
	maxBytes  int64
}

// Validate returns a sink.KeyError for the first bad setting.
func (c *Config) Validate() error {
	_, err := c.parse()
	return err
}

// batchRecords is large, as a batch takes three syncs, which hold up those of a database on the same disk.
const batchRecords = 10_000

// Traits names the files of the archiver, so that no other one is given the same.
func (c *Config) Traits(name string) sink.Traits {
	table := safename.Element(cmp.Or(c.Table, name))
	pattern := strings.NewReplacer("{table}", table, "{0}", table, "{ext}", c.Format).Replace(c.Pattern)
	output := filepath.Join(string(c.Dir), pattern)
	absolute, _ := filepath.Abs(output) // empty without a working directory
	traits := sink.Traits{Output: cmp.Or(absolute, output)}
	// Each file of a batch may take a sync of its own, and a stop waits for them all.
	if !namedByRecords(c.Pattern) && (c.MaxRecords == 0 || c.MaxRecords >= 100) {
		traits.Batch = batchRecords
	}
	return traits
}

func namedByRecords(pattern string) bool {
	return strings.Contains(pattern, "{id}") || strings.Contains(pattern, "{topic}")
}

func (c *Config) parse() (*settings, error) {
	s := &settings{Config: *c, maxBytes: 64 << 20}
	if c.MaxBytes != nil {
		s.maxBytes = int64(*c.MaxBytes)
	} else if c.Format == JSON {
		s.maxBytes = 4 << 20
	}
	s.delimiter, _ = utf8.DecodeRuneInString(c.Delimiter)
	var badPattern, badDates, badZone error
	s.pattern, badPattern = safename.Parse(c.Pattern, "table", "0", "ext", "id", "topic")
	s.dates, badDates = parseDateLayout(c.DateFormat)
	s.zone, badZone = time.LoadLocation(c.Timezone)
	return s, cmp.Or(
		sink.Need(c.Dir != "", "dir", "the folder to write to"),
		sink.OneOf("format", c.Format, JSONL, JSON, CSV),
		sink.Under("pattern", badPattern),
		sink.Under("dateFormat", badDates),
		sink.Need(badZone == nil, "timezone", "UTC, Local or a zone such as Europe/Lisbon"),
		sink.Need(string(s.delimiter) == c.Delimiter && !strings.ContainsAny(c.Delimiter, "\"\r\n\x00\uFFFD"), "delimiter",
			"one character, and no quote or line break"),
		sink.OneOf("newColumns", c.NewColumns, "rotate", "extra"),
		sink.OneOf("csvFormulas", c.CSVFormulas, "guard", "raw"),
		sink.Need(c.MaxRecords >= 0, "maxRecords", "a number of records, or 0 for no limit"),
		sink.Need(s.maxBytes > 0 || s.maxBytes == 0 && c.Format != JSON, "maxBytes",
			"a size such as 64MiB, or 0 for no limit unless the format is json"),
		sink.Need(c.MaxAge >= 0, "maxAge", "a time such as 72h, or 0 to keep all files"),
	)
}
