package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"mqttdb/access"
	"mqttdb/internal/tlsconfig"
	"mqttdb/mqttapi/embedded"
)

// guardFlags is the flags that protect every listener of the server.
type guardFlags struct {
	usersFlag      `embed:""`
	AllowAnonymous bool     `help:"Listen on the network although there are no users."`
	AllowOrigin    []string `placeholder:"URL" help:"Let the web pages of this site connect, such as https://panel.example."`
	TLSCert        string   `name:"tls-cert" type:"path" placeholder:"FILE" help:"Certificate chain (PEM) for mqtts://, wss:// and a --web-interface beyond loopback."`
	TLSKey         string   `name:"tls-key" type:"path" placeholder:"FILE" help:"Its private key (PEM), unless --tls-cert holds it."`
}

// guard is what those flags give: the same users and certificate for MQTT and HTTP.
type guard struct {
	flags   guardFlags
	log     *slog.Logger
	users   *access.Users // nil if nobody has to log in
	origins access.Origins
	tls     *tls.Config // nil without a certificate

	certificate atomic.Pointer[tls.Certificate]
}

// open reads the users and the certificate, and again on each SIGHUP until ctx ends.
func (f guardFlags) open(ctx context.Context, a *app) (*guard, error) {
	g := &guard{flags: f, log: a.log}
	var err error
	if g.origins, err = access.ParseOrigins(f.AllowOrigin); err != nil {
		return nil, fmt.Errorf("--allow-origin: %w", err)
	}
	if g.users, err = access.Open(f.path(a), a.log); err != nil && (f.Users != "" || !isAbsent(f.path(a))) {
		return nil, fmt.Errorf("reading the users: %w", err)
	}
	if f.TLSCert != "" || f.TLSKey != "" {
		if err := g.loadCertificate(); err != nil {
			return nil, err
		}
		g.tls = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return g.certificate.Load(), nil }}
	}

	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	go func() {
		for {
			select {
			case <-hangUps:
				g.reload()
			case <-ctx.Done():
				return
			}
		}
	}()
	return g, nil
}

// isAbsent is false for a link whose target is missing: a volume that is not mounted must not open the server.
func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (g *guard) loadCertificate() error {
	if g.flags.TLSCert == "" {
		return errors.New("--tls-key needs --tls-cert")
	}
	pair, err := tlsconfig.KeyPair(g.flags.TLSCert, cmp.Or(g.flags.TLSKey, g.flags.TLSCert))
	if err != nil {
		return fmt.Errorf("reading the certificate %s: %w", g.flags.TLSCert, err)
	}
	g.certificate.Store(&pair)
	return nil
}

func (g *guard) reload() {
	if g.tls != nil {
		if err := g.loadCertificate(); err != nil {
			g.log.Error("the old certificate stays in use", "error", err)
		} else {
			g.log.Info("reloaded the certificate")
		}
	}
	if g.users == nil {
		g.log.Warn("started without a users file, so nobody has to log in; only a restart changes that")
	} else if err := g.users.Reload(); err != nil {
		g.log.Error("the old users stay in force", "error", err)
	} else {
		g.log.Info("reloaded the users", "users", g.users.Len())
	}
}

// expose must agree before anything listens on hostPort.
func (g *guard) expose(ctx context.Context, hostPort string) error {
	return access.CheckExposure(ctx, hostPort, g.users, g.flags.AllowAnonymous)
}

// exposeBroker is expose for the values of --listen.
func (g *guard) exposeBroker(ctx context.Context, listen []string) error {
	for _, text := range listen {
		address, err := embedded.ParseAddress(text)
		if err != nil {
			return err
		}
		if address.Secure() && g.tls == nil {
			return fmt.Errorf("%s needs --tls-cert and --tls-key", text)
		}
		if err := g.expose(ctx, address.HostPort); err != nil {
			return err
		}
	}
	return nil
}
