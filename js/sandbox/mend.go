package sandbox

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/dop251/goja"
	"golang.org/x/text/collate"
	"golang.org/x/text/language"
	"golang.org/x/text/unicode/norm"
)

// mend corrects the built-ins with which an everyday script would not get what Node.js gives.
func (r *realm) mend() {
	// goja takes -0 for "less", and so `-(a - b)` would reverse ties.
	tie := r.vm.ToValue(0)
	for _, name := range []string{"sort", "toSorted"} {
		r.wrapCallback(r.arrayPrototype, name, 0, func(compare native, pair goja.FunctionCall) goja.Value {
			if order := compare(pair); order.ToFloat() != 0 {
				return order
			}
			return tie
		})
	}
	// It passes a missing item as nil, on which a built-in callback panics.
	r.wrapCallback(r.global("Array"), "from", 1, func(convert native, call goja.FunctionCall) goja.Value {
		call.Arguments[0] = orUndefined(call.Arguments[0])
		return convert(call)
	})
	_ = r.global("String").Get("prototype").ToObject(r.vm).Set("localeCompare", r.localeCompare)
}

// intercept shows each call of a built-in method to before, which may change it.
func intercept(owner *goja.Object, name string, before func(goja.FunctionCall) goja.FunctionCall) {
	method := owner.Get(name).Export().(native)
	_ = owner.Set(name, func(call goja.FunctionCall) goja.Value { return method(before(call)) })
}

// wrapCallback makes a built-in method reach the function in one of its arguments through wrapper.
func (r *realm) wrapCallback(owner *goja.Object, name string, argument int, wrapper func(native, goja.FunctionCall) goja.Value) {
	intercept(owner, name, func(call goja.FunctionCall) goja.FunctionCall {
		if o, ok := call.Argument(argument).(*goja.Object); ok && o.ExportType() == reflect.TypeFor[native]() {
			callback := o.Export().(native)
			call.Arguments = slices.Clone(call.Arguments)
			call.Arguments[argument] = r.vm.ToValue(func(inner goja.FunctionCall) goja.Value { return wrapper(callback, inner) })
		}
		return call
	})
}

// collation is the locale and sensitivity that localeCompare is given.
type collation struct{ locale, sensitivity string }

var sensitivities = map[string][]collate.Option{"base": {collate.IgnoreCase, collate.IgnoreDiacritics}, "accent": {collate.IgnoreCase}}

// localeCompare heeds the arguments after the first, which goja ignores.
func (r *realm) localeCompare(call goja.FunctionCall) goja.Value {
	a, b := norm.NFD.String(call.This.String()), norm.NFD.String(call.Argument(0).String())
	c := collation{locale: call.Argument(1).String()}
	c.locale, _, _ = strings.Cut(c.locale, ",") // the first of a list
	if options, ok := call.Argument(2).(*goja.Object); ok {
		c.sensitivity = orUndefined(options.Get("sensitivity")).String()
		if orUndefined(options.Get("numeric")).ToBoolean() {
			a, b = padNumbers(a), padNumbers(b)
		}
	}
	if r.collator == nil || r.collation != c {
		// What is no locale, such as "undefined", gives the default.
		r.collation, r.collator = c, collate.New(language.Make(c.locale), sensitivities[c.sensitivity]...)
	}
	return r.vm.ToValue(r.collator.CompareString(a, b))
}

var digits = regexp.MustCompile(`\d+`)

// padNumbers makes numbers sort by their value. collate.Numeric would put 10.0.1.1 before 10.0.0.2.
func padNumbers(s string) string {
	return digits.ReplaceAllStringFunc(s, func(number string) string { return fmt.Sprintf("%020s", number) })
}
