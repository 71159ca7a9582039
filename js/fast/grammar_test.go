package fast_test

import (
	"regexp"
	"strings"

	"pgregory.net/rapid"
)

// grammar describes scripts and documents. <x> stands for one of the forms of x, which are separated
// by " ¦ " or a line break. Past a certain depth, x is replaced by its leaf, X.
var grammar = map[string]string{
	"N": `(<number>) ¦ (<number>) ¦ (<I>) ¦ this.n ¦ this.m ¦ this.o.n ¦ n ¦ n ¦ NaN ¦ Infinity ¦ (-Infinity)`,
	"I": `0 ¦ 1 ¦ 2 ¦ 3 ¦ -1 ¦ -2 ¦ 5 ¦ 10 ¦ 1.5 ¦ undefined`,
	"S": `<string> ¦ <string> ¦ <key> ¦ this.s ¦ this.t ¦ this._id ¦ s ¦ s`,
	"A": `this.l ¦ this.k ¦ l ¦ l ¦ [] ¦ [3, 1, 2] ¦ [<X>, <X>, <X>]`,
	"O": `this.o ¦ this.p ¦ o ¦ o ¦ this ¦ ({}) ¦ ({<key>: <X>, <key>: <X>})`,
	"B": `true ¦ false`,
	"X": `<N> ¦ <S> ¦ <A> ¦ <O> ¦ <B> ¦ null ¦ undefined ¦ x ¦ x ¦ y ¦ this.x ¦ this.missing`,

	"x": `<n> ¦ <n> ¦ <s> ¦ <s> ¦ <a> ¦ <a> ¦ <o> ¦ <b> ¦ <X> ¦ <o>[<s>] ¦ <o>.<name> ¦ <x>?.<name> ¦ <x>?.[<x>]?.<name>
		<a>[<n>] ¦ <a>[<I>] ¦ <s>[<I>] ¦ (<x> <logic> <x>) ¦ (<x> ? <x> : <x>) ¦ (<x> + <x>) ¦ (x = <x>) ¦ (<x>, <x>) ¦ (void <x>)
		(<place> <assign> <x>) ¦ <a>.at(<I>) ¦ <s>.at(<I>) ¦ <a>.pop() ¦ <a>.shift() ¦ <a>.find(<f>) ¦ <x>?.includes(<x>)
		<a>.reduce((x, y) => <x>, <x>) ¦ <a>.reduce((x, y, n, l) => <x>) ¦ api.getProp(<x>, <path>) ¦ api.getDocument(<id>)
		api.getDocument(<id>)?.<name> ¦ api.mqttWildcard(<s>, <filter>) ¦ JSON.parse(JSON.stringify(<x>)) ¦ JSON.parse(<s>)
		helper(<x>) ¦ helper(<x>, <x>) ¦ depth(<x>) ¦ (x => <x>)(<x>) ¦ <map>.get(<x>) ¦ <s>.match(<regexp>) ¦ <regexp>.exec(<s>)
		<s>.match(<regexp>)?.[1] ¦ <s>.match(<regexp>)?.<name> ¦ <date> ¦ <date>.toJSON() ¦ (<x>?.<name>).<name>
		<regexp>.exec(<s>)?.groups ¦ (function again(n, y) { return n > 0 ? [again(n - 1, <x>), n, y] : <x> })(2)`,
	"n": `<N> ¦ <N> ¦ (<n> <arithmetic> <n>) ¦ (<n> <arithmetic> <n>) ¦ (<x> <arithmetic> <x>) ¦ (- <x>) ¦ (+ <x>) ¦ (~<x>) ¦ (n++) ¦ (--n) ¦ (<place>++)
		Math.<math>(<n>) ¦ Math.<math>(<n>) ¦ Math.max(<n>, <x>) ¦ Math.min(...<a>) ¦ Math.pow(<n>, <I>) ¦ Math.atan2(<n>, <n>)
		Number(<x>) ¦ Number(<s>) ¦ parseInt(<x>) ¦ parseInt(<s>, 16) ¦ parseInt(<s>, 10) ¦ parseFloat(<s>) ¦ parseFloat(<x>) ¦ <a>.length ¦ <s>.length
		<a>.indexOf(<x>) ¦ <a>.indexOf(<x>, <I>) ¦ <a>.findIndex(<f>) ¦ <a>.push(<x>) ¦ <a>.unshift(<x>, <x>) ¦ <s>.indexOf(<s>)
		<s>.lastIndexOf(<s>) ¦ <s>.charCodeAt(<I>) ¦ <s>.localeCompare(<s>) ¦ <s>.localeCompare(<s>, 'de-DE') ¦ <s>.localeCompare(<s>, 'sv') ¦ <set>.size ¦ <map>.size ¦ (<date> - <date>)
		<date>.<getter>() ¦ Date.parse(<time>) ¦ Number.MAX_SAFE_INTEGER ¦ Number.EPSILON ¦ Math.PI`,
	"s": `<S> ¦ <S> ¦ (<s> + <x>) ¦ (s += <x>) ¦ ` + "`a${<x>}\\n${<x>}`" + ` ¦ (typeof <x>) ¦ String(<x>) ¦ <x>.toString() ¦ <n>.toString(16)
		<n>.toFixed(<I>) ¦ <n>.toFixed(2) ¦ <a>.join() ¦ <a>.join(<x>) ¦ <s>.toUpperCase() ¦ <s>.toLowerCase() ¦ <s>.trim() ¦ <s>.trimStart() ¦ <s>.trimEnd()
		<s>.slice(<I>) ¦ <s>.slice(<I>, <n>) ¦ <s>.substring(<I>, <I>) ¦ <s>.substr(<I>, <I>) ¦ <s>.charAt(<I>) ¦ <s>.repeat(<I>)
		<s>.padStart(<I>, <s>) ¦ <s>.padEnd(<I>) ¦ <s>.replace(<s>, <s>) ¦ <s>.replaceAll(<s>, <replacement>) ¦ <s>.replace(<regexp>, <replacement>)
		<s>.replace(<regexp>, <replacement>) ¦ <s>.replaceAll(<regexp>, <s>) ¦ JSON.stringify(<x>) ¦ <date>.toISOString()
		<s>.replace(<regexp>, (s, x, y, n) => [s, x, y, n]) ¦ <s>.replaceAll(<s>, (s, n) => <x>)`,
	"a": `<A> ¦ <A> ¦ <A> ¦ [<x>, ...<a>] ¦ [...<s>] ¦ [...<set>] ¦ [...<map>] ¦ [...<map>.<part>()] ¦ Array.from(<set>.<part>()) ¦ Array(<I>).fill(<x>)
		<a>.map(<f>) ¦ <a>.filter(<f>) ¦ <a>.flatMap(<f>) ¦ <a>.flat() ¦ <a>.flat(<I>) ¦ <a>.slice(<I>, <I>) ¦ <a>.concat(<x>, <a>) ¦ <a>.reverse()
		<a>.splice() ¦ <a>.splice(<I>) ¦ <a>.splice(<I>, <I>, <x>) ¦ <a>.sort() ¦ <a>.sort((x, y) => <order>) ¦ Object.<part>(<o>) ¦ Object.<part>(<x>)
		<s>.split(<s>) ¦ <s>.split('') ¦ <s>.split(<regexp>) ¦ <s>.split('a', <I>) ¦ Array.from(<x>, <f>) ¦ Array.from({length: <I>, 1: <x>}, <f>)
		<many>.sort((x, y) => <order>) ¦ <many>.map((n, i) => ({n, i})).sort((x, y) => <keyorder>)`,
	"many":     `Array(9).fill([<N>, <N>, <N>, <X>]).flat()`,
	"keyorder": `x.n - y.n ¦ y.n - x.n ¦ x.n - y.i ¦ x.n - x.n ¦ x.n[0] - y.n[0] ¦ { return y.n.length - x.n.length }`,
	"o": `<O> ¦ <O> ¦ ({a: <x>, <key>: <x>, n}) ¦ ({...<x>, [<x>]: <x>}) ¦ ({2: <x>, 1.5: 0, ...<o>}) ¦ Object.assign(<o>, <x>)
		Object.fromEntries(Object.entries(<o>)) ¦ Object.fromEntries(<map>) ¦ Object.create(null) ¦ Object.assign(Object.create(null), <o>)`,
	"b": `(<x> <comparison> <x>) ¦ (<x> <comparison> <x>) ¦ (<n> <comparison> <n>) ¦ (<s> <comparison> <s>) ¦ (!<x>) ¦ (<s> in <o>) ¦ (<x> in <a>)
		<x>.hasOwnProperty(<s>) ¦ (delete <place>) ¦ Array.isArray(<x>) ¦ isNaN(<x>) ¦ isFinite(<x>) ¦ Number.isNaN(<x>) ¦ Number.isInteger(<x>)
		Number.isFinite(<x>) ¦ Boolean(<x>) ¦ <a>.includes(<x>) ¦ <a>.some(<f>) ¦ <a>.every(<f>) ¦ <s>.includes(<s>) ¦ <s>.startsWith(<s>) ¦ <s>.endsWith(<x>)
		<regexp>.test(<s>) ¦ <regexp>.test(<x>) ¦ <set>.has(<x>) ¦ (<date> <comparison> <x>)`,
	"f": `x => <x> ¦ x => <x> ¦ (x, n) => <x> ¦ (x, n, l) => { <do> } ¦ function (x) { var y; emit(y); y = x; return <x> } ¦ ({n}) => n
		([x, y = 1]) => [y, x] ¦ (x = 7) => x ¦ Boolean ¦ Number ¦ String ¦ parseInt ¦ helper ¦ depth`,
	"order": `x - y ¦ y - x ¦ -(x - y) ¦ x > y ? 1 : -1 ¦ x > y ¦ x?.n - y?.n ¦ String(x).localeCompare(y)`,
	"set":   `new Set(<a>) ¦ new Set().add(<x>).add(<x>) ¦ new Set(<s>)`,
	"map":   `new Map(Object.entries(<o>)) ¦ new Map().set(<x>, <x>).set(<X>, <x>)`,
	"date":  `new Date(<n>) ¦ new Date(<time>) ¦ new Date(<x>) ¦ new Date(1700000000123)`,
	"place": `x ¦ o.a ¦ o[<s>] ¦ o[<x>] ¦ l[<I>] ¦ this.o.n ¦ this.l[0] ¦ this.n ¦ <x>.<name>`,

	"do": `emit(<x>); ¦ emit(<x>); ¦ emit(<x>, <x>); ¦ <x>; ¦ <place> <assign> <x>; ¦ <do> <do> ¦ if (<x>) { <do> } else { <do> } ¦ if (<b>) return <x>;
		for (const x of <a>.slice()) { <turn> } ¦ for (x of <s>) { <turn> } ¦ for (var y in <x>) { emit(y); <turn> } ¦ for (const [s, x] of <map>) { <turn> }
		for (let i = 0; i < 3; i++) { <turn> emit(i) } ¦ { let i = 2; while (i--) { <turn> } } ¦ do { <turn> } while (false);
		{ let i = 0; for (x of l) { if (i++ > 5) break; <turn> } } ¦ <a>.forEach(<f>); ¦ <map>.forEach((x, y) => emit([x, y]));
		switch (<x>) { case <X>: <do> case 1: emit(1); break; default: emit(2); case 'a': <do> } ¦ { let x = <x>; <do> } ¦ { let y; emit(y); y = 1 }
		{ const {n = 4, o: {a} = {}, ...y} = <o>; emit([n, a, y]) } ¦ { const [x = 1, , ...y] = <a>; emit([x, y]) } ¦ [x, y] = [y, x]; ¦ ({x, n: y} = <x>);
		{ const x = 1; <do> } ¦ { const g = n => <x>; emit(g(1)); <do> emit(g(<x>)) } ¦ { emit(x); let x } ¦ try { <do> } catch (e) { emit('caught') }
		if (<b>) throw new Error('no'); ¦ var x; ¦ var y = <x>;
		{ let z = <x>; o.f = (x, y) => [z, <x>]; z = 1; emit(o.f(<x>)); <do> emit([typeof o.f, o['f']?.(1), o.g?.(2)]); delete o.f }
		{ const all = []; for (const z of [1, 2]) all.push(() => z); emit(all.map(f => f())) } ¦ x = function () { return <x> };`,
	"DO":   `emit(<X>);`,
	"turn": `<do> ¦ <do> ¦ if (<x>) continue; <do> ¦ <do> if (<x>) break;`,
	"prelude": `var n = <number>, s = <string>, l = [<json>, <json>], o = {a: 1, n: <json>}, x, y = <json>; ` +
		`function helper(x, y = 2) { var z; emit(z); z = x; return [z, y] } ` +
		`function depth(v) { let d = 0; if (typeof v === 'object') for (const k in v) d = Math.max(d, 1 + depth(v[k])); return d }`,
	"script": `<prelude> emit(<x>) ¦ <prelude> emit(<x>) ¦ <prelude> <do> emit([n, s, x]) ¦ <prelude> <do> emit(l); emit(o); emit(this) ¦ 'use strict'; <prelude> <do>`,
	"reduce": `<prelude> const doc = result[0]; <do> return [<x>, result] ¦ <prelude> const doc = result[0]; l = result; return <x>
		<prelude> const doc = result[0]; for (x of result.slice()) { <turn> } return result
		<prelude> const doc = result[0]; api.forEachDocument((s, x) => { <do> }); return result`,

	"arithmetic": `+ ¦ - ¦ * ¦ / ¦ % ¦ ** ¦ & ¦ | ¦ ^ ¦ << ¦ >> ¦ >>>`,
	"comparison": `< ¦ <= ¦ > ¦ >= ¦ == ¦ == ¦ != ¦ === ¦ !==`,
	"logic":      `&& ¦ || ¦ ??`,
	"assign":     `= ¦ = ¦ += ¦ -= ¦ *= ¦ ||= ¦ &&= ¦ ??=`,
	"math":       `abs ¦ ceil ¦ floor ¦ trunc ¦ round ¦ round ¦ sign ¦ sqrt ¦ exp ¦ log ¦ log2 ¦ log10 ¦ sin ¦ cos`,
	"part":       `keys ¦ values ¦ entries`,
	"getter":     `getTime ¦ valueOf ¦ getFullYear ¦ getMonth ¦ getDate ¦ getDay ¦ getHours ¦ getUTCHours ¦ getUTCMinutes ¦ getSeconds`,
	"name":       `a ¦ a ¦ n ¦ n ¦ o ¦ l ¦ s ¦ length ¦ size ¦ index ¦ missing ¦ constructor ¦ toString ¦ __proto__ ¦ map ¦ _id`,
	"path":       `'o.n' ¦ 'l.0' ¦ 'l.length' ¦ 's.length' ¦ 'a' ¦ 'toString' ¦ '0' ¦ ''`,
	"id":         `'a/b' ¦ 7 ¦ 'none' ¦ this._id ¦ <X>`,
	"filter":     `'#' ¦ '+/+' ¦ 'a/#' ¦ '+'`,
	"time": `'2024-02-29' ¦ '2023-02-29' ¦ '2024-03-01T10:20:30Z' ¦ '2024-03-01T10:20:30.45678+02:00' ¦ '1969-12-31T23:59:59.9995Z' ¦ '2024-03-01T1:20:30Z'
		'2024-03-01T10:20:30' ¦ '0000-01-01' ¦ '2024-03-01T10:20:30-24:00' ¦ '2024-03-01T10:20:30,5Z' ¦ 'March 1, 2024'`,

	"regexp":      `/<piece><piece>/<flags> ¦ /<piece><piece><piece>/<flags> ¦ /^<piece>/<flags> ¦ /<piece>$/<flags> ¦ /<piece>|<piece>/<flags>`,
	"piece":       `<atom> ¦ <atom> ¦ <atom><repeat> ¦ <atom><repeat> ¦ (<piece>) ¦ (?<g1><piece>) ¦ (<piece><piece>)<repeat> ¦ (?:<piece>|<piece>)<repeat> ¦ \b<atom> ¦ \B<atom>`,
	"PIECE":       `<atom>`,
	"atom":        `a ¦ a ¦ b ¦ k ¦ s ¦ é ¦ ß ¦ 1 ¦ . ¦ . ¦ \d ¦ \w ¦ \W ¦ \s ¦ \S ¦ \. ¦ \/ ¦ [a-z] ¦ [^a] ¦ [\s,] ¦ [\w-] ¦ [\d-a] ¦ [^\W] ¦ [] ¦ [^] ¦ [[:alpha:]] ¦ (?=a) ¦ a{,2} ¦ [€-中] ¦ 😀`,
	"repeat":      `* ¦ + ¦ + ¦ ? ¦ *? ¦ +? ¦ {2} ¦ {0,2} ¦ {1,} ¦ {01}`,
	"flags":       `<none> ¦ <none> ¦ g ¦ g ¦ i ¦ gi ¦ m`,
	"none":        ``,
	"replacement": `'' ¦ '-' ¦ '-' ¦ '[$1]' ¦ '$2$1' ¦ '$&' ¦ '$$' ¦ '$10'`,

	"number": `0 ¦ -0 ¦ 1 ¦ -1 ¦ 2 ¦ 7 ¦ 100 ¦ 0.5 ¦ -0.5 ¦ 2.5 ¦ -1.5 ¦ 0.1 ¦ 1.005 ¦ 0.125 ¦ 21.35 ¦ -0.0001 ¦ 1e-7 ¦ 1e21 ¦ 1.5E3 ¦ 2147483648 ¦ 4294967295
		9007199254740992 ¦ 9007199254740993 ¦ 123456789012345678901 ¦ 0.49999999999999994 ¦ 1e308 ¦ 5e-324 ¦ 1e999 ¦ 1700000000000`,
	"string": `"" ¦ "a" ¦ "a" ¦ "ab" ¦ "a/b" ¦ "Banana bar" ¦ "aab,ba, k" ¦ " 12 " ¦ "-0" ¦ "1e3" ¦ "0x1f" ¦ "12.5 W" ¦ ".5" ¦ "-" ¦ "Infinity" ¦ "null" ¦ "[1,{\"a\":2}]"
		"é" ¦ "Straße É" ¦ "ΣΑΣ" ¦ "Лампа" ¦ "İſK" ¦ "😀" ¦ "a😀b" ¦ "\uffff" ¦ "\ufffd" ¦ "\ud83d" ¦ "\u00a01\ufeff" ¦ "a\r\nb\u2028\u0001" ¦ "q\"}\\" ¦ "Room 10" ¦ "room_2" ¦ "A"`,
	"key": `"a" ¦ "a" ¦ "b" ¦ "n" ¦ "o" ¦ "0" ¦ "2" ¦ "10" ¦ "01" ¦ "-1" ¦ "4294967294" ¦ "4294967295" ¦ "" ¦ "é" ¦ "a\"b" ¦ "length" ¦ "_id"
		"__proto__" ¦ "constructor" ¦ "toString" ¦ "valueOf" ¦ "toJSON" ¦ "hasOwnProperty"`,
	"json":   `<number> ¦ <number> ¦ <string> ¦ <string> ¦ null ¦ true ¦ false ¦ <array> ¦ <object>`,
	"JSON":   `<number> ¦ <string> ¦ null`,
	"array":  `[] ¦ [<json>] ¦ [<json>,<json>,<json>] ¦ [<number>,<number>,<number>,<number>] ¦ [<string>,<string>,<string>] ¦ [<object>,<object>]`,
	"object": `{} ¦ {"n":<json>} ¦ {<key>:<json>,"n":<number>,<key>:<json>} ¦ {<key>:<json>,<key>:<json>,<key>:<json>}`,
	"document": `{"n":<number>,"s":<string>,"l":<array>,"o":<object>,<key>:<json>,"m":<number>,"t":<string>,"k":<array>,"p":<object>,"x":<json>}
		{"x":<json>,"p":<object>,"o":<object>,"k":<array>,"l":<array>,"t":<string>,"s":<string>,"m":<json>,"n":<number>}
		{"n":<json>,"s":<json>,"l":<json>,"o":<json>,<key>:<json>}`,
}

