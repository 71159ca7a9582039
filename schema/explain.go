package schema

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// explain turns the library's tree of causes into one line about the first few.
func explain(err error, describe func(*jsonschema.ValidationError) string) error {
	const most = 3
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	var causes []string
	var visit func(*jsonschema.ValidationError)
	visit = func(e *jsonschema.ValidationError) {
		if len(e.Causes) == 0 && len(causes) < most {
			cause := describe(e)
			if len(e.InstanceLocation) > 0 {
				cause = strings.Join(e.InstanceLocation, ".") + ": " + cause
			}
			causes = append(causes, fmt.Sprintf("%.300s", cause))
		}
		for _, cause := range e.Causes {
			visit(cause)
		}
	}
	visit(invalid)
	return errors.New(strings.Join(causes, "; "))
}

func withValue(e *jsonschema.ValidationError) string { return e.BasicOutput().Error.String() }

// withoutValue names only the rule, since whoever may write a document need not be allowed to read it.
func withoutValue(e *jsonschema.ValidationError) string {
	switch k := e.ErrorKind.(type) {
	case *kind.Pattern:
		return fmt.Sprintf("does not match the pattern %q", k.Want)
	case *kind.Format:
		return "is no valid " + k.Want
	}
	return regexp.MustCompile(`^(\w+): got .*, want `).ReplaceAllString(withValue(e), "$1 is ")
}
