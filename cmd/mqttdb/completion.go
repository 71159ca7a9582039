package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"mqttdb/internal/console"
)

// Each script asks the hidden command complete, and offers file names if that has nothing.
var completionScripts = map[string]string{
	"bash": `_mqttdb() {
  local IFS=$'\n'
  COMPREPLY=($(mqttdb complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _mqttdb mqttdb
`,
	"zsh": `#compdef mqttdb
_mqttdb() {
  local -a found
  found=(${(f)"$(mqttdb complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _mqttdb ]]; then _mqttdb; else compdef _mqttdb mqttdb; fi
`,
	"fish": `function __mqttdb_complete
  set -l current (commandline -ct)
  set -l found (mqttdb complete -- (commandline -opc)[2..] "$current" 2>/dev/null)
  if set -q found[1]; printf '%s\n' $found; else; __fish_complete_path "$current"; end
end
complete -c mqttdb -f -a '(__mqttdb_complete)'
`,
}

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (c *completionCmd) Run(a *app) error {
	_, err := fmt.Fprint(a.stdout, completionScripts[c.Shell])
	return err
}

type completeCmd struct {
	Words []string `arg:"" help:"The command line so far. The last word is being typed."`
}

func (c *completeCmd) Run(a *app, line *kong.Context) error {
	out, last := console.NewPrinter(a.stdout, false), len(c.Words)-1
	for _, word := range candidates(line.Model.Node, c.Words[:last], c.Words[last]) {
		if word != "" && strings.HasPrefix(word, c.Words[last]) {
			out.Line(word)
		}
	}
	return out.Flush()
}

// candidates returns what may follow the words.
func candidates(node *kong.Node, words []string, typed string) (found []string) {
	var awaited *kong.Flag // whose value comes next
	position := 0
	for _, word := range words {
		flags := flagsOf(node)
		flag := slices.IndexFunc(flags, func(f *kong.Flag) bool { return word == "--"+f.Name || word == "-"+string(f.Short) })
		command := slices.IndexFunc(node.Children, func(n *kong.Node) bool { return n.Name == word })
		switch {
		case word == "=": // bash makes three words of --flag=value
		case awaited != nil:
			awaited = nil
		case flag >= 0 && !flags[flag].IsBool():
			awaited = flags[flag]
		case command >= 0:
			node = node.Children[command]
		case !strings.HasPrefix(word, "-"):
			position++
		}
	}
	switch {
	case awaited != nil:
		return awaited.EnumSlice()
	case strings.HasPrefix(typed, "-"):
		for _, flag := range flagsOf(node) {
			found = append(found, "--"+flag.Name)
		}
	case position < len(node.Positional):
		return node.Positional[position].EnumSlice()
	default:
		for _, command := range node.Children {
			if !command.Hidden {
				found = append(found, command.Name)
			}
		}
	}
	return found
}

func flagsOf(node *kong.Node) []*kong.Flag {
	if node.DefaultCmd != nil {
		node = node.DefaultCmd
	}
	return slices.Concat(node.AllFlags(true)...)
}
