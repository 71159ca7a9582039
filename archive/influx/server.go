package influx

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"mqttdb/archive/httpsend"
)

// server writes line protocol to any version of InfluxDB.
type server struct {
	config             *Config
	client             *httpsend.Client
	base               *url.URL
	username, password string
	version            string // auto until the server has told it
}

func newServer(c *Config) (*server, error) {
	base, err := httpsend.ParseURL(c.URL)
	if err != nil {
		return nil, err
	}
	inURL, _ := base.User.Password()
	s := &server{config: c, base: base, version: c.Version, username: cmp.Or(c.Username, base.User.Username()), password: cmp.Or(c.Password, inURL)}
	base.User = nil
	s.client, err = httpsend.New(c.Timeout, c.TLS, s.password, c.Token, base.Query().Get("p"))
	return s, err
}

// refused reports whether an error of write may blame the lines.
func refused(err error) bool {
	return httpsend.Refused(err, http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity)
}

// refusesAll reports whether a request without lines gets the same refusal, as it does for a missing
// organisation or from a proxy. A server that objects to an empty request has other words for that.
func (s *server) refusesAll(ctx context.Context, refusal error) bool {
	if err := s.write(ctx, zip(nil)); err == nil || err.Error() != refusal.Error() {
		return false
	}
	s.version = s.config.Version
	return true
}

func (s *server) write(ctx context.Context, zipped []byte) error {
	if s.version == auto {
		if err := s.askVersion(ctx); err != nil {
			return err
		}
	}
	header := http.Header{"Content-Type": {"text/plain; charset=utf-8"}, "Content-Encoding": {"gzip"}}
	if authorization := s.authorization(); authorization != "" {
		header.Set("Authorization", authorization)
	}
	_, err := s.client.Do(ctx, http.MethodPost, s.writeURL(), header, zipped)
	if err != nil && !refused(err) {
		s.version = s.config.Version // the ping may have reached only a proxy, or the server is being replaced
	}
	return err
}

func (s *server) askVersion(ctx context.Context) error {
	header, err := s.client.Do(ctx, http.MethodGet, s.base.JoinPath("ping"), nil, nil)
	if header == nil {
		return err
	}
	// Any answer will do: version 3 refuses a ping without a token, and serves the API of 2.
	s.version = "2"
	if strings.HasPrefix(strings.TrimPrefix(header.Get("X-Influxdb-Version"), "v"), "1.") {
		s.version = "1"
	}
	return nil
}

func (s *server) writeURL() *url.URL {
	path, query := "", s.base.Query()
	query.Set("precision", "ns")
	switch s.version {
	case "1":
		database, policy, _ := strings.Cut(s.config.Bucket, "/")
		path = "write"
		query.Set("db", database)
		query.Set("rp", policy)
	case "2":
		path = "api/v2/write"
		query.Set("org", s.config.Org)
		query.Set("bucket", s.config.Bucket)
	case "3":
		path = "api/v3/write_lp"
		query.Set("db", s.config.Bucket)
		query.Set("precision", "nanosecond")
	}
	u := s.base.JoinPath(path)
	u.RawQuery = query.Encode()
	return u
}

func (s *server) authorization() string {
	login, token := s.username+":"+s.password, s.config.Token
	switch {
	case token == "" && login == ":":
		return ""
	case s.version == "3":
		return "Bearer " + cmp.Or(token, s.password)
	case s.version == "1" && login != ":":
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(login))
	}
	return "Token " + cmp.Or(token, login)
}

var zippers = sync.Pool{New: func() any {
	zipper, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only for an unknown level
	return zipper
}}

func zip(lines []byte) []byte {
	zipper := zippers.Get().(*gzip.Writer)
	defer zippers.Put(zipper)
	zipped := bytes.NewBuffer(make([]byte, 0, len(lines)/4))
	zipper.Reset(zipped)
	_, _ = zipper.Write(lines) // a bytes.Buffer takes everything
	_ = zipper.Close()
	return zipped.Bytes()
}
