package route

import (
	"cmp"
	"errors"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"mqttdb/archive"
	"mqttdb/archive/file"
	"mqttdb/archive/sink"
)

// keys says how to take the value of each key of a block. One with a nil function has no
// meaning here, and gets a warning.
type keys map[string]func(value string) error

// read hands each setting of a block to its key, and then calls check, which may be nil.
func (l *loader) read(b *block, accepted keys, check func() error) error {
	seen := map[string]bool{}
	for _, s := range b.settings {
		take, known := accepted[s.key]
		switch {
		case !known:
			return s.errorf("unknown key %s in %s; accepted: %s", s.key, b.kind, strings.Join(slices.Sorted(maps.Keys(accepted)), ", "))
		case seen[s.key]:
			return s.errorf("%s is set twice", s.key)
		case take == nil:
			l.warn(s.place, "%s is ignored", s.key)
			continue
		}
		seen[s.key] = true
		err := take(s.value)
		if err == nil && check != nil {
			err = check()
		}
		if bad, ok := errors.AsType[*sink.KeyError](err); ok {
			err = bad.Err // without the key's name in YAML
		}
		if err != nil {
			return s.errorf("%s: %w", s.key, err)
		}
	}
	return nil
}

func text(to *string) func(string) error {
	return func(value string) error { *to = value; return nil }
}

func path(to *sink.Path, at place) func(string) error {
	return func(value string) error {
		if value != "" && !filepath.IsAbs(value) {
			value = filepath.Join(filepath.Dir(at.file), value)
		}
		*to = sink.Path(value)
		return nil
	}
}

func choice(to *string, accepted ...string) func(string) error {
	return func(value string) error {
		*to = strings.ToLower(value)
		return sink.OneOf("", *to, accepted...)
	}
}

func boolean(to *bool) func(string) error {
	return func(value string) error {
		*to = is(value, "true")
		return choice(new(string), "true", "false")(value)
	}
}

func number(to *int, least, most int) func(string) error {
	return func(value string) (err error) {
		if *to, err = strconv.Atoi(value); err != nil || *to < least || *to > most {
			return errors.New("must be a whole number from " + strconv.Itoa(least) + " to " + strconv.Itoa(most))
		}
		return nil
	}
}

// files reads a FILE_STORAGE_CONFIG.
func (l *loader) files(b *block) (file.Config, error) {
	c := file.DefaultConfig()
	c.Format = file.JSON
	err := l.read(b, keys{
		"STORAGE_DIR":       path(&c.Dir, b.place),
		"FORMAT":            choice(&c.Format, file.JSON, file.JSONL, file.CSV),
		"FILE_PATTERN":      text(&c.Pattern),
		"APPEND":            boolean(&c.Append),
		"DATE_FORMAT":       text(&c.DateFormat),
		"CSV_DELIMITER":     func(value string) error { c.Delimiter = strings.ReplaceAll(value, `\t`, "\t"); return nil },
		"INCLUDE_TIMESTAMP": boolean(&c.Timestamp),
		"MAX_RECORDS":       number(&c.MaxRecords, 0, 1<<31-1),
	}, func() error { // after each setting, so that a fault has its line
		sofar := c
		sofar.Dir = "."
		return sofar.Validate()
	})
	if err == nil && c.Dir == "" {
		err = b.errorf("STORAGE_DIR is missing")
	}
	return c, err
}

// connection reads an MQTT_CONFIG, SOURCE_CONFIG or DESTINATION_CONFIG. No block means SELF.
func (l *loader) connection(b *block) (archive.Connection, error) {
	c := archive.NewPublish("").Connection
	if b == nil {
		return c, nil
	}
	var self, host string
	var port int
	var useTLS bool
	var tls sink.TLS
	err := l.read(b, keys{
		"BROKER":                choice(&self, "self"),
		"BROKER_ADDRESS":        text(&host),
		"BROKER_PORT":           number(&port, 1, 65535),
		"CLIENT_ID":             text(&c.ClientID),
		"USERNAME":              text(&c.Username),
		"PASSWORD":              text(&c.Password),
		"USE_TLS":               boolean(&useTLS),
		"ALLOW_UNTRUSTED_CERTS": boolean(&tls.Insecure),
		"SERVER_CA_CERT_PATH":   path(&tls.CA, b.place),
		"CLIENT_CERT_PATH":      path(&tls.Cert, b.place),
		"CLIENT_CERT_PASS":      nil,
		"RECONNECTION_RETRIES":  nil,
	}, func() error {
		if strings.ContainsAny(host, "/@ ") || strings.Count(host, ":") == 1 {
			return errors.New("must be a host name or IP address alone")
		}
		return nil
	})
	switch {
	case err != nil || self != "":
		return c, err
	case host == "":
		return c, b.errorf("%s needs BROKER_ADDRESS or BROKER SELF", b.kind)
	}
	scheme, usualPort := "mqtt://", 1883
	if useTLS {
		tls.Key = tls.Cert
		scheme, usualPort, c.TLS = "mqtts://", 8883, tls
	}
	c.Broker = scheme + net.JoinHostPort(strings.Trim(host, "[]"), strconv.Itoa(cmp.Or(port, usualPort)))
	return c, nil
}

// mappings reads the MAPPING blocks of a bridge: the filters to archive, and the destination of
// each one that is also forwarded.
//
// To Coreflux's bridge reference, "out" leads from source to destination and "in" back. Its storage
// examples use "in" for the first way, but only towards the own broker.
func (l *loader) mappings(blocks []*block, toSelf bool) (filters []string, destinations map[string]string, err error) {
	destinations = map[string]string{}
	listed := map[string]bool{}
	for _, b := range blocks {
		var from, to, direction string
		if err := l.read(b, keys{
			"SOURCE_TOPIC":      text(&from),
			"DESTINATION_TOPIC": text(&to),
			"DIRECTION":         choice(&direction, "in", "out", "both"),
		}, nil); err != nil {
			return nil, nil, err
		}
		switch {
		case from == "":
			return nil, nil, b.errorf("SOURCE_TOPIC is missing")
		case direction != "out" && (direction != "in" || !toSelf):
			l.warn(b.place, `%s is archived but not forwarded; only DIRECTION "out" always is`, from)
		case to == "":
			return nil, nil, b.errorf("DESTINATION_TOPIC is missing")
		case destinations[from] != "":
			return nil, nil, b.errorf("%s has a destination already, and can have only one", from)
		default:
			if destinations[from] = to; direction == "in" {
				l.warn(b.place, `DIRECTION "in" is taken to lead from %s to %s on the own broker; write "out" to confirm that`, from, to)
			}
		}
		if !listed[from] {
			filters, listed[from] = append(filters, from), true
		}
	}
	return filters, destinations, nil
}
