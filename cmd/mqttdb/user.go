package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"text/tabwriter"

	"github.com/gofrs/flock"
	"golang.org/x/term"

	"mqttdb/access"
	"mqttdb/internal/durable"
)

type usersFlag struct {
	Users string `type:"path" placeholder:"FILE" help:"The users file. By default users.yaml in the data directory, if it is there."`
}

func (f usersFlag) path(a *app) string {
	return cmp.Or(f.Users, filepath.Join(a.DataDir, "users.yaml"))
}

type userCmd struct {
	usersFlag `embed:""`

	Add    userAddCmd    `cmd:"" help:"Add a user, or give one a new password. It is asked for, or read from standard input."`
	Remove userRemoveCmd `cmd:"" help:"Remove a user."`
	List   userListCmd   `cmd:"" help:"Show the users and their rights."`
}

type userAddCmd struct {
	User     string `arg:"" help:"The user's name."`
	Generate bool   `env:"-" help:"Print a new random password. Best for devices, as it is quick to check."`

	Admin     bool     `env:"-" group:"Rights" help:"Every right, which defining views, queries and backups need."`
	Role      []string `env:"-" group:"Rights" placeholder:"NAME" help:"The rights of a role in the users file."`
	Read      []string `env:"-" group:"Rights" sep:"none" placeholder:"FILTER" help:"Documents to read, such as 'devices/{user}/#'. Each of these flags repeats."`
	Write     []string `env:"-" group:"Rights" sep:"none" placeholder:"FILTER" help:"Documents to change."`
	Views     []string `env:"-" group:"Rights" sep:"none" placeholder:"FILTER" help:"Views to read."`
	Subscribe []string `env:"-" group:"Rights" sep:"none" placeholder:"FILTER" help:"Other topics to receive."`
	Publish   []string `env:"-" group:"Rights" sep:"none" placeholder:"FILTER" help:"Other topics to send."`
}

// Run keeps the rights of a user who exists, unless new ones are given.
func (c *userAddCmd) Run(a *app, parent *userCmd) error {
	if err := access.CheckName(c.User); err != nil {
		return err
	}
	password, hash, err := c.password(a)
	if err != nil {
		return err
	}
	entry := access.Entry{
		Roles: c.Role, Admin: c.Admin, Read: c.Read, Write: c.Write, Views: c.Views, Subscribe: c.Subscribe, Publish: c.Publish,
	}
	err = editUsers(a, parent.path(a), func(file *access.File) (string, error) {
		old, exists := file.Entry(c.User)
		done := "Added " + c.User
		switch bare := reflect.ValueOf(entry).IsZero(); {
		case exists && bare:
			entry, done = old, "Changed the password of "+c.User
		case exists:
			done = "Replaced the password and the rights of " + c.User
		case bare:
			done += ", without any rights (see mqttdb user add --help),"
		}
		entry.Password = hash
		return done, file.Put(c.User, entry)
	})
	if err == nil && c.Generate {
		fmt.Fprintln(a.stdout, password)
	}
	return err
}

func (c *userAddCmd) password(a *app) (password, hash string, err error) {
	if c.Generate {
		return access.GeneratePassword()
	}
	if input, ok := a.stdin.(*os.File); ok && term.IsTerminal(int(input.Fd())) {
		password, err = askPassword(input, a.stderr)
	} else if password, err = bufio.NewReader(a.stdin).ReadString('\n'); errors.Is(err, io.EOF) {
		err = nil
	}
	if err != nil {
		return "", "", err
	}
	hash, err = access.HashPassword(strings.TrimRight(strings.TrimPrefix(password, "\ufeff"), "\r\n"))
	return "", hash, err
}

// askPassword asks twice. The terminal is raw meanwhile, so Ctrl-C ends the prompt and leaves it in order.
func askPassword(input *os.File, output io.Writer) (string, error) {
	state, err := term.MakeRaw(int(input.Fd()))
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(int(input.Fd()), state) }()
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{input, output}, "")
	var typed [2]string
	for i, prompt := range []string{"Password: ", "Once more: "} {
		if typed[i], err = terminal.ReadPassword(prompt); err != nil {
			return "", fmt.Errorf("no password was given: %w", err)
		}
	}
	if typed[0] != typed[1] {
		return "", errors.New("the two passwords differ")
	}
	return typed[0], nil
}

type userRemoveCmd struct {
	User string `arg:"" help:"The user's name."`
}

func (c *userRemoveCmd) Run(a *app, parent *userCmd) error {
	return editUsers(a, parent.path(a), func(file *access.File) (string, error) {
		if !file.Remove(c.User) {
			return "", fmt.Errorf("there is no user %q in %s", c.User, parent.path(a))
		}
		return "Removed " + c.User, nil
	})
}

// editUsers holds a lock, so that a script can add many users at once.
func editUsers(a *app, path string, edit func(*access.File) (done string, err error)) error {
	lock := flock.New(path + ".lock")
	if err := durable.MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()

	next := "A running server reads it on SIGHUP."
	file, err := access.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		file, next = access.NewFile(path), "From the server's next start, every client must log in."
	} else if err != nil {
		return err
	}
	done, err := edit(file)
	if err == nil {
		err = file.Save()
	}
	if err == nil {
		fmt.Fprintf(a.stderr, "%s in %s. %s\n", done, path, next)
	}
	return err
}

type userListCmd struct{}

func (userListCmd) Run(a *app, parent *userCmd) error {
	file, err := access.ReadFile(parent.path(a))
	if errors.Is(err, fs.ErrNotExist) {
		fmt.Fprintf(a.stderr, "There is no %s, so nobody has to log in.\n", parent.path(a))
		return nil
	} else if err != nil {
		return err
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "USER\tREAD\tWRITE\tVIEWS\tSUBSCRIBE\tPUBLISH")
	for _, user := range file.Users() {
		fmt.Fprint(table, user.Name)
		for _, filters := range [][]string{user.Read, user.Write, user.Views, user.Subscribe, user.Publish} {
			if user.Admin {
				filters = []string{"(admin)"}
			}
			fmt.Fprint(table, "\t", cmp.Or(strings.Join(filters, " "), "-"))
		}
		fmt.Fprintln(table)
	}
	return table.Flush()
}
