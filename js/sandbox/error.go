package sandbox

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dop251/goja"

	"mqttdb/js/syntax"
)

// Kind is the sort of an Error.
type Kind int

// The kinds of Error. The first two happen again whenever the same script meets the same documents.
const (
	Thrown   Kind = iota
	Creation      // the script does not compile
	TimeOut
	TooLarge // its memory or its rows
	Crash    // its worker ended for another reason
)

// Error is the failure of a script, with as much as is known of its place.
type Error struct {
	Kind         Kind
	Message      string
	Script       string // syntax.Map or syntax.Reduce
	Line, Column int    // in the author's text, from 1
	Document     string // the id of the document that was being mapped
}

// Error returns the text that the view's payload has.
func (e *Error) Error() string {
	if e.Kind == Creation {
		return "script creation: " + e.Message
	}
	return "script execution: " + e.Message
}

// Runaway reports whether the script was stopped from outside.
func (e *Error) Runaway() bool { return e.Kind >= TimeOut }

// Place says in words where the script failed, or is empty.
func (e *Error) Place() string {
	place := e.Script
	if e.Line > 0 {
		place += fmt.Sprintf(", line %d, column %d", e.Line, e.Column)
	}
	if e.Document != "" {
		place += fmt.Sprintf(", document %q", e.Document)
	}
	return place
}

// maxText is the length to which messages and log lines are cut.
const maxText = 2000

func shorten(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "…"
}

// failure turns one of goja's errors into an *Error.
func (r *realm) failure(err error, script, document string) *Error {
	e := &Error{Script: script, Document: document}
	var stack []goja.StackFrame
	if stopped, ok := errors.AsType[*goja.InterruptedError](err); ok {
		e.Kind, stack = TimeOut, stopped.Stack()
	} else if overflow, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		e.Message, stack = "Maximum call stack size exceeded", overflow.Stack()
	} else if thrown, ok := errors.AsType[*goja.Exception](err); ok {
		e.Message, stack = shorten(r.message(thrown.Value())), thrown.Stack()
	}
	bodies := map[string]string{syntax.Map: r.script.query.Map, syntax.Reduce: r.script.query.Reduce}
	for _, frame := range stack {
		if body, ours := bodies[frame.SrcName()]; ours {
			e.Script = frame.SrcName()
			e.Line, e.Column = syntax.Locate(body, frame.Position())
			break
		}
	}
	return e
}

// rescue makes a panic of goja the error of the call. Like an exception, it would happen again.
func (r *realm) rescue(err *error, script, document string) {
	if cause := recover(); cause != nil {
		r.script.guarded = nil
		*err = &Error{Message: shorten(fmt.Sprint("the JavaScript engine has failed on this script: ", cause)), Script: script, Document: document}
	}
}

// message returns the message of an error, and any other value as text.
func (r *realm) message(thrown goja.Value) (text string) {
	err := r.protect(func() {
		if o, ok := thrown.(*goja.Object); ok && o.ClassName() == "Error" {
			thrown = orUndefined(o.Get("message"))
		}
		text = thrown.String()
	})
	switch {
	case err != nil:
		return "a value that has no text was thrown"
	case strings.HasSuffix(text, "dynamic object returned false"), strings.HasSuffix(text, "of a dynamic object"):
		return "Cannot change a document: it is frozen"
	}
	return text
}
