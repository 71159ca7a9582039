package store

import "errors"

var (
	// ErrBehind says that a commit was not stored, as another came first or its epoch is over.
	ErrBehind = errors.New("another node has written meanwhile")
	// ErrUnreachable says that nothing was done, because the store does not answer.
	ErrUnreachable = errors.New("this node has no quorum")
	// ErrInDoubt says that a commit may be stored, or may yet be, until any other is.
	ErrInDoubt = errors.New("this node lost its quorum while the write was on its way")
)

// Commit is a value that extends the log of a Shared store.
type Commit struct {
	Key   string
	Value []byte
	// The commit takes effect only while the tail is From, and moves it to To, which is greater.
	// The first tail is empty.
	From, To string
	// Epoch, unless it is 0, must still be the leader's.
	Epoch int64
}

// Hold is how far back an archiver needs the log. One without a name is none.
type Hold struct {
	Name string
	Rev  uint64
}

// Shared is a Store that several nodes use at once. Any of them may Append to the log.
// One leads, for as long as its epoch lasts, and only that one may Put and Delete.
type Shared interface {
	Store
	// Append stores c and returns once a quorum has it. After any error but ErrInDoubt, c is not stored
	// and never will be. With ErrBehind this node has the next turn, until it succeeds or yields.
	// Append, Yield and Follow belong to one goroutine.
	Append(c Commit) error
	// Yield gives up this node's turn, if it has one.
	Yield()
	// Follow is Scan up to the tail, which it returns. That includes every Append that has succeeded anywhere.
	Follow(from, to string, visit func(key string, value []byte) bool) (tail string, err error)
	// Heard returns the newest tail that this node knows of, and a channel that signals a newer one.
	Heard() (tail string, moved <-chan struct{})
	// Reachable reports whether the store answers, and returns a channel that is closed when that may have changed.
	Reachable() (reachable bool, changed <-chan struct{})

	// Epoch is 0 unless this node leads, as far as it knows.
	Epoch() int64
	// During returns the store with a Put and a Delete that fail once that epoch is over.
	During(epoch int64) Store

	// SetHold replaces this node's hold, which outlasts the node.
	SetHold(Hold) error
	// Holds returns those of the other nodes.
	Holds() ([]Hold, error)
}
