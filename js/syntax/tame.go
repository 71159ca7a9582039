package syntax

import (
	"math/big"
	"strings"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"
)

// Tame reports whether goja will parse and compile body in little time and memory. It takes
// far more than that on some short texts, which nothing can interrupt:
//
//	l:l:l:1            each label is an error for each one before it
//	1&&1&&1            constants are worked out again at each level
//	9n**9n**12n        and however large they are
func Tame(body string) bool {
	const maxBytes, maxColons = 16 << 10, 500
	if len(body) > maxBytes || strings.Count(body, ":") > maxColons {
		return false
	}
	script, err := Parse(Map, body)
	if err != nil {
		return true
	}
	tame := true
	script.Walk(func(node any) {
		switch n := node.(type) {
		case *ast.NumberLiteral:
			_, isBig := n.Value.(*big.Int)
			tame = tame && !isBig
		case *ast.BinaryExpression:
			logical := n.Operator == token.LOGICAL_AND || n.Operator == token.LOGICAL_OR || n.Operator == token.COALESCE
			tame = tame && (!logical || !constant(n.Left))
		}
	})
	return tame
}

func constant(e ast.Expression) bool {
	switch n := e.(type) {
	case *ast.NumberLiteral, *ast.StringLiteral, *ast.BooleanLiteral, *ast.NullLiteral:
		return true
	case *ast.UnaryExpression:
		return constant(n.Operand)
	case *ast.BinaryExpression:
		return constant(n.Right) && constant(n.Left)
	}
	return false
}
