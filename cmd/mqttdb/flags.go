package main

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/alecthomas/kong"

	"mqttdb/internal/mqttconn"
	"mqttdb/internal/tlsconfig"
	"mqttdb/store"
)

// common is the flags of every command.
type common struct {
	Name      string           `short:"n" default:"$$db" help:"Name of the database: the first level of its topics."`
	DataDir   string           `type:"path" default:"${dataDir}" help:"Folder for the data. Several names can share one."`
	Verbosity string           `short:"v" enum:"error,warn,info,debug" default:"info" help:"What to log: error, warn, info or debug."`
	Version   kong.VersionFlag `env:"-" help:"Print the version."`
}

// dir returns the database's own folder.
func (c common) dir() string { return store.Dir(c.DataDir, c.Name) }

// defaultDataDir is where mqttDB keeps its files.
func defaultDataDir() string {
	home, _ := os.UserHomeDir() // without one, the working directory stands in
	switch runtime.GOOS {
	case "windows":
		return filepath.Join(os.Getenv("APPDATA"), "mqttdb")
	case "darwin":
		return filepath.Join(home, "Library", "Preferences", "mqttdb")
	}
	return filepath.Join(home, ".mqttdb")
}

// brokerFlags is the flags of a command that connects to a broker.
type brokerFlags struct {
	URL      string `short:"u" placeholder:"URL" help:"Broker to connect to: mqtt://, mqtts://, ws:// or wss://[user:password@]host[:port]."`
	Username string `placeholder:"NAME" help:"Login on that broker."`
	Password string `placeholder:"TEXT" help:"Its password. Other users of the machine can see a flag, so prefer the variable."`
	CA       string `type:"path" placeholder:"FILE" help:"Trust these certificates (PEM) in place of the system's."`
	Cert     string `type:"path" placeholder:"FILE" help:"Client certificate (PEM)."`
	Key      string `type:"path" placeholder:"FILE" help:"Its private key (PEM), unless --cert holds it."`
	Insecure bool   `help:"Do not verify the broker's certificate."`
}

func (f brokerFlags) options() mqttconn.Options {
	return mqttconn.Options{
		URL: f.URL, Username: f.Username, Password: f.Password,
		TLS: tlsconfig.Options{CA: f.CA, Cert: f.Cert, Key: f.Key, Insecure: f.Insecure},
	}
}
