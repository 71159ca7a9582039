package main

import (
	"context"
	"errors"
	"io"

	"mqttdb/db"
	"mqttdb/internal/bytesize"
	"mqttdb/internal/tlsconfig"
	"mqttdb/mqttapi/external"
	"mqttdb/store"
	"mqttdb/store/etcd"
	"mqttdb/views"
)

// logShare is the part of etcd's quota that the change log gets by default. Each commit costs etcd
// more than its own bytes, and two checkpoints must fit beside the log.
const logShare = 8

// etcdFlags is the flags of a command that can keep the database in etcd.
type etcdFlags struct {
	Etcd         []string      `placeholder:"URL" help:"Keep the database in this etcd: http:// or https://[user:password@]host[:port], with commas between its members."`
	EtcdUsername string        `placeholder:"NAME" help:"Login on etcd."`
	EtcdPassword string        `placeholder:"TEXT" help:"Its password. Other users of the machine can see a flag, so prefer the variable."`
	EtcdCA       string        `name:"etcd-ca" type:"path" placeholder:"FILE" help:"Trust these certificates (PEM) in place of the system's."`
	EtcdCert     string        `type:"path" placeholder:"FILE" help:"Client certificate (PEM)."`
	EtcdKey      string        `type:"path" placeholder:"FILE" help:"Its private key (PEM), unless --etcd-cert holds it."`
	EtcdQuota    bytesize.Size `default:"2GiB" help:"The --quota-backend-bytes of an etcd before 3.6, which does not tell it."`
}

func (f etcdFlags) inCluster() bool { return len(f.Etcd) > 0 }

func (f etcdFlags) options(a *app, node string, maxDocument int) etcd.Options {
	return etcd.Options{
		Endpoints: f.Etcd, Username: f.EtcdUsername, Password: f.EtcdPassword, Quota: int64(f.EtcdQuota),
		TLS:  tlsconfig.Options{CA: f.EtcdCA, Cert: f.EtcdCert, Key: f.EtcdKey},
		Name: a.Name, Node: node, MaxValue: db.MaxValue(maxDocument), Logger: a.log,
	}
}

// storage is an open store of either kind.
type storage interface {
	store.Store
	io.Closer
}

// node is the storage of a server in a cluster.
type node struct {
	*etcd.Store
	folder io.Closer
}

func (n *node) Close() error { return errors.Join(n.Store.Close(), n.folder.Close()) }

func (c *serveCmd) openStorage(ctx context.Context, a *app) (_ storage, err error) {
	if !c.Cluster.inCluster() {
		return store.Open(a.dir(), store.Options{MaxValue: db.MaxValue(int(c.MaxDocument)), Logger: a.log})
	}
	n := new(node)
	if c.Node, n.folder, err = store.ClaimNode(a.dir(), c.Node); err != nil {
		return nil, err
	}
	if err = c.chooseBroker(ctx, a); err == nil {
		opts := c.Cluster.options(a, c.Node, int(c.MaxDocument))
		if opts.Broker = "embedded"; c.Broker.URL != "" {
			opts.Broker, opts.ClientID = "outside", c.ClientID
		}
		n.Store, err = etcd.Open(ctx, opts)
	}
	if err != nil {
		return nil, errors.Join(err, n.folder.Close())
	}
	c.node = n
	return n, nil
}

func (c *serveCmd) logSize() int64 {
	size := int64(db.DefaultLogSize)
	if c.LogSize != nil {
		size = int64(*c.LogSize)
	} else if c.node != nil {
		size = c.node.Quota() / logShare
	}
	return min(size, store.MaxSize/2) // the rest is for checkpoints and garbage
}

// leadership joins what an outside broker's client needs in a cluster.
func (c *serveCmd) leadership(engine *views.Engine) external.Cluster {
	if c.node == nil {
		return nil
	}
	return struct {
		*node
		*views.Engine
	}{c.node, engine}
}

type releaseCmd struct {
	Node    string    `arg:"" help:"The node that is gone, as status names it."`
	Cluster etcdFlags `embed:"" group:"Cluster"`
}

func (c *releaseCmd) Run(ctx context.Context, a *app) error {
	if !c.Cluster.inCluster() {
		return errors.New("give the cluster's --etcd")
	}
	cluster, err := etcd.Visit(ctx, c.Cluster.options(a, "", 0))
	if err != nil {
		return err
	}
	hold, err := cluster.Release(c.Node)
	if err == nil {
		a.say("Released the node %s. Its archiver %s has the changes up to rev %d, and the log no longer keeps the later ones for it.",
			hold.Node, hold.Archiver, hold.Rev)
	}
	return errors.Join(err, cluster.Close())
}
