package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"mqttdb/archive"
	"mqttdb/archive/envmode"
)

// mqtt2influxdbCmd parses its own flags, as those of the program that it replaces have one dash.
type mqtt2influxdbCmd struct {
	Args []string `arg:"" optional:""`
}

// arguments drops the program's name, unless that is mqtt2influxdb and so stands for the command.
func arguments(argv []string) []string {
	if strings.TrimSuffix(filepath.Base(argv[0]), ".exe") == envmode.Name {
		return append([]string{envmode.Name}, argv[1:]...)
	}
	return argv[1:]
}

func (c *mqtt2influxdbCmd) Run(ctx context.Context, app *app) error {
	flags := flag.NewFlagSet(envmode.Name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	files := flags.String("env-files", "", "Read variables from these `files`, separated by commas. The environment wins, then earlier files.")
	strict := flags.Bool("strict", false, "Exit with code 1 at the first bad message, once it is a dead letter.")
	showVersion := flags.Bool("version", false, "Print the version.")
	switch err := flags.Parse(c.Args); {
	case errors.Is(err, flag.ErrHelp):
		printVariables(app.stdout, flags)
		return nil
	case err != nil:
		return fmt.Errorf("%w (see mqtt2influxdb -help)", err)
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q (see mqtt2influxdb -help)", flags.Arg(0))
	case *showVersion:
		fmt.Fprintln(app.stdout, envmode.Name, "(mqttdb)", buildVersion())
		return nil
	}

	vars, err := envmode.ReadVars(os.Environ(), strings.FieldsFunc(*files, func(c rune) bool { return c == ',' }))
	if err != nil {
		return err
	}
	if err := vars.Export(); err != nil {
		return err
	}
	config, err := vars.Config(*strict, app.log)
	if err != nil {
		return err
	}
	app.log.Info("archiving to InfluxDB", "topics", config.Archivers[0].Source.Topics, "stateDir", config.StateDir)
	return archive.Run(ctx, config, archive.Options{Logger: app.log, Name: app.Name})
}

func printVariables(out io.Writer, flags *flag.FlagSet) {
	fmt.Fprint(out, "Usage: mqttdb mqtt2influxdb [flags]\n\nWrite MQTT messages to InfluxDB, as the environment says.\n\nFlags:\n")
	flags.SetOutput(out)
	flags.PrintDefaults()
	fmt.Fprintf(out, "\nVariables:\n  %s\n  M2I_<NAME>_ISA, M2I_<NAME>_TYPE, M2I_<NAME>_RENAME\n", strings.Join(envmode.Names(), "\n  "))
}
