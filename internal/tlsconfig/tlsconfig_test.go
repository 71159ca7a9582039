package tlsconfig_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mqttdb/internal/testbed"
	"mqttdb/internal/tlsconfig"
)

func TestOneFileFromAWindowsEditor(t *testing.T) {
	certFile, keyFile := testbed.Certificate(t, "client")
	text := "\ufeff"
	for _, file := range []string{certFile, keyFile} {
		part, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		text += strings.ReplaceAll(string(part), "\n", "\r\n")
	}
	both := filepath.Join(t.TempDir(), "both.pem")
	if err := os.WriteFile(both, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := tlsconfig.Options{CA: both, Cert: both}.Config()
	if err != nil {
		t.Fatal(err)
	}
	if got := config.Certificates[0].Leaf.Subject.CommonName; got != "client" {
		t.Errorf("got the certificate of %q", got)
	}
}
