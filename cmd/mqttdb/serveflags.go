package main

import (
	"errors"
	"time"

	"mqttdb/internal/bytesize"
)

// maxMaxDocument leaves room in an MQTT packet of 256 MiB for what stands around a document.
const maxMaxDocument = 250 << 20

type serveCmd struct {
	Broker   brokerFlags `embed:"" group:"Outside broker"`
	ClientID string      `group:"Outside broker" placeholder:"ID" help:"Client id on that broker. By default it is made from --name."`

	Listen      []string `group:"Embedded broker" placeholder:"ADDRESS" help:"Embed a broker that listens here, in place of --url: 127.0.0.1:1883, or an mqtt, mqtts, ws or wss URL. It repeats."`
	LocalBroker string   `group:"Embedded broker" default:"127.0.0.1:1883" help:"Without --url and --listen, the first start joins a broker that answers here, or else embeds one here. Later starts keep to that."`

	Guard guardFlags `embed:"" group:"Security"`

	RetainDisable bool           `group:"Database" short:"r" help:"Publish documents and views without the retain flag."`
	MaxDocument   bytesize.Size  `group:"Database" default:"16MiB" help:"Size of the largest document."`
	LogAge        time.Duration  `group:"Database" default:"168h" help:"Keep the history of changes for this long,"`
	LogSize       *bytesize.Size `group:"Database" placeholder:"SIZE" help:"or until it has this size: 1GiB, or in a cluster an eighth of etcd's quota."`

	Cluster etcdFlags `embed:"" group:"Cluster"`
	Node    string    `group:"Cluster" placeholder:"NAME" help:"Name of this node. By default the first start makes one from the host's."`
	node    *node     // once it has joined

	Workers       int           `group:"Views" short:"w" placeholder:"N" help:"Processes that run scripts. By default one for each CPU."`
	ScriptTimeout int           `group:"Views" short:"s" default:"10000" help:"Milliseconds for one whole run of one view."`
	ScriptMemory  bytesize.Size `group:"Views" default:"512MiB" help:"Memory for the scripts of one view."`

	Archive archiveFlags `embed:"" group:"Archivers"`

	WebPort      uint16 `group:"Web page" short:"p" default:"8092" help:"Port of the web page and the HTTP API."`
	WebInterface string `group:"Web page" short:"i" default:"127.0.0.1" help:"Their address."`
	WebDisable   bool   `group:"Web page" short:"x" help:"Serve neither."`
}

// Validate is called by kong.
func (c *serveCmd) Validate() error {
	switch {
	case c.Broker.URL != "" && len(c.Listen) > 0:
		return errors.New("give either --url to join a broker or --listen to embed one")
	case c.MaxDocument <= 0 || c.MaxDocument > maxMaxDocument:
		return errors.New("--max-document must be above 0 and at most 250MiB, so that MQTT can carry a document")
	case c.LogAge <= 0 || c.LogSize != nil && *c.LogSize <= 0:
		return errors.New("--log-age and --log-size must be above 0")
	case c.Node != "" && !c.Cluster.inCluster():
		return errors.New("--node needs --etcd")
	case c.ScriptTimeout <= 0:
		return errors.New("--script-timeout must be above 0")
	case c.Workers < 0:
		return errors.New("--workers cannot be negative")
	}
	return nil
}
