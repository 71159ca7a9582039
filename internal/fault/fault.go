// Package fault holds the error codes that clients see, on every interface.
package fault

import (
	"errors"
	"fmt"
)

// Code is the stable name of a kind of failure.
type Code string

// The codes of the protocol. Only Unavailable is worth a retry of the same request,
// and InDoubt, which a cluster gives for a write that may be stored, if the request has a key.
const (
	InvalidJSON  Code = "invalid_json"
	NotAnObject  Code = "not_an_object"
	InvalidProp  Code = "invalid_prop"
	InvalidQuery Code = "invalid_query"
	BadRequest   Code = "bad_request"
	Forbidden    Code = "forbidden"
	NotFound     Code = "not_found"
	Conflict     Code = "conflict"
	Gone         Code = "gone"
	TooLarge     Code = "too_large"
	Schema       Code = "schema"
	Script       Code = "script"
	Unavailable  Code = "unavailable"
	InDoubt      Code = "in_doubt"
)

// Error is a failure with its code.
type Error struct {
	Code    Code
	Message string
	cause   error
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.cause }

// New returns an *Error. It formats as fmt.Errorf does, so %w keeps a cause.
func New(code Code, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: err.Error(), cause: errors.Unwrap(err)}
}

// CodeOf returns the code of err: none for nil, and Unavailable for an error that has no code.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	return Unavailable
}
