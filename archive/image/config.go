package image

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"mqttdb/archive/sink"
	"mqttdb/internal/safename"
)

// Config is the settings under the key image. Start from DefaultConfig.
type Config struct {
	Dir        sink.Path `yaml:"dir"`
	Path       sink.Path `yaml:"path"` // eKuiper's name for Dir
	Fields     []string  `yaml:"fields"`
	FilePrefix string    `yaml:"filePrefix"`
	Pattern    string    `yaml:"pattern"` // if empty, one for documents and one for other messages
	MaxAge     Hours     `yaml:"maxAge"`
	MaxCount   int       `yaml:"maxCount"`

	Format    string `yaml:"format"`
	Quality   int    `yaml:"quality"`
	Resize    Size   `yaml:"resize"`
	Thumbnail Size   `yaml:"thumbnail"`
	MaxPixels int64  `yaml:"maxPixels"`

	Upload Upload `yaml:"upload"`
}

const formatKeep = "keep"

// DefaultConfig returns the settings that store images as they come. Dir or Upload.URL must still be set.
func DefaultConfig() Config {
	return Config{
		FilePrefix: "image",
		MaxAge:     Hours(72 * time.Hour),
		Format:     formatKeep,
		Quality:    85,
		MaxPixels:  50_000_000,
		Upload:     Upload{Method: "POST", BodyType: bodyBinary, FileFieldName: "file", Timeout: Milliseconds(5 * time.Second)},
	}
}

// Traits claims no output, since image archivers can share a folder.
func (c *Config) Traits(string) sink.Traits { return sink.Traits{} }

// Validate implements sink.Config.
func (c *Config) Validate() error {
	switch {
	case c.Dir != "" && c.Path != "":
		return sink.BadKey("path", "is another name for dir; give only one")
	case c.dir() == "" && c.Upload.URL == "":
		return sink.BadKey("dir", "must name the folder to write to, unless upload.url is set")
	case slices.Contains(c.Fields, ""):
		return sink.BadKey("fields", "must be paths such as camera.frame")
	case c.MaxAge < 0:
		return sink.BadKey("maxAge", "must be a time such as 72h, or 0 to keep all files")
	case c.MaxCount < 0:
		return sink.BadKey("maxCount", "must be a number of files, or 0 for no limit")
	case c.Quality < 1 || c.Quality > 100:
		return sink.BadKey("quality", "must be from 1 to 100")
	case c.MaxPixels < 1:
		return sink.BadKey("maxPixels", "must be more than 0")
	case c.Resize != Size{} && c.Thumbnail != Size{}:
		return sink.BadKey("thumbnail", "cannot be given together with resize")
	}
	_, badPattern := newNamer(c.Pattern, c.FilePrefix)
	return cmp.Or(
		sink.OneOf("format", c.Format, formatKeep, jpegFormat.name, pngFormat.name),
		sink.Under("pattern", badPattern),
		sink.Under("resize", c.Resize.within(c.MaxPixels)),
		sink.Under("upload", c.Upload.validate()),
	)
}

func (c *Config) dir() string { return string(cmp.Or(c.Dir, c.Path)) }

// Size is a width and height in pixels, written as 1280x720. A side of 0 follows from the other.
type Size struct{ Width, Height int }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	left, right, _ := strings.Cut(strings.ToLower(string(text)), "x")
	width, badWidth := strconv.ParseUint(strings.TrimSpace(left), 10, 16)
	height, badHeight := strconv.ParseUint(strings.TrimSpace(right), 10, 16)
	if badWidth != nil || badHeight != nil || width+height == 0 {
		return errors.New("must be a size such as 1280x720, or 1280x0 to keep the proportions, with sides up to 65535")
	}
	*s = Size{int(width), int(height)}
	return nil
}

func (s Size) String() string { return fmt.Sprintf("%dx%d", s.Width, s.Height) }

// Hours is a length of time in which a bare number counts hours, as in eKuiper's maxAge.
type Hours time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (h *Hours) UnmarshalText(text []byte) error {
	return parseDuration((*time.Duration)(h), text, "h")
}

// Milliseconds is a length of time in which a bare number counts milliseconds, as in eKuiper's timeout.
type Milliseconds time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (m *Milliseconds) UnmarshalText(text []byte) error {
	return parseDuration((*time.Duration)(m), text, "ms")
}

func parseDuration(to *time.Duration, text []byte, bareUnit string) (err error) {
	if _, err := strconv.ParseFloat(string(text), 64); err != nil {
		bareUnit = ""
	}
	*to, err = sink.ParseDuration(string(text) + bareUnit)
	return err
}

// namer gives pictures their file names.
type namer struct {
	message, document *safename.Pattern
	prefix            string
}

func newNamer(pattern, prefix string) (namer, error) {
	names := []string{"prefix", "ext", "topic", "id", "rev", "field"}
	message, err := safename.Parse(cmp.Or(pattern, "{prefix}_%Y-%m-%d_%H-%M-%S-%L.{ext}"), names...)
	if err != nil {
		return namer{}, err
	}
	document, err := safename.Parse(cmp.Or(pattern, "{id}_{rev}_{field}.{ext}"), names...)
	return namer{message, document, prefix}, err
}

func (n namer) name(r *sink.Record, p *picture) string {
	pattern := n.message
	if r.ID != "" {
		pattern = n.document
	}
	return pattern.Name(r.Time.UTC(), n.prefix, p.format.name, r.Topic, r.ID, p.rev, p.field)
}
