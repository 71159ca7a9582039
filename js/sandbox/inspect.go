package sandbox

import (
	"cmp"
	"slices"

	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"

	"mqttdb/js/syntax"
)

// facts are what the text of a script gives away.
type facts struct {
	keyed bool // it calls emit with a key and a value
	// reflective names a feature that gets round the guard, makes objects that rows cannot
	// describe, or tells a lazy document from a frozen object.
	reflective string
}

var (
	reflectiveGlobals = []string{"eval", "Function", "Promise", "Proxy", "Reflect", "Symbol"}
	reflectiveMembers = []string{"constructor", "__proto__", "__defineGetter__", "__defineSetter__"}
	// Any other use of Object is reflective.
	plainObjectMembers = []string{
		"assign", "entries", "fromEntries", "getOwnPropertyNames", "groupBy", "hasOwn", "is", "keys", "prototype", "values",
	}
)

func inspect(script *syntax.Script) (f facts) {
	plain := map[ast.Expression]bool{} // the harmless uses of Object
	script.Walk(func(node any) {
		if call, ok := node.(*ast.CallExpression); ok && isName(call.Callee, "emit") && len(call.ArgumentList) > 0 {
			_, spread := call.ArgumentList[0].(*ast.SpreadElement)
			f.keyed = f.keyed || spread || len(call.ArgumentList) > 1
		}
		if use := plainUse(node); use != nil {
			plain[use] = true
		}
		if name, ok := node.(*ast.Identifier); ok && name.Name == "Object" && !plain[name] {
			f.reflective = cmp.Or(f.reflective, "reflection on Object")
		}
		f.reflective = cmp.Or(f.reflective, reflectiveFeature(node))
	})
	return f
}

func isName(e ast.Expression, name string) bool {
	identifier, ok := e.(*ast.Identifier)
	return ok && identifier.Name.String() == name
}

// plainUse returns the part of node that may be Object without harm.
func plainUse(node any) ast.Expression {
	switch n := node.(type) {
	case *ast.DotExpression:
		if slices.Contains(plainObjectMembers, n.Identifier.Name.String()) {
			return n.Left
		}
	case *ast.BinaryExpression:
		if n.Operator == token.INSTANCEOF {
			return n.Right
		}
	case *ast.CallExpression:
		if callee, ok := n.Callee.(*ast.DotExpression); ok && callee.Identifier.Name == "create" && len(n.ArgumentList) == 1 {
			if _, null := n.ArgumentList[0].(*ast.NullLiteral); null {
				return callee.Left
			}
		}
	}
	return nil
}

func reflectiveFeature(node any) string {
	named := func(name string, among []string) string { return when(slices.Contains(among, name), name) }
	switch n := node.(type) {
	case *ast.Identifier:
		return named(n.Name.String(), reflectiveGlobals)
	case *ast.DotExpression:
		return named(n.Identifier.Name.String(), reflectiveMembers)
	case *ast.BracketExpression:
		if key, ok := n.Member.(*ast.StringLiteral); ok {
			return named(key.Value.String(), reflectiveMembers)
		}
	case *ast.PropertyKeyed:
		return when(n.Kind == ast.PropertyKindGet || n.Kind == ast.PropertyKindSet, "a getter or setter")
	case *ast.FunctionLiteral:
		return when(n.Async, "async")
	case *ast.ArrowFunctionLiteral:
		return when(n.Async, "async")
	case *ast.ClassLiteral:
		return when(n.SuperClass != nil, "extends")
	case *ast.UnaryExpression:
		_, optional := n.Operand.(*ast.OptionalChain)
		return when(optional && n.Operator == token.DELETE, "delete with ?.")
	case *ast.SuperExpression:
		return "super"
	case *ast.WithStatement:
		return "with"
	}
	return ""
}

func when(condition bool, feature string) string {
	if condition {
		return feature
	}
	return ""
}
