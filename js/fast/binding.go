package fast

import (
	"github.com/dop251/goja/ast"

	"mqttdb/js/value"
)

// eachName calls visit for each name that a target declares.
func eachName(target ast.Expression, visit func(*ast.Identifier)) {
	switch t := target.(type) {
	case *ast.Identifier:
		visit(t)
	case *ast.AssignExpression:
		eachName(t.Left, visit)
	case *ast.PropertyShort:
		visit(&t.Name)
	case *ast.PropertyKeyed:
		eachName(t.Value, visit)
	case *ast.ArrayPattern:
		for _, element := range t.Elements {
			eachName(element, visit)
		}
		eachName(t.Rest, visit)
	case *ast.ObjectPattern:
		for _, property := range t.Properties {
			eachName(property, visit)
		}
		eachName(t.Rest, visit)
	}
}

// declareLexical declares the names of a let, a const or a parameter.
func (c *compiler) declareLexical(target ast.Expression, constant bool) {
	eachName(target, func(id *ast.Identifier) { c.declare(id).constant = constant })
}

// bind compiles the giving of a value to a name or pattern, in a declaration or an assignment.
func (c *compiler) bind(target ast.Expression, declares bool) func(val) {
	defer c.descend()()
	switch t := target.(type) {
	case *ast.Identifier:
		at := c.place(t, declares)
		return func(v val) { *at = v }
	case *ast.AssignExpression:
		return c.bindWithDefault(t.Left, t.Right, declares)
	case *ast.ArrayPattern:
		return c.bindArray(t, declares)
	case *ast.ObjectPattern:
		return c.bindObject(t, declares)
	}
	panic(refuse(target))
}

// place returns where to write the variable id.
func (c *compiler) place(id *ast.Identifier, declares bool) *val {
	if v := c.scope.names[id.Name.String()]; declares && v != nil {
		v.ready = true
	}
	v := c.local(id)
	if v.constant && !declares {
		handOver("a constant is assigned")
	}
	return v.at
}

func (c *compiler) bindWithDefault(target, fallback ast.Expression, declares bool) func(val) {
	if fallback == nil {
		return c.bind(target, declares)
	}
	otherwise := c.expression(fallback)
	bind := c.bind(target, declares)
	return func(v val) {
		if v == value.Undefined {
			v = otherwise.get()
		}
		bind(v)
	}
}

func (c *compiler) bindArray(pattern *ast.ArrayPattern, declares bool) func(val) {
	m := c.machine
	binds := make([]func(val), len(pattern.Elements))
	for i, element := range pattern.Elements {
		if binds[i] = func(val) {}; element != nil {
			binds[i] = c.bind(element, declares)
		}
	}
	var bindRest func(val)
	if pattern.Rest != nil {
		bindRest = c.bind(pattern.Rest, declares)
	}
	return func(v val) {
		items, at := m.elements(v), 0
		for _, bind := range binds {
			if at >= len(items) {
				items = nil // at its end for good, even if a default adds to the array
				bind(value.Undefined)
				continue
			}
			bind(items[at])
			items, at = m.elements(v), at+1
		}
		if bindRest != nil {
			bindRest(m.newArray(items[min(at, len(items)):]...).value())
		}
	}
}

func (c *compiler) bindObject(pattern *ast.ObjectPattern, declares bool) func(val) {
	m, source := c.machine, c.keep(new(val))
	var names []string
	var steps []func()
	for _, property := range pattern.Properties {
		var name string
		var bind func(val)
		switch p := property.(type) {
		case *ast.PropertyShort:
			name, bind = p.Name.Name.String(), c.bindWithDefault(&p.Name, p.Initializer, declares)
		case *ast.PropertyKeyed:
			name, bind = c.propertyName(p), c.bind(p.Value, declares)
		default:
			panic(refuse(p))
		}
		member := c.field(expr{at: source}, name)
		names, steps = append(names, name), append(steps, func() { bind(member.get()) })
	}
	if pattern.Rest != nil {
		bind := c.bind(pattern.Rest, declares)
		steps = append(steps, func() {
			rest := m.newObject(classObject)
			m.copyMembers(rest, *source)
			for _, name := range names {
				m.remove(rest.value(), name)
			}
			bind(rest.value())
		})
	}
	return func(v val) {
		if *source = v; nullish(v) {
			handOver("undefined is destructured")
		}
		for _, step := range steps {
			step()
		}
	}
}
