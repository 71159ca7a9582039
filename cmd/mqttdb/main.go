// Command mqttdb is a JSON document database that is spoken to over MQTT.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"mqttdb/internal/console"
	"mqttdb/internal/fault"
	"mqttdb/internal/lategc"
	"mqttdb/js"
)

// cli is the command line. Each command lives in a file of its own, and has a method
// Run(context.Context, *app) error.
type cli struct {
	common `embed:""`

	Serve serveCmd `cmd:"" default:"withargs" help:"Run the database. This is the default."`
	User  userCmd  `cmd:"" help:"Manage who may log in, and their rights."`

	Archive archiveCmd `cmd:"" help:"Run archivers without a database, or check their configuration."`

	Get     getCmd     `cmd:"" group:"Documents" help:"Print documents."`
	Set     writeCmd   `cmd:"" group:"Documents" help:"Create or replace a document."`
	Extend  writeCmd   `cmd:"" group:"Documents" help:"Merge an object into a document."`
	Prop    propCmd    `cmd:"" group:"Documents" help:"Change one property of a document."`
	Del     delCmd     `cmd:"" group:"Documents" help:"Delete documents."`
	List    listCmd    `cmd:"" group:"Documents" help:"Print all documents, or those that match a filter."`
	Watch   watchCmd   `cmd:"" group:"Documents" help:"Print each change as it happens."`
	History historyCmd `cmd:"" group:"Documents" help:"Print the changes of a document, newest first."`
	Query   queryCmd   `cmd:"" group:"Documents" help:"Run a map and reduce once."`
	View    viewCmd    `cmd:"" group:"Documents" help:"List, show, define or delete views."`
	Schema  schemaCmd  `cmd:"" group:"Documents" help:"List, show, store or delete schemas."`

	Status  statusCmd  `cmd:"" group:"The whole database" help:"Describe a running server."`
	Import  importCmd  `cmd:"" group:"The whole database" help:"Store the documents of a JSON Lines, JSON or CSV file."`
	Export  exportCmd  `cmd:"" group:"The whole database" help:"Write the documents as JSON Lines, JSON or CSV."`
	Backup  backupCmd  `cmd:"" group:"The whole database" help:"Copy a running database to a file."`
	Restore restoreCmd `cmd:"" group:"The whole database" help:"Build a new database in --data-dir from a backup."`
	Check   checkCmd   `cmd:"" group:"The whole database" help:"Verify a stopped database in --data-dir, or that of a cluster."`
	Release releaseCmd `cmd:"" group:"The whole database" help:"Stop keeping a cluster's change log for a node that is gone."`

	Completion    completionCmd    `cmd:"" help:"Print the completion script for a shell."`
	Complete      completeCmd      `cmd:"" hidden:""`
	MQTT2InfluxDB mqtt2influxdbCmd `cmd:"" name:"mqtt2influxdb" passthrough:"" help:"Stand in for mqtt2influxdb, with its flags and variables."`
}

// app is what every command gets.
type app struct {
	common
	stdin          io.Reader
	stdout, stderr io.Writer
	log            *slog.Logger
}

// version is set by the linker in a release.
var version string

func main() {
	js.ServeIfWorker()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := run(ctx, arguments(os.Args), os.Stdin, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "mqttdb:", describeFailure(err))
		os.Exit(1)
	}
}

// describeFailure adds the code that the server gave, for scripts to go by.
func describeFailure(err error) string {
	text := strings.Replace(err.Error(), context.Canceled.Error(), "interrupted", 1)
	if coded, ok := errors.AsType[*fault.Error](err); ok {
		text += " [" + string(coded.Code) + "]"
	}
	return console.Harmless(text)
}

func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
	var line cli
	answered := false // --help or --version
	parser, err := kong.New(&line,
		kong.Name("mqttdb"),
		kong.Description("A JSON document database that is spoken to over MQTT."),
		kong.DefaultEnvars("MQTTDB"),
		kong.Vars{"version": "mqttdb " + buildVersion(), "dataDir": defaultDataDir()},
		kong.Writers(stdout, stderr),
		kong.Help(printHelp),
		kong.KindMapper(reflect.String, kong.MapperFunc(exactString)),
		kong.Exit(func(int) { answered = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
		kong.IgnoreFields(otherCommands(args)...),
	)
	if err != nil {
		return err
	}
	command, err := parser.Parse(commandFirst(parser.Model.Node, respell(args)))
	switch {
	case answered:
		return nil
	case err != nil && strings.HasPrefix(err.Error(), "unknown flag"):
		return fmt.Errorf("%w (see mqttdb --help; an id or a value that starts with a dash goes after --)", err)
	case err != nil:
		return fmt.Errorf("%w (see mqttdb --help)", err)
	}
	if !isClient(command) {
		lategc.End()
	}
	var level slog.Level
	if err := level.UnmarshalText([]byte(line.Verbosity)); err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: level}))
	return command.Run(&app{line.common, stdin, stdout, stderr, log})
}

// isClient reports whether a command has clientFlags. Such a one holds only a few pages at a time.
func isClient(command *kong.Context) bool {
	return slices.ContainsFunc(command.Flags(), func(flag *kong.Flag) bool { return flag.Name == "timeout" })
}

// otherCommands returns a pattern for the commands that args cannot mean. Setting them all up would
// take kong a fifth of the time of a short command.
func otherCommands(args []string) []string {
	var names []string
	for field := range reflect.TypeFor[cli]().Fields() {
		if _, isCommand := field.Tag.Lookup("cmd"); isCommand {
			names = append(names, field.Name)
		}
	}
	chosen := slices.IndexFunc(names, func(name string) bool { return len(args) > 0 && args[0] == strings.ToLower(name) })
	if chosen < 0 || args[0] == "complete" { // which offers them all
		return nil
	}
	return []string{`^cli\.(` + strings.Join(slices.Delete(names, chosen, chosen+1), "|") + `)$`}
}

// exactString keeps the bytes of an argument. kong would replace those that are not UTF-8, and so name another id.
func exactString(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("string")
	target.SetString(token.String())
	return err
}

// printHelp shows the flags of serve on the first page too, as that is what a bare mqttdb runs.
func printHelp(options kong.HelpOptions, ctx *kong.Context) error {
	if ctx.Selected() == nil {
		root := ctx.Model.Node
		root.Flags = append(root.Flags, root.DefaultCmd.Flags...)
		options.Compact = true
	}
	return kong.DefaultHelpPrinter(options, ctx)
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
