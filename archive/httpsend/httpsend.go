// Package httpsend makes the archivers' HTTP requests. It follows no redirect, passes on
// Retry-After, and keeps secrets out of its errors.
package httpsend

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"mqttdb/archive/sink"
)

const (
	maxAnswer  = 256 << 10 // bytes read of a response
	maxMessage = 500       // characters of it that an error shows
	maxWait    = time.Hour // a wrong clock must not put an archiver to sleep for good
)

// ParseURL parses an http or https URL. Its error does not repeat the text, which may hold a password.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("must be a URL that starts with http:// or https:// and names a host")
	}
	return u, nil
}

// Client sends requests that may each take a limited time.
type Client struct {
	http    http.Client
	secrets []string
}

// New returns a client. Should a server repeat one of the secrets, or a request's
// credentials or query string, they are hidden in the error.
func New(timeout time.Duration, trust sink.TLS, secrets ...string) (*Client, error) {
	config, err := trust.Load()
	if err != nil {
		return nil, sink.Under("tls", err)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = config
	return &Client{secrets: secrets, http: http.Client{
		Transport:     transport,
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Close drops the connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// StatusError is an answer other than 2xx.
type StatusError struct {
	Code    int
	Message string // the server's, on one line
}

func (e *StatusError) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("HTTP %d: %s", e.Code, e.Message), ": ")
}

// Refused reports whether err is an answer with one of the codes, and so blames what was sent.
func Refused(err error, codes ...int) bool {
	status, ok := errors.AsType[*StatusError](err)
	return ok && slices.Contains(codes, status.Code)
}

// Do sends a request. It returns the header of any answer, and an error unless that is 2xx.
func (c *Client) Do(ctx context.Context, method string, to *url.URL, header http.Header, body []byte) (http.Header, error) {
	request, err := http.NewRequestWithContext(ctx, method, to.String(), bytes.NewReader(body))
	if err != nil {
		return nil, withoutURL(to, err)
	}
	maps.Copy(request.Header, header)
	request.Host = cmp.Or(header.Get("Host"), request.Host)
	response, err := c.http.Do(request)
	if err != nil {
		return nil, withoutURL(to, err)
	}
	defer func() { _ = response.Body.Close() }()
	answer, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswer)) // the status alone decides
	if response.StatusCode/100 == 2 {
		return response.Header, nil
	}
	if wantsTLS(answer) {
		return response.Header, withoutURL(to, errors.New("that port needs https://"))
	}
	message := fmt.Sprintf("%.*s", maxMessage, c.hide(messageOf(string(answer)), response.Request))
	if response.StatusCode/100 == 3 {
		message = "redirects are not followed; set the final URL"
	}
	err = &StatusError{response.StatusCode, message}
	if wait := retryAfter(response.Header.Get("Retry-After")); wait > 0 {
		err = sink.RetryAfter(err, min(wait, maxWait))
	}
	return response.Header, err
}

// withoutURL names the host alone, since paths and query strings often carry keys.
func withoutURL(to *url.URL, err error) error {
	if outer, ok := errors.AsType[*url.Error](err); ok {
		err = outer.Err
	}
	return fmt.Errorf("request to %s: %w", to.Host, err)
}

// wantsTLS knows the 400 with which Go's server, nginx and Apache answer plain HTTP on a TLS port.
// It says nothing about what was sent.
func wantsTLS(answer []byte) bool {
	return !gjson.ValidBytes(answer) && slices.ContainsFunc([]string{"to an HTTPS server", "to HTTPS port", "to an SSL-enabled server"},
		func(phrase string) bool { return bytes.Contains(answer, []byte(phrase)) })
}

// messageOf picks the explanation from an answer, where the versions of InfluxDB and most other servers put it.
func messageOf(answer string) string {
	if gjson.Valid(answer) {
		for _, found := range gjson.GetMany(answer, "data.0.error_message", "data.error_message", "message", "error") {
			if found.Str != "" {
				return found.Str
			}
		}
	}
	return answer
}

func (c *Client) hide(message string, request *http.Request) string {
	_, password, _ := request.BasicAuth()
	_, credentials, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	secrets := append([]string{password, credentials, request.URL.RawQuery}, c.secrets...)
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // one may contain another
	for _, secret := range secrets {
		if secret != "" {
			message = strings.ReplaceAll(message, secret, "***")
		}
	}
	return strings.Join(strings.Fields(strings.ToValidUTF8(message, "?")), " ")
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if when, err := http.ParseTime(header); err == nil {
		return time.Until(when)
	}
	return 0
}
