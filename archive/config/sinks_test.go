package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"mqttdb/archive/config"
	"mqttdb/archive/image"
	"mqttdb/archive/influx"
	"mqttdb/archive/sink"
)

func TestEveryKeyOfInfluxAndImage(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "a.yaml")
	if err := os.WriteFile(file, []byte(`
archivers:
  - name: a
    influx: {url: "https://db", version: 3, username: u, password: p, token: t, org: o, bucket: b, tls: {insecure: true},
      timeout: 9s, retries: 4, measurement: m, tags: {floor: 2}, mode: json, field: f, trimPrefix: x_, unmarked: log,
      keys: {a.b: {as: field, type: int, rename: c}}, castFailure: fatal, dedupeOn: id, timeKeys: [seen], timeUnit: ms}
  - name: b
    image: {path: p, fields: [a.b], filePrefix: x, pattern: "{prefix}.{ext}", maxAge: 2d, maxCount: 5, format: png,
      quality: 50, resize: 0x480, maxPixels: 1000000,
      upload: {url: "https://up", method: put, bodyType: formdata, fileFieldName: f, fileName: n.png,
        formData: {a: 1}, headers: {X-Key: k}, timeout: 900, tls: {insecure: true}}}
`), 0o600); err != nil {
		t.Fatal(err)
	}
	got, _, err := config.Load(file)
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []sink.Config{
		&influx.Config{
			URL: "https://db", Version: "3", Username: "u", Password: "p", Token: "t", Org: "o", Bucket: "b", TLS: sink.TLS{Insecure: true},
			Timeout: 9 * time.Second, Retries: 4, Measurement: "m", Tags: map[string]string{"floor": "2"}, Mode: "json", Field: "f",
			TrimPrefix: "x_", Unmarked: "log", Keys: map[string]influx.Key{"a.b": {As: "field", Type: "int", Rename: "c"}},
			CastFailure: "fatal", DedupeOn: "id", TimeKeys: []string{"seen"}, TimeUnit: "ms",
		},
		&image.Config{
			Path: sink.Path(filepath.Join(dir, "p")), Fields: []string{"a.b"}, FilePrefix: "x", Pattern: "{prefix}.{ext}",
			MaxAge: image.Hours(48 * time.Hour), MaxCount: 5, Format: "png", Quality: 50, Resize: image.Size{Height: 480}, MaxPixels: 1e6,
			Upload: image.Upload{
				URL: "https://up", Method: "put", BodyType: "formdata", FileFieldName: "f", FileName: "n.png",
				FormData: map[string]string{"a": "1"}, Headers: map[string]string{"X-Key": "k"},
				Timeout: image.Milliseconds(900 * time.Millisecond), TLS: sink.TLS{Insecure: true},
			},
		},
	} {
		if got := got.Archivers[i].Sink; !reflect.DeepEqual(got, want) {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
}
