// Command mqttdb is a JSON document database that is spoken to over MQTT.
package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"

	"mqttdb/js"
)

// cli is the command line. Each command lives in a file of its own, and has a method
// Run(context.Context, *app) error.
type cli struct {
	common `embed:""`

	Serve serveCmd `cmd:"" default:"withargs" help:"Run the database. This is the default."`
	User  userCmd  `cmd:"" help:"Manage who may log in, and their rights."`

	Archive       archiveCmd       `cmd:"" help:"Run archivers without a database, or check their configuration."`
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
		fmt.Fprintln(os.Stderr, "mqttdb:", err)
		os.Exit(1)
	}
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
		kong.Exit(func(int) { answered = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	if err != nil {
		return err
	}
	command, err := parser.Parse(args)
	if answered {
		return nil
	} else if err != nil {
		return fmt.Errorf("%w (see mqttdb --help)", err)
	}
	var level slog.Level
	if err := level.UnmarshalText([]byte(line.Verbosity)); err != nil {
		return err
	}
	log := slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: level}))
	return command.Run(&app{line.common, stdin, stdout, stderr, log})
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