var (
	formSeparator = regexp.MustCompile(` ¦ |\n\s*`)
	placeholder   = regexp.MustCompile(`<[a-zA-Z]+>`)
)

// forms is grammar, split.
var forms = func() map[string][]string {
	split := map[string][]string{}
	for name, text := range grammar {
		split[name] = formSeparator.Split(text, -1)
	}
	return split
}()

// generate draws a text of the given kind.
func generate(t *rapid.T, kind string, depth int) string {
	// rapid prefers small numbers. Turning the list by a changing amount makes all forms as likely.
	turn := rapid.Uint32().Draw(t, "turn")
	var expand func(kind string, depth int) string
	expand = func(kind string, depth int) string {
		if leaf := strings.ToUpper(kind); depth <= 0 && forms[leaf] != nil {
			kind = leaf
		}
		turn = turn*1664525 + 1013904223
		choices := forms[kind]
		form := choices[(int(turn>>8)+rapid.IntRange(0, len(choices)-1).Draw(t, kind))%len(choices)]
		return placeholder.ReplaceAllStringFunc(form, func(name string) string {
			name = name[1 : len(name)-1]
			if kind == "x" && form == "<"+name+">" {
				return expand(name, depth)
			}
			return expand(name, depth-1)
		})
	}
	return expand(kind, depth)
}
