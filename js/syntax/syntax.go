// Package syntax parses the function bodies that a query's map and reduce are.
package syntax

import (
	"errors"
	"strings"
	"unicode/utf16"

	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/file"
	"github.com/dop251/goja/parser"
)

// The names of the two scripts of a query.
const (
	Map    = "map"
	Reduce = "reduce"
)

// Script is a body inside its function.
type Script struct {
	Function *ast.FunctionLiteral
	program  *ast.Program
	body     string
}

// Error is a fault in the text of a script.
type Error struct {
	Message      string
	Line, Column int
}

func (e *Error) Error() string { return e.Message }

// Parse parses body as the Map or the Reduce. Its error is an *Error.
// Inside the server's own process, call it only for a body that is Tame.
func Parse(name, body string) (*Script, error) {
	head, tail := "(function() {\n", "\n})"
	if name == Reduce {
		head = "(function(result) {\n"
	}
	s := &Script{body: body}
	var err error
	// A sourceMappingURL comment would make the parser read a file.
	if s.program, err = goja.Parse(name, head+body+tail, parser.WithDisableSourceMaps); err != nil {
		return nil, s.explain(err)
	}
	if statement, ok := s.program.Body[0].(*ast.ExpressionStatement); ok && len(s.program.Body) == 1 {
		s.Function, _ = statement.Expression.(*ast.FunctionLiteral)
	}
	if s.Function == nil {
		return nil, &Error{Message: "Unexpected token }: the script closes a brace that it did not open"}
	}
	return s, nil
}

// Compile returns a program whose value is the function. Its error is an *Error.
func (s *Script) Compile() (*goja.Program, error) {
	program, err := goja.CompileAST(s.program, false)
	if err != nil {
		return nil, s.explain(err)
	}
	return program, nil
}

func (s *Script) explain(err error) error {
	cause, ok := errors.AsType[*goja.CompilerSyntaxError](err)
	if !ok || cause.File == nil {
		return &Error{Message: err.Error()}
	}
	e, at := &Error{Message: cause.Message}, cause.File.Position(cause.Offset)
	if e.Line, e.Column = Locate(s.body, at); at.Line-1 > e.Line {
		e.Message = "Unexpected end of input" // rather than the brace that the author did not write
	}
	return e
}

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u2028", "\n", "\u2029", "\n")

// Locate turns one of goja's positions into a line and column of body. Both count from 1,
// and columns are UTF-16 units, as in an editor.
func Locate(body string, at file.Position) (line, column int) {
	lines := strings.Split(lineBreaks.Replace(body), "\n")
	line = min(max(at.Line-1, 1), len(lines))
	before := lines[line-1]
	if at.Line-1 <= line {
		before = before[:min(max(at.Column-1, 0), len(before))]
	}
	return line, 1 + len(utf16.Encode([]rune(before)))
}
