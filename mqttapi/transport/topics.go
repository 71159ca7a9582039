package transport

import (
	"errors"
	"slices"
	"strings"

	"mqttdb/access"
	"mqttdb/db"
)

// The levels that follow the instance name.
const (
	Connected = "connected"
	Rev       = "rev"
	Doc       = "doc"
	View      = "view"
	Group     = "group"
	Error     = "error"
	Res       = "res"
	Archiver  = "archiver"

	Set    = "set"
	Extend = "extend"
	Prop   = "prop"
	Query  = "query"
	Get    = "get"
	Req    = "req"
)

// The payloads of Connected.
const (
	Gone     = "0"
	NotReady = "1"
	Ready    = "2"
)

// MaxTopic is the length of the longest topic that MQTT can carry, in bytes.
const MaxTopic = 65535

const maxName = 200 // it also names a folder

var (
	ownKinds     = []string{Doc, View, Group, Error, Res} // not Archiver: archivers also run on their own
	commandKinds = []string{Set, Extend, Prop, Get, Query, Req}
)

// Topics is the layout of the topics under one instance name.
type Topics struct{ prefix string }

// NewTopics fails for a name with which no topic can start.
func NewTopics(name string) (Topics, error) {
	if len(name) > maxName || db.CheckID(name) != nil {
		return Topics{}, errors.New("the name starts every topic, so it must be 1 to 200 bytes of text without +, # or control characters")
	}
	return Topics{name + "/"}, nil
}

// Name returns the instance name.
func (t Topics) Name() string { return strings.TrimSuffix(t.prefix, "/") }

// Of returns the whole topic for one that leaves out the name.
func (t Topics) Of(subtopic string) string { return t.prefix + subtopic }

// Join returns the topic of an id. With "#" it is the filter for all of that kind.
func (t Topics) Join(kind, id string) string { return t.prefix + kind + "/" + id }

// Split is the reverse of Join. The kind is empty for a topic under another name.
func (t Topics) Split(topic string) (kind, id string) {
	if subtopic, ours := strings.CutPrefix(topic, t.prefix); ours {
		kind, id, _ = strings.Cut(subtopic, "/")
	}
	return kind, id
}

// ViewOfGroup returns the view in what follows Group in a topic. The key is always one level.
func ViewOfGroup(id string) string { return id[:max(0, strings.LastIndexByte(id, '/'))] }

// CommandFilters returns the filters that cover every command.
func (t Topics) CommandFilters() []string {
	filters := make([]string, len(commandKinds))
	for i, kind := range commandKinds {
		filters[i] = t.Join(kind, "#")
	}
	return filters
}

// IsCommand reports whether topic matches one of CommandFilters.
func (t Topics) IsCommand(topic string) bool {
	kind, _ := t.Split(topic)
	return slices.Contains(commandKinds, kind)
}

// IsOwn reports whether only the database may publish on topic.
func (t Topics) IsOwn(topic string) bool {
	kind, id := t.Split(topic)
	return slices.Contains(ownKinds, kind) || id == "" && (kind == Connected || kind == Rev)
}

// MayReceive reports whether a subscriber may see a message on one of the database's own topics,
// or a command of another client. Whoever asked may always see the reply.
func (t Topics) MayReceive(user *access.User, topic string) bool {
	switch kind, id := t.Split(topic); kind {
	case Connected, Rev:
		return true
	case Error:
		command, id, _ := strings.Cut(id, "/")
		return mayRead(user, command, id) || maySend(user, command, id)
	default:
		return mayRead(user, kind, id)
	}
}

// MaySend reports whether user has the right to a command, as far as its topic tells.
func (t Topics) MaySend(user *access.User, topic string) bool {
	kind, id := t.Split(topic)
	return maySend(user, kind, id)
}

func mayRead(user *access.User, kind, id string) bool {
	switch kind {
	case Doc, Set, Extend, Prop:
		return user.Reads(id)
	case View:
		return user.ReadsView(id)
	case Group:
		return user.ReadsView(ViewOfGroup(id))
	case Get:
		kind, id, _ = strings.Cut(id, "/")
		return (kind == Doc || kind == View) && mayRead(user, kind, id)
	}
	return user.IsAdmin()
}

func maySend(user *access.User, kind, id string) bool {
	switch kind {
	case Set, Extend, Prop:
		return user.Writes(id)
	case Get:
		return mayRead(user, kind, id)
	}
	return user.IsAdmin()
}
