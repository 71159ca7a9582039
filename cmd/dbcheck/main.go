// Command dbcheck tests an mqttDB-compatible server from the outside.
// README.md beside this file says how to run it and what each figure means.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"mqttdb/internal/soak"
)

var errUsage = errors.New("usage: dbcheck conform|bench|cluster|crash|soak|level|ceiling [flags] [case files]   (-h lists the flags)")

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	if len(args) == 0 {
		return errUsage
	}
	var target target
	flags := flag.NewFlagSet(args[0], flag.ExitOnError)
	flags.StringVar(&target.bin, "bin", "mqttdb", "server binary")
	flags.StringVar(&target.args, "args", "", "further flags for the server")
	flags.BoolVar(&target.external, "external", false, "run the server as a client of a private mosquitto")
	flags.IntVar(&target.etcd, "etcd", 0, "run the server as the node of a private etcd with so many `members`")
	flags.StringVar(&target.template, "cmd", "", "shell command that starts another server instead; {port} {dir} {name} are filled in")
	flags.DurationVar(&target.period, "phase", target.phase(), "bench, cluster: how long each rate and latency is measured")
	match := flags.String("run", "", "conform: only cases whose name contains this")
	docs := flags.Int("docs", 10000, "bench: documents in the database")
	size := flags.Int("size", 0, "bench, ceiling: `bytes` in a document, from about 100 (default about 230)")
	seed := flags.Uint64("seed", 1, "bench, soak, level: seed of all that is generated")
	chosen := flags.String("groups", strings.Join(groupNames(), ","), "bench: the groups of figures to take")
	rounds := flags.Int("rounds", 20, "crash, soak: how often the server is killed")
	length := flags.Duration("for", 20*time.Minute, "level: how long it runs; soak: when it ends, if the kills are not done by then")
	_ = flags.Parse(args[1:]) // exits on an error
	if *docs < 1 || *size < 0 {
		return errors.New("-docs and -size must be positive")
	}

	switch args[0] {
	case "conform":
		return conform(out, target, flags.Args(), *match)
	case "bench":
		return bench(out, target, newFleet(*docs, *size, *seed), strings.Split(*chosen, ","))
	case "cluster":
		return benchCluster(out, target, newFleet(*docs, *size, *seed))
	case "crash":
		return crash(out, target, *rounds)
	case "soak":
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM) // it has a disk to unmount
		defer stop()
		return soak.Run(ctx, out, soak.Options{Binary: target.bin, External: target.external, Seed: *seed, Kills: *rounds, Limit: *length})
	case "level":
		return level(out, target, *length, *seed)
	case "ceiling":
		return ceiling(out, newFleet(*docs, *size, *seed))
	}
	return errUsage
}
