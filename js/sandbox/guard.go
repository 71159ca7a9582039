package sandbox

import (
	"github.com/dop251/goja"
	"github.com/dop251/goja/ast"
	"github.com/dop251/goja/token"

	"mqttdb/js/syntax"
)

// guard notices when a map call leaves anything behind for the next one. All that outlives a call
// hangs on the global object or on a built-in, and there are three ways to change those:
//
//	total = 1                          the guard is the global object
//	Math.total = 1                     becomes check(Math).total = 1
//	Object.assign(Math, {total: 1})    such functions check what they change
//
// A script that has any other way is reflective, and never runs here.
type guard struct {
	realm    *realm
	check    goja.Value
	builtIns map[*goja.Object]bool
	tainted  Impure
}

// checkName is a global that no script can spell.
const checkName = "check target"

func (s *Script) newGuardedRealm() (*realm, error) {
	script, err := syntax.Parse(syntax.Map, s.query.Map)
	if err != nil {
		return nil, err
	}
	script.Walk(checkTargets)
	program, err := script.Compile()
	if err != nil {
		return nil, err
	}
	r := s.newRealm(false)
	r.guard = newGuard(r)
	r.mapper = r.function(program)
	return r, nil
}

func newGuard(r *realm) *guard {
	g := &guard{realm: r, builtIns: map[*goja.Object]bool{}}
	g.check = r.vm.ToValue(func(call goja.FunctionCall) goja.Value { return g.target(call.Argument(0)) })
	g.collectBuiltIns()
	g.watch(r.global("Object"), func(call goja.FunctionCall) goja.Value { return call.Argument(0) }, "assign")
	g.watch(r.arrayPrototype, func(call goja.FunctionCall) goja.Value { return call.This },
		"copyWithin", "fill", "pop", "push", "reverse", "shift", "sort", "splice", "unshift")
	global := r.vm.NewDynamicObject(g)
	_ = global.SetPrototype(r.vm.GlobalObject())
	r.vm.SetGlobalObject(global)
	return g
}

// collectBuiltIns finds the built-in objects that a script which is not reflective can reach.
func (g *guard) collectBuiltIns() {
	global := g.realm.vm.GlobalObject()
	g.builtIns[global] = true
	for _, name := range global.GetOwnPropertyNames() {
		if o, ok := global.Get(name).(*goja.Object); ok {
			g.builtIns[o] = true
			if prototype, ok := o.Get("prototype").(*goja.Object); ok {
				g.builtIns[prototype] = true
			}
		}
	}
}

// builtIn takes every function for one, which spares a list of all methods.
func (g *guard) builtIn(o *goja.Object) bool { return g.builtIns[o] || o.ClassName() == "Function" }

// watch makes the named methods of owner check the object that they change.
func (g *guard) watch(owner *goja.Object, changed native, names ...string) {
	for _, name := range names {
		intercept(owner, name, func(call goja.FunctionCall) goja.FunctionCall { g.target(changed(call)); return call })
	}
}

func (g *guard) target(v goja.Value) goja.Value {
	if o, ok := v.(*goja.Object); ok && g.builtIn(o) {
		g.taint("the map changes a function or a built-in object")
	}
	return v
}

func (g *guard) taint(why string) bool {
	if g.tainted == "" {
		g.tainted = Impure(shorten(why))
		g.realm.vm.Interrupt(nil)
	}
	return true
}

// The guard is an empty global object in front of the real one.

func (g *guard) Get(name string) goja.Value {
	if name == checkName {
		return g.check
	}
	return nil
}

func (g *guard) Has(name string) bool { return name == checkName }

func (g *guard) Keys() []string { return nil }

func (g *guard) Set(name string, _ goja.Value) bool {
	return g.taint("the map sets the global " + name)
}

func (g *guard) Delete(name string) bool { return g.taint("the map deletes the global " + name) }

// checkTargets passes each object whose member node changes through the guard.
func checkTargets(node any) {
	switch n := node.(type) {
	case *ast.AssignExpression:
		checkTarget(n.Left)
	case *ast.UnaryExpression:
		if n.Operator == token.INCREMENT || n.Operator == token.DECREMENT || n.Operator == token.DELETE {
			checkTarget(n.Operand)
		}
	case *ast.ForIntoExpression:
		checkTarget(n.Expression)
	case *ast.ArrayPattern:
		for _, element := range n.Elements {
			checkTarget(element)
		}
		checkTarget(n.Rest)
	case *ast.ObjectPattern:
		for _, property := range n.Properties {
			if keyed, ok := property.(*ast.PropertyKeyed); ok {
				checkTarget(keyed.Value)
			}
		}
		checkTarget(n.Rest)
	}
}

func checkTarget(target ast.Expression) {
	var object *ast.Expression
	switch member := target.(type) {
	case *ast.DotExpression:
		object = &member.Left
	case *ast.BracketExpression:
		object = &member.Left
	default:
		return
	}
	at := (*object).Idx0()
	*object = &ast.CallExpression{
		Callee:          &ast.Identifier{Name: checkName, Idx: at},
		ArgumentList:    []ast.Expression{*object},
		LeftParenthesis: at, RightParenthesis: at,
	}
}
