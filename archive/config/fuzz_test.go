package config_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"mqttdb/archive/config"
)

// Any file gives a valid configuration, or an error that names the file.
func FuzzLoad(f *testing.F) {
	f.Add("stateDir: ~/s\narchivers:\n  - name: a\n    batch: 5\n    flush: 1d\n    file: {dir: a, format: csv, maxBytes: 1MiB}\n")
	f.Add("archivers:\n- &a {name: b, influx: {url: 'http://h', bucket: '$${B}', measurement: m, keys: {k: {as: tag}}}}\n- {<<: *a, name: c}\n")
	f.Add("archivers:\n- name: d\n  source: {broker: h, topics: [a/+], will: {topic: w}}\n  publish: {topic: b/+}\n  image: {dir: d, resize: 4x0, maxAge: 3}\n")
	readsOtherFiles := regexp.MustCompile(`routes|tls`)
	path := filepath.Join(f.TempDir(), "archivers.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		if readsOtherFiles.MatchString(text) {
			t.Skip()
		}
		loaded, _, err := config.Load(write(t, path, text))
		if err != nil && !strings.Contains(err.Error(), path) {
			t.Errorf("the error does not name the file: %v", err)
		} else if err == nil && loaded.Validate() != nil {
			t.Errorf("it was loaded although %v", loaded.Validate())
		}
	})
}
