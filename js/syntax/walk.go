package syntax

import (
	"reflect"

	"github.com/dop251/goja/ast"
)

// Walk calls visit for each node of the script, parents first. The name after a dot is no node.
func (s *Script) Walk(visit func(node any)) { walk(reflect.ValueOf(s.Function), visit) }

// goja has no visitor of its own, and reflection misses no kind of node that it may gain.
func walk(v reflect.Value, visit func(any)) {
	switch v.Kind() {
	case reflect.Interface:
		walk(v.Elem(), visit)
	case reflect.Pointer:
		if v.IsNil() || !v.CanInterface() {
			return
		}
		// A declaration list repeats the bindings of the var statements.
		if _, repeated := reflect.TypeAssert[*ast.VariableDeclaration](v); !repeated {
			visit(v.Interface())
			walk(v.Elem(), visit)
		}
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), visit)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			walk(field, visit)
		}
	}
}
