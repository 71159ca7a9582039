package etcd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/peer"

	"mqttdb/internal/tlsconfig"
)

// connect returns once etcd has answered, or has refused us.
func (s *Store) connect() error {
	config, err := s.opts.config()
	if err != nil {
		return err
	}
	if s.client, err = clientv3.New(config); err != nil {
		return err
	}
	for lastReason := ""; ; {
		if err = s.probe(); err == nil {
			return nil
		} else if !isPassing(err) {
			return fmt.Errorf("etcd refuses this node (see --etcd-username): %w", err)
		}
		if reason := reasonOf(err); reason != lastReason {
			lastReason = reason
			s.log.Warn("waiting for etcd", "etcd", strings.Join(config.Endpoints, ","), "reason", reason)
		}
		if !s.pause(beatEvery, nil) {
			return s.ctx.Err()
		}
	}
}

func (o Options) config() (config clientv3.Config, err error) {
	user := &login{name: o.Username, password: o.Password}
	config = clientv3.Config{
		Logger:            zap.NewNop(),
		DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: longAttempt, // gRPC pings no more often
		MaxUnaryRetries: 1, // which is the first attempt; only we know what may be repeated
		DialOptions: []grpc.DialOption{
			grpc.WithPerRPCCredentials(user),
			grpc.WithChainUnaryInterceptor(user.renew, markUnsent),
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff:           backoff.Config{BaseDelay: retryPause, Multiplier: 2, Jitter: 0.2, MaxDelay: time.Second},
				MinConnectTimeout: longAttempt,
			}),
		},
	}
	scheme := ""
	for _, text := range o.Endpoints {
		address, err := parseEndpoint(text)
		if err != nil {
			return config, err
		}
		if scheme = cmp.Or(scheme, address.Scheme); address.Scheme != scheme {
			return config, errors.New("the etcd URLs must be all http:// or all https://")
		}
		password, _ := address.User.Password()
		user.name, user.password = cmp.Or(user.name, address.User.Username()), cmp.Or(user.password, password)
		config.Endpoints = append(config.Endpoints, scheme+"://"+net.JoinHostPort(address.Hostname(), cmp.Or(address.Port(), "2379")))
	}
	switch {
	case (user.name == "") != (user.password == ""):
		err = errors.New("a login on etcd needs both a name and a password")
	case scheme == "https":
		config.TLS, err = o.TLS.Config()
	case o.TLS != tlsconfig.Options{}:
		err = errors.New("TLS settings need etcd URLs that start with https://")
	}
	return config, err
}

// parseEndpoint never quotes text in an error, as it may hold a password.
func parseEndpoint(text string) (*url.URL, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "http://" + text
	}
	address, err := url.Parse(text)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" ||
		strings.Trim(address.Path, "/")+address.RawQuery+address.Fragment != "" {
		return nil, errors.New("an etcd URL is not of the form http://host:port or https://user:password@host:port (percent-encode , / ? # and % in a login)")
	}
	return address, nil
}

// unsentError is the failure of a call that never left this machine.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

// markUnsent also makes a call fail at once, and with the reason, while no member is connected.
func markUnsent(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
	var member peer.Peer
	err := invoke(ctx, method, request, reply, conn, append(opts, grpc.WaitForReady(false), grpc.Peer(&member))...)
	if err != nil && member.Addr == nil {
		return unsentError{err}
	}
	return err
}
