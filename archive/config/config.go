// Package config reads the YAML file that describes archivers.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"

	"go.yaml.in/yaml/v3"

	"mqttdb/archive"
	"mqttdb/archive/file"
	"mqttdb/archive/image"
	"mqttdb/archive/influx"
	"mqttdb/archive/route"
	"mqttdb/archive/sink"
)

// Load reads and validates a file, and the route files that it names. An error starts with file and line.
func Load(path string) (config archive.Config, warnings []string, err error) {
	top, err := readTop(path)
	if err != nil {
		return config, nil, err
	}
	config.StateDir = string(top.StateDir)
	var written []*written
	for _, node := range top.Archivers {
		w, err := readArchiver(path, &node)
		if err != nil {
			return config, nil, err
		}
		written, config.Archivers = append(written, w), append(config.Archivers, w.Archiver)
	}

	var routes []string
	for _, name := range top.Routes {
		routes = append(routes, string(name))
	}
	routed, warnings, err := route.Load(routes...)
	if err != nil {
		return config, nil, err
	}
	if config.Archivers = append(config.Archivers, routed...); len(config.Archivers) == 0 {
		return config, warnings, fmt.Errorf(`%s:1: there is no archiver; list some under "archivers", or route files under "routes"`, path)
	}

	err = config.Validate()
	if fault, ok := errors.AsType[*archive.ConfigError](err); ok && fault.Index < len(written) {
		written[fault.Index].locate(fault)
	}
	return config, warnings, err
}

type topLevel struct {
	StateDir  sink.Path   `yaml:"stateDir"`
	Routes    []sink.Path `yaml:"routes"`
	Archivers []yaml.Node `yaml:"archivers"`
}

func readTop(path string) (top topLevel, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return top, err
	}
	d, documents := newDecoder(path, 1), yaml.NewDecoder(bytes.NewReader(text))
	for read := false; ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF):
			return top, nil
		case err != nil:
			return top, d.syntaxError(err, 1)
		case document.Content[0].ShortTag() == "!!null":
			continue
		case read:
			return top, d.errorf(document.Line, "", `a second document starts here; remove the "---"`)
		}
		if err := d.decode(document.Content[0], "", reflect.ValueOf(&top)); err != nil {
			return top, err
		}
		read = true
	}
}

// written is an archiver and where its keys stand.
type written struct {
	archive.Archiver `yaml:",inline"`
	File             file.Config   `yaml:"file"`
	Influx           influx.Config `yaml:"influx"`
	Image            image.Config  `yaml:"image"`

	*decoder
	sinkKey string
}

func readArchiver(path string, node *yaml.Node) (*written, error) {
	w := &written{
		Archiver: archive.NewArchiver("", nil), decoder: newDecoder(path, node.Line),
		File: file.DefaultConfig(), Influx: influx.DefaultConfig(), Image: image.DefaultConfig(),
	}
	w.Origin, w.Publish = fmt.Sprintf("%s:%d", path, node.Line), archive.NewPublish("")
	if err := w.decode(node, "", reflect.ValueOf(w)); err != nil {
		return nil, err
	}
	if w.lines["publish"] == 0 {
		w.Publish = nil
	}
	sinks := 0
	for key, settings := range map[string]sink.Config{"file": &w.File, "influx": &w.Influx, "image": &w.Image} {
		if w.lines[key] != 0 {
			w.sinkKey, w.Sink = key, settings
			sinks++
		}
	}
	if sinks != 1 {
		return nil, w.errorf(node.Line, "", "an archiver must have exactly one of file, influx, image")
	}
	if w.lines["batch"] == 0 {
		w.Batch = archive.DefaultBatch(w.Sink)
	}
	return w, nil
}

// locate points an error at the line of its key.
func (w *written) locate(fault *archive.ConfigError) {
	if fault.InSink {
		fault.Err = sink.Under(w.sinkKey, fault.Err)
	}
	if bad, ok := errors.AsType[*sink.KeyError](fault.Err); ok {
		fault.Origin = fmt.Sprintf("%s:%d", w.file, w.line(bad.Key))
	}
}

// Documents returns the archiver that keeps every revision of every document in daily JSON Lines files.
func Documents(dir string) archive.Archiver {
	files := file.DefaultConfig()
	files.Dir, files.Table, files.Pattern = sink.Path(dir), "docs", "{table}_%Y-%m-%d.{ext}"
	a := archive.NewArchiver("archive-dir", &files)
	a.Origin = "--archive-dir"
	return a
}
