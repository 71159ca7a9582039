package fast

import (
	"fmt"

	"github.com/dop251/goja/ast"

	"mqttdb/js/syntax"
)

// maxNesting bounds the recursion of the compiler, and with maxCallDepth that of the closures.
const maxNesting = 200

// compiler turns a syntax tree into closures over a machine. It panics at what it does not cover.
type compiler struct {
	*machine
	scope           *scope
	nesting         int
	repeats         int // how many loops and functions are around this node, apart from main
	storesFunctions bool
	patternSizes    int // of all regular expressions together
	nodes           int // compiled so far: the difference is the cost in steps of a loop's or function's body
}

// scope is a block, with what it needs to know of the function around it.
type scope struct {
	parent  *scope
	names   map[string]*variable
	hasThis bool
	saved   *[]*val // the variables of the nearest named function, which recursion must save
}

// variable has one place in memory. That is enough since a function can outlive its scope, as a value,
// only where that scope is entered once in a call.
type variable struct {
	at       *val
	constant bool
	ready    bool   // past its declaration; any use before that is refused
	used     bool   // as a value
	function *named // if it is the name of one
}

func compile(script *syntax.Script, use Use) (m *machine, err error) {
	defer func() {
		if reason := recover(); reason != nil {
			m, err = nil, fmt.Errorf("%w: %v", ErrUnsupported, reason)
		}
	}()
	c := &compiler{machine: &machine{use: use}}
	// Only a reduce has a parameter, and only a map a this.
	c.scope = &scope{hasThis: len(script.Function.ParameterList.List) == 0, saved: new([]*val)}
	c.main = c.function(script.Function, true)
	return c.machine, nil
}

// refuse returns the doubt to panic with at a node.
func refuse(node any) doubt { return doubt(fmt.Sprintf("%T", node)) }

// descend counts a node. Call the result when it is compiled.
func (c *compiler) descend() (ascend func()) {
	c.nodes++
	if c.nesting++; c.nesting > maxNesting {
		handOver("deep nesting")
	}
	return func() { c.nesting-- }
}

// repeated notes that what follows may run more than once. Call the result at its end.
func (c *compiler) repeated() (end func()) {
	c.repeats++
	return func() { c.repeats-- }
}

// open starts a scope. Call the result to end it.
func (c *compiler) open() (end func()) {
	outer := c.scope
	c.scope = &scope{parent: outer, names: map[string]*variable{}, hasThis: outer.hasThis, saved: outer.saved}
	return func() { c.scope = outer }
}

// keep registers the place of a variable.
func (c *compiler) keep(at *val) *val {
	c.variables, *c.scope.saved = append(c.variables, at), append(*c.scope.saved, at)
	return at
}

// declare returns the variable of this scope with the given name, new unless it has one.
func (c *compiler) declare(id *ast.Identifier) *variable {
	name := id.Name.String()
	if name == "arguments" {
		handOver("arguments")
	}
	if c.scope.names[name] == nil {
		c.scope.names[name] = &variable{at: c.keep(new(val))}
	}
	return c.scope.names[name]
}

// resolve returns the variable that id means, or nil if it is a global.
func (c *compiler) resolve(id *ast.Identifier) *variable {
	for s := c.scope; s != nil; s = s.parent {
		if v := s.names[id.Name.String()]; v != nil {
			if !v.ready {
				handOver(doubt(id.Name.String() + " before its declaration"))
			}
			return v
		}
	}
	return nil
}

// global returns the name of a global or its member, such as "emit" or "Math.max", or "".
func (c *compiler) global(node ast.Expression) string {
	member := ""
	if dot, ok := node.(*ast.DotExpression); ok {
		node, member = dot.Left, "."+dot.Identifier.Name.String()
	}
	if id, ok := node.(*ast.Identifier); ok && c.resolve(id) == nil {
		return id.Name.String() + member
	}
	return ""
}

// local returns the variable that id means, which must hold a value.
func (c *compiler) local(id *ast.Identifier) *variable {
	v := c.resolve(id)
	if v == nil || v.function != nil {
		handOver(doubt(id.Name.String() + " is a global or a function"))
	}
	v.used = true
	return v
}
