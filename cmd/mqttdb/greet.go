package main

import (
	"fmt"
	"net"
	"net/url"
	"regexp"
	"strings"

	"mqttdb/db"
	"mqttdb/mqttapi/external"
)

// greet says where the database is, and gives commands to try.
func greet(a *app, database *db.DB, node string, b broker, login bool) {
	verb := "listening on"
	if _, joins := b.(*external.Client); joins {
		verb, login = "joining the broker at", false
	}
	urls, place := b.URLs(), a.dir()
	if node != "" {
		place = "etcd, on the node " + node
	}
	fmt.Fprintf(a.stdout, "mqttdb is %s %s\nDatabase %s: %d documents in %s\n",
		verb, strings.Join(urls, ", "), a.Name, database.Snapshot().Docs().Len(), place)

	for _, text := range urls {
		address, err := url.Parse(text)
		if err != nil || address.Scheme != "mqtt" {
			continue
		}
		host := address.Hostname()
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = "127.0.0.1"
		}
		flags := ""
		if hostPort := net.JoinHostPort(host, address.Port()); hostPort != defaultBroker {
			flags += " --url " + shellWord(hostPort)
		}
		if a.Name != "$db" {
			flags += " --name=" + shellWord(a.Name)
		}
		if login {
			flags += " --username USER --password PASSWORD"
		}
		fmt.Fprintf(a.stdout, "Try:\n  mqttdb set hello '{\"from\":\"me\"}'%s\n  mqttdb list%[1]s\n  mqttdb watch%[1]s\n", flags)
		return
	}
}

// shellWord quotes text if a shell would not leave it alone.
func shellWord(text string) string {
	if regexp.MustCompile(`^[\w./:-]+$`).MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
