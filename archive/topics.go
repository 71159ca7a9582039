package archive

import (
	"errors"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"mqttdb/archive/sink"
	"mqttdb/internal/wildcard"
)

const maxTopicSize = 65535

// checkFilter holds a topic filter to MQTT's rules.
func checkFilter(filter string) error {
	if filter == "" || len(filter) > maxTopicSize || !utf8.ValidString(filter) || strings.ContainsFunc(filter, unicode.IsControl) {
		return errors.New("must be a topic: text of 1 to 65,535 bytes without control characters")
	}
	if !wildcard.Valid(filter) {
		return errors.New(`"+" must be a whole level, and "#" the whole last level`)
	}
	return nil
}

// unshared returns the filter inside a shared subscription, and any other as it is.
func unshared(filter string) string {
	if rest, shared := strings.CutPrefix(filter, "$share/"); shared {
		_, filter, _ = strings.Cut(rest, "/")
	}
	return strings.TrimPrefix(filter, "$queue/") // EMQX's form without a group
}

// matches reports whether a broker sends topic to a subscriber of filter.
func matches(filter, topic string) bool {
	filter = unshared(filter)
	return strings.HasPrefix(filter, "$") == strings.HasPrefix(topic, "$") && wildcard.Match(filter, topic)
}

func matchesAny(filters []string, topic string) bool {
	return slices.ContainsFunc(filters, func(filter string) bool { return matches(filter, topic) })
}

// covers reports whether every topic that matches narrow also matches wide.
func covers(wide, narrow string) bool {
	if strings.HasSuffix(narrow, "#") && (!strings.HasSuffix(wide, "#") || strings.Count(wide, "/") > strings.Count(narrow, "/")) {
		return false
	}
	return matches(wide, narrow)
}

// widest leaves out the filters that another one covers, as brokers may send a copy for each.
func widest(filters []string) []string {
	var kept []string
	for _, filter := range filters {
		if !slices.ContainsFunc(kept, func(wide string) bool { return covers(wide, filter) }) {
			kept = append(slices.DeleteFunc(kept, func(narrow string) bool { return covers(filter, narrow) }), filter)
		}
	}
	return kept
}

// fill puts matched levels in for the wildcards of pattern: one for each "+", and all the others for "#".
func fill(pattern string, matched []string) string {
	var levels, parts []string
	for _, run := range matched {
		parts = append(parts, strings.Split(run, "/")...)
	}
	for level := range strings.SplitSeq(pattern, "/") {
		switch {
		case level == "#":
			levels = append(levels, parts...)
		case level != "+":
			levels = append(levels, level)
		case len(parts) > 0:
			levels, parts = append(levels, parts[0]), parts[1:]
		}
	}
	return strings.Join(levels, "/")
}

// database is the name of a database, which is the first level of its topics.
type database string

func (d database) docPrefix() string    { return string(d) + "/doc/" }
func (d database) statusPrefix() string { return string(d) + "/archiver/" }

// filters returns the topics of a source.
func (d database) filters(s Source) []string {
	if len(s.Topics) == 0 {
		return []string{d.docPrefix() + "#"}
	}
	return s.Topics
}

// serves reports whether the change log holds all that a source asks for.
func (d database) serves(s Source) bool {
	return s.Broker == "" && !slices.ContainsFunc(s.Topics, func(filter string) bool {
		return !strings.HasPrefix(filter, d.docPrefix())
	})
}

// record returns a message as a record, which has an id if it is one of the database's documents.
func (d database) record(topic, payload string, arrived time.Time) sink.Record {
	record := sink.Record{Topic: topic, Payload: payload, Time: arrived}
	if id, ok := strings.CutPrefix(topic, d.docPrefix()); ok {
		record.ID = id
	}
	return record
}
