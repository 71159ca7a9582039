package main

import (
	"fmt"
	"net"
	"net/url"
	"strings"

	"mqttdb/db"
	"mqttdb/mqttapi/external"
)

// greet says where the database is, and gives commands to try.
func greet(a *app, database *db.DB, b broker, login bool) {
	verb := "listening on"
	if _, joins := b.(*external.Client); joins {
		verb, login = "joining the broker at", false
	}
	urls := b.URLs()
	fmt.Fprintf(a.stdout, "mqttdb is %s %s\nDatabase %s: %d documents in %s\n",
		verb, strings.Join(urls, ", "), a.Name, database.Snapshot().Docs().Len(), a.dir())

	for _, text := range urls {
		address, err := url.Parse(text)
		if err != nil || address.Scheme != "mqtt" {
			continue
		}
		host := address.Hostname()
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = "127.0.0.1"
		}
		at := fmt.Sprintf("-h %s -p %s -t '%s", host, address.Port(), strings.ReplaceAll(a.Name, "'", `'\''`))
		if login {
			at = "-u USER -P PASSWORD " + at
		}
		fmt.Fprintf(a.stdout, "Try:\n  mosquitto_pub %s/set/hello' -m '{\"from\":\"me\"}'\n  mosquitto_sub %s/doc/#' -v\n", at, at)
		return
	}
}
