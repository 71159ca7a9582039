// Package envmode builds an InfluxDB archiver from the environment variables of mqtt2influxdb.
package envmode

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mqttdb/archive"
	"mqttdb/archive/influx"
	"mqttdb/archive/sink"
	"mqttdb/internal/durable"
)

// Name is that of the program which this mode replaces, and of the archiver.
const Name = "mqtt2influxdb"

// Config returns the configuration that the variables describe, and creates its state directory.
// With strict, the first bad message stops the archiver.
func (v Vars) Config(strict bool, log *slog.Logger) (archive.Config, error) {
	to := influx.DefaultConfig()
	to.EnvMode, to.Strict, to.Unmarked, to.Keys = true, strict, influx.PolicyLog, map[string]influx.Key{}
	a := archive.NewArchiver(Name, &to)
	a.Strict = strict

	known := settings(&a, &to)
	for _, s := range known {
		if err := v.apply(s); err != nil {
			return archive.Config{}, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v)) {
		isKnown := slices.ContainsFunc(known, func(s setting) bool { return s.name == name })
		if !isKnown && strings.HasPrefix(name, "M2I_") && !addHint(to.Keys, name, v[name].Value) {
			log.Warn("ignoring a variable: a hint is M2I_<NAME>_ISA, _TYPE or _RENAME, all in capitals", "name", name)
		}
	}
	if to.Mode == influx.ModeESPHome {
		a.Source.Topics = influx.ESPHomeTopics(a.Source.Topics[0])
	}
	config := archive.Config{Archivers: []archive.Archiver{a}}
	if err := config.Validate(); err != nil {
		return archive.Config{}, v.explain(err, known)
	}

	var err error
	if config.StateDir, err = v.makeStateDir(log); err != nil {
		log.Warn("running without a spool, so messages wait at the broker while InfluxDB is down; set M2I_STATE_DIR to a writable folder", "error", err)
		host, _ := os.Hostname() // it only tells equal configurations apart
		config.Archivers[0].Source.ClientID = cmp.Or(a.Source.ClientID, "mqttdb"+v.identity(host))
	}
	return config, nil
}

func (v Vars) apply(s setting) error {
	switch value := v[s.name].Value; {
	case value != "":
		if err := s.set(value); err != nil {
			return v.bad(s.name, err)
		}
	case s.required:
		return v.bad(s.name, errors.New("must be set"))
	}
	return nil
}

func (v Vars) bad(name string, err error) error {
	if origin := v[name].Origin; origin != "" {
		name = origin + ": " + name
	}
	return fmt.Errorf("%s: %w", name, err)
}

// explain puts the variable in the place of the YAML key that an error names.
func (v Vars) explain(err error, known []setting) error {
	bad, ok := errors.AsType[*sink.KeyError](err)
	if !ok {
		return err
	}
	for _, s := range known {
		if s.key == bad.Key {
			return v.bad(s.name, bad.Err)
		}
	}
	for _, h := range hints {
		if name, ok := strings.CutSuffix(strings.TrimPrefix(bad.Key, "keys."), h.key); ok {
			return v.bad("M2I_"+strings.ToUpper(name)+h.suffix, bad.Err)
		}
	}
	return err
}

// identity tells apart the configurations that one user runs side by side. A new password or hint keeps it.
func (v Vars) identity(salt string) string {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", salt)
	for _, name := range []string{
		"MQTT_SERVER", "MQTT_TOPIC", "MQTT_CLIENT_ID", "INFLUX_SERVER", "INFLUX_BUCKET",
		"INFLUX_MEASUREMENT_NAME", "INFLUX_TAGS", "M2I_MODE", "M2I_SINGLE_FIELDNAME",
	} {
		fmt.Fprintf(hash, "%q", v[name].Value)
	}
	return fmt.Sprintf("%.8x", hash.Sum(nil))
}

func (v Vars) makeStateDir(log *slog.Logger) (string, error) {
	dir := v["M2I_STATE_DIR"].Value
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(cache, "mqttdb", Name+"-"+v.identity(""))
		warnOfOthers(dir, log)
	}
	if err := durable.MkdirAll(dir); err != nil {
		return "", err
	}
	probe, err := os.CreateTemp(dir, ".probe")
	if err != nil {
		return "", err
	}
	_, _ = probe.Close(), os.Remove(probe.Name()) // that it could be made is the answer
	return dir, nil
}

// warnOfOthers names the spools that earlier settings have left beside dir. It takes over none,
// as one may belong to another instance, and to another bucket.
func warnOfOthers(dir string, log *slog.Logger) {
	entries, _ := os.ReadDir(filepath.Dir(dir)) // it may not exist yet
	for _, entry := range entries {
		other := filepath.Join(filepath.Dir(dir), entry.Name())
		if other == dir || !strings.HasPrefix(entry.Name(), Name+"-") {
			continue
		}
		if count, _ := archive.Stranded(other, Name); count > 0 { // the faults of another folder are not ours to tell
			log.Warn("messages received under other settings still wait; to write them with these, set M2I_STATE_DIR to their folder",
				"messages", count, "folder", other)
		}
	}
}
