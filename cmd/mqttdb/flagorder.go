package main

import (
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// commandFirst moves flags behind the command that they stand before. kong knows a command's flags
// only from there on, and would take any others for a sign that serve is meant.
func commandFirst(root *kong.Node, args []string) []string {
	var command, flags []string
	rest := args
	for node := root; len(rest) > 0 && rest[0] != "--" && len(node.Children) > 0; {
		if strings.HasPrefix(rest[0], "-") {
			words := 1
			if len(rest) > 1 && takesValue(root, rest[0]) {
				words = 2
			}
			flags, rest = append(flags, rest[:words]...), rest[words:]
			continue
		}
		at := slices.IndexFunc(node.Children, func(child *kong.Node) bool { return child.Name == rest[0] })
		if at < 0 {
			break
		}
		if node = node.Children[at]; node.Passthrough {
			return args
		}
		command, rest = append(command, rest[0]), rest[1:]
	}
	return slices.Concat(command, flags, rest)
}

// takesValue reports whether word names a flag that is no switch, of any command.
func takesValue(root *kong.Node, word string) (found bool) {
	_ = kong.Visit(root, func(part kong.Visitable, next kong.Next) error {
		if flag, ok := part.(*kong.Flag); ok && !flag.IsBool() && (word == "--"+flag.Name || word == "-"+string(flag.Short)) {
			found = true
		}
		return next(nil)
	})
	return found
}
