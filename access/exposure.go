package access

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// CheckExposure refuses to open hostPort to the network while there are no users, unless anonymous allows it.
func CheckExposure(ctx context.Context, hostPort string, users *Users, anonymous bool) error {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil || users != nil || anonymous || resolvesToLoopback(ctx, host) {
		return err
	}
	return fmt.Errorf(`refusing to listen on %s: there are no users, so anyone on the network could read and change everything.
Add a user, then start again:
  mqttdb user add NAME --admin
or, on a network that you trust, start with --allow-anonymous`, hostPort)
}

func resolvesToLoopback(ctx context.Context, host string) bool {
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	return err == nil && !slices.ContainsFunc(addresses, func(a netip.Addr) bool { return !a.IsLoopback() })
}

// Origins are the sites whose pages may use the server from a browser, besides its own.
type Origins []string

// ParseOrigins reads origins such as https://panel.example:8443.
func ParseOrigins(texts []string) (Origins, error) {
	var origins Origins
	for _, text := range texts {
		u := parseOrigin(text)
		if u == nil {
			return nil, fmt.Errorf("%q is no origin: give scheme and host, as in https://panel.example", text)
		}
		origins = append(origins, u.String())
	}
	return origins, nil
}

// parseOrigin spells an origin as browsers do, or returns nil.
func parseOrigin(text string) *url.URL {
	u, err := url.Parse(strings.ToLower(text))
	if err != nil || u.Scheme == "" || u.Host == "" || cmp.Or(u.Path, "/") != "/" || strings.Contains(u.Host, "*") {
		return nil
	}
	usual := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return &url.URL{Scheme: u.Scheme, Host: strings.TrimSuffix(u.Host, usual)}
}

// Allow reports whether a request comes from no web page, a listed one, or one on the host that it is sent to.
//
// By DNS rebinding, any site can make its own name lead here. So unless there is a login, which
// such a page lacks, the shared host must be an IP address or localhost.
func (o Origins) Allow(r *http.Request, login bool) bool {
	header, fromPage := r.Header["Origin"]
	if !fromPage {
		return true
	}
	page := parseOrigin(header[0])
	if page == nil {
		return false
	}
	from, to := page.Hostname(), strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	return slices.Contains(o, page.String()) ||
		isLoopback(from) && isLoopback(to) ||
		from == to && (login || net.ParseIP(to) != nil)
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
