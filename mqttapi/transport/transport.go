// Package transport is what mqttapi needs from a broker, whether it is embedded or outside.
package transport

import (
	"context"
	"iter"

	"mqttdb/access"
	"mqttdb/db"
)

// Message is one publication of the database. Topics are whole, with the instance name.
type Message struct {
	Topic   string
	Payload string
	Retain  bool
	// To marks the reply to that command. A transport that can tell its clients apart
	// delivers it to the sender alone.
	To *Command
}

// Command is a message that a client sent to one of the handler's filters.
type Command struct {
	Topic   string
	Payload []byte // the handler may keep it
	// User is who sent it, or nil where nobody logs in.
	User *access.User
	// Sender is the transport's own note of where the command came from.
	Sender any
	// Extra is stored in the same commit as the command, if that is a write.
	Extra []db.Op
	// Again marks a command that was refused before, which is not reported a second time.
	Again bool
}

// Outcome is the end of a command.
type Outcome struct {
	Command *Command
	// Refused says that the command was not carried out but may succeed later.
	// It must not be acknowledged, so that it stays with its sender or the broker.
	Refused bool
	// Returned says that a reply tells the sender to send the command again. A broker must have
	// the acknowledgement before that reply, or it could deliver the command again as well.
	Returned bool
}

// Handler is the database's side of a transport.
type Handler interface {
	// Handle takes a command. It blocks while the database is behind, which slows the sender.
	// Each command gets exactly one Outcome, in the order of the calls.
	Handle(*Command)
	// Retained returns the database's retained messages that match filter. It first calls
	// subscribe at a moment when no Publish is under way, and answers as of that moment:
	// whatever is published afterwards is newer.
	Retained(filter string, subscribe func()) iter.Seq[Message]
}

// Transport carries commands to the database and its messages to subscribers.
type Transport interface {
	// Start begins to serve, and returns once it listens or has begun to connect.
	Start(Handler) error
	// Publish sends the messages in order and then settles the commands.
	// Calls never overlap, may come before Start, and the slices are reused afterwards.
	Publish(messages []Message, outcomes []Outcome)
	// StopIntake returns once no call of Handle is under way and none will follow.
	StopIntake()
	// Close sends what is queued, until ctx ends, and disconnects.
	Close(ctx context.Context) error
}
