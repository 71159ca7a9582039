package image

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"mqttdb/archive/sink"
	"mqttdb/internal/jsondoc"
)

// picture is one image of a record.
type picture struct {
	field, rev string
	data       []byte
	format     *format
	size       Size
	err        error // its field holds no image

	processed, saved bool
}

// digest identifies the content of its parts.
func digest(parts ...[]byte) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:", len(part))
		hash.Write(part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

// find returns the pictures of a record. The error is for one that is neither an image nor JSON.
func (c *Config) find(r *sink.Record) (found []*picture, err error) {
	if format := formatOf(r.Payload); format != nil {
		return []*picture{{field: "self", data: []byte(r.Payload), format: format}}, nil
	}
	object := r.Payload
	if object != "" && !r.Own {
		if object, err = jsondoc.Normalize([]byte(object)); err != nil {
			return nil, fmt.Errorf("neither an image nor JSON: %w", err)
		}
	}
	if !strings.HasPrefix(object, "{") {
		return nil, nil
	}
	rev := jsondoc.Find(object, []string{"_rev"}).Value()
	add := func(field, value string) {
		p := &picture{field: field, rev: rev}
		p.data, p.format, p.err = decodeField(value)
		if len(c.Fields) > 0 || !errors.Is(p.err, errNoImage) {
			found = append(found, p)
		}
	}
	for _, field := range c.Fields {
		if value := jsondoc.Find(object, jsondoc.SplitPath(field)).Value(); value != "" && value != "null" && value != `""` {
			add(field, value)
		}
	}
	if len(c.Fields) == 0 {
		for key, value := range jsondoc.Members(object) {
			add(jsondoc.Unquote(key), value)
		}
	}
	return found, nil
}

var errNoImage = errors.New("no image: expected JPEG, PNG, GIF, WebP, BMP or TIFF, in base64 or as a data: URI")

// decodeField reads a JSON value. It decodes all of it only if the start is that of an image.
func decodeField(value string) ([]byte, *format, error) {
	text := strings.TrimSpace(gjson.Parse(value).Str)
	if strings.HasPrefix(text, "data:") {
		_, text, _ = strings.Cut(text, ";base64,")
	}
	start, _ := decodeBase64(text[:min(len(text), 16)])
	format := formatOf(string(start))
	if format == nil {
		return nil, nil, errNoImage
	}
	data, err := decodeBase64(text)
	if err != nil {
		return nil, nil, fmt.Errorf("bad base64: %w", err)
	}
	return data, format, nil
}

// decodeBase64 takes both alphabets, with or without padding and line breaks.
func decodeBase64(text string) ([]byte, error) {
	encoding := base64.RawStdEncoding
	if strings.Contains(text, "-") || strings.Contains(text, "_") {
		encoding = base64.RawURLEncoding
	}
	return encoding.DecodeString(strings.TrimRight(text, "=\r\n"))
}
