package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"mqttdb/client"
	"mqttdb/internal/console"
	"mqttdb/internal/jsondoc"
)

const defaultBroker = "127.0.0.1:1883"

// clientFlags is the flags of a command that talks to a running server.
type clientFlags struct {
	Broker  brokerFlags   `embed:"" group:"Connection (to 127.0.0.1:1883 unless --url is given)"`
	Timeout time.Duration `group:"Connection (to 127.0.0.1:1883 unless --url is given)" default:"30s" help:"How long to wait for a reply."`
}

func (f clientFlags) dial(ctx context.Context, a *app) (*client.Client, error) {
	if f.Timeout <= 0 {
		return nil, errors.New("--timeout must be above 0")
	}
	f.Broker.URL = cmp.Or(f.Broker.URL, defaultBroker)
	return client.Dial(ctx, client.Options{Broker: f.Broker.options(), Name: a.Name, Timeout: f.Timeout, Notify: func(lost error) {
		if lost != nil {
			a.say("Waiting for the server: %v", lost)
		} else {
			a.say("The server is back.")
		}
	}})
}

// printFlags is clientFlags for a command that prints what it learns.
type printFlags struct {
	Server clientFlags `embed:""`
	Style  styleFlags  `embed:""`
}

type styleFlags struct {
	JSON   bool `xor:"style" env:"-" help:"Print JSON Lines, also on a terminal."`
	Pretty bool `xor:"style" env:"-" help:"Print for people, also in a pipe."`
}

func (f styleFlags) printer(a *app) *console.Printer {
	return console.NewPrinter(a.stdout, f.Pretty || !f.JSON && console.IsTerminal(a.stdout))
}

// talk connects for the length of job.
func (f printFlags) talk(ctx context.Context, a *app, job func(*client.Client, *console.Printer) error) error {
	c, err := f.Server.dial(ctx, a)
	if err != nil {
		return err
	}
	defer c.Close()
	out := f.Style.printer(a)
	return cmp.Or(job(c, out), out.Flush())
}

// say tells the user something that is not part of the output.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.stderr, console.Harmless(fmt.Sprintf(format, args...)))
}

// open returns a file, or standard input for "-". A read that waits for the user ends with ctx.
func (a *app) open(ctx context.Context, path string) (io.ReadCloser, error) {
	if path != "-" {
		return os.Open(path)
	}
	if console.IsTerminal(a.stdin) {
		a.say("Reading from the terminal until Ctrl-D.")
	}
	reader, writer := io.Pipe()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		defer stop()
		_, err := io.Copy(writer, a.stdin)
		writer.CloseWithError(err)
	}()
	return reader, nil
}

// readText returns the text of a file, or of standard input for "-".
func (a *app) readText(ctx context.Context, path string) ([]byte, error) {
	file, err := a.open(ctx, path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxMaxDocument+1))
	if len(text) > maxMaxDocument {
		return nil, fmt.Errorf("%s is too large for a request", describeInput(path))
	}
	return text, err
}

func describeInput(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// readJSON returns the normal JSON of a file, or of standard input for "-".
func (a *app) readJSON(ctx context.Context, path string) (string, error) {
	text, err := a.readText(ctx, path)
	if err != nil {
		return "", err
	}
	json, err := jsondoc.Normalize(text)
	if err != nil {
		return "", fmt.Errorf("%s: %w", describeInput(path), err)
	}
	return json, nil
}

// object returns the JSON that an argument spells or, unless it starts like an object, names.
func (a *app) object(ctx context.Context, arg string) (string, error) {
	if strings.HasPrefix(strings.TrimSpace(arg), "{") {
		return jsondoc.Normalize([]byte(arg))
	}
	json, err := a.readJSON(ctx, arg)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%.80q is neither a JSON object nor a file", arg)
	}
	return json, err
}
