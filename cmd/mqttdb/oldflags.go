package main

import (
	"slices"
	"strings"
)

// oldFlags holds the spellings of each flag of mqttDB. Its parser, yargs, also takes -n=value,
// names in camel case, and true or false as the word after a switch.
var oldFlags = []struct {
	long     string
	others   []string
	isSwitch bool
}{
	{"--url", []string{"-u"}, false},
	{"--name", []string{"-n"}, false},
	{"--verbosity", []string{"-v"}, false},
	{"--workers", []string{"-w"}, false},
	{"--script-timeout", []string{"-s", "--scriptTimeout"}, false},
	{"--web-port", []string{"-p", "--webPort"}, false},
	{"--web-interface", []string{"-i", "--webInterface"}, false},
	{"--web-disable", []string{"-x", "--webDisable"}, true},
	{"--retain-disable", []string{"-r", "--retainDisable"}, true},
}

// respell turns those spellings into the long flags, so that a command line of mqttDB keeps working.
func respell(args []string) []string {
	args = slices.Clone(args)
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		name, _, _ := strings.Cut(args[i], "=")
		for _, flag := range oldFlags {
			if slices.Contains(flag.others, name) {
				args[i] = flag.long + args[i][len(name):]
			}
			if flag.isSwitch && args[i] == flag.long && i+1 < len(args) && (args[i+1] == "true" || args[i+1] == "false") {
				args = slices.Replace(args, i, i+2, args[i]+"="+args[i+1])
			}
		}
	}
	return args
}
