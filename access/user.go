// Package access says who may do what. A nil *User stands for a server without users, and may do everything.
package access

import (
	"slices"
	"strings"

	"mqttdb/internal/wildcard"
)

// User is a name and its rights. Each list holds MQTT filters.
type User struct {
	Name  string
	Admin bool
	Read  []string // ids of documents
	Write []string // ids of documents
	Views []string // ids of views that may be read

	Subscribe []string // topics that are not the database's
	Publish   []string

	stamp string
}

// IsAdmin reports whether u has every right, which running scripts and making backups need.
func (u *User) IsAdmin() bool { return u == nil || u.Admin }

// Reads reports whether u may see the document id.
func (u *User) Reads(id string) bool { return u.IsAdmin() || matchesAny(u.Read, id) }

// Writes reports whether u may change the document id.
func (u *User) Writes(id string) bool { return u.IsAdmin() || matchesAny(u.Write, id) }

// ReadsView reports whether u may see the view id.
func (u *User) ReadsView(id string) bool { return u.IsAdmin() || matchesAny(u.Views, id) }

// Subscribes reports whether u may receive messages on a topic that is not the database's.
func (u *User) Subscribes(topic string) bool { return u.IsAdmin() || matchesTopic(u.Subscribe, topic) }

// Publishes reports whether u may send messages on a topic that is not the database's.
func (u *User) Publishes(topic string) bool { return u.IsAdmin() || matchesTopic(u.Publish, topic) }

// Stamp changes when u's password does, and tells nothing about it.
func (u *User) Stamp() string {
	if u == nil {
		return ""
	}
	return u.stamp
}

func matchesAny(filters []string, name string) bool {
	return slices.ContainsFunc(filters, func(filter string) bool { return wildcard.Match(filter, name) })
}

// matchesTopic keeps to MQTT's rule that a leading wildcard does not match a topic that begins with $.
func matchesTopic(filters []string, topic string) bool {
	return slices.ContainsFunc(filters, func(filter string) bool {
		return strings.HasPrefix(filter, "$") == strings.HasPrefix(topic, "$") && wildcard.Match(filter, topic)
	})
}
