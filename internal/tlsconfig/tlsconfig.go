// Package tlsconfig reads certificates, and turns a client's TLS settings into a tls.Config.
package tlsconfig

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
)

// Options names PEM files. The zero value verifies servers against the system's authorities.
type Options struct {
	CA       string // trusted in place of the system's authorities
	Cert     string // client certificate
	Key      string // its key, unless Cert holds that too
	Insecure bool
}

// Config reads the files.
func (o Options) Config() (*tls.Config, error) {
	config := &tls.Config{InsecureSkipVerify: o.Insecure} //nolint:gosec // only when the user asks for it
	if o.CA != "" {
		text, err := readPEM(o.CA)
		if err != nil {
			return nil, fmt.Errorf("reading the CA certificate: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("%s holds no certificate in PEM format", o.CA)
		}
	}
	if o.Cert == "" {
		if o.Key != "" {
			return nil, errors.New("a client key needs its certificate")
		}
		return config, nil
	}
	pair, err := KeyPair(o.Cert, cmp.Or(o.Key, o.Cert))
	if err != nil {
		return nil, fmt.Errorf("reading the client certificate %s: %w", o.Cert, err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

// KeyPair reads a certificate and its key.
func KeyPair(certFile, keyFile string) (tls.Certificate, error) {
	cert, certErr := readPEM(certFile)
	key, keyErr := readPEM(keyFile)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return tls.Certificate{}, err
	}
	return tls.X509KeyPair(cert, key)
}

// readPEM drops the byte order mark of a Windows editor, which would hide the first block.
func readPEM(path string) ([]byte, error) {
	text, err := os.ReadFile(path)
	return bytes.TrimPrefix(text, []byte("\ufeff")), err
}
