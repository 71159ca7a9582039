package httpapi

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"mqttdb/internal/fault"
)

// checkHost stops DNS rebinding, by which any site can make its own name lead here.
// Where there are users, such a page lacks the login.
func (c *call) checkHost() error {
	if c.opts.Users != nil || c.isOwnName(strings.ToLower((&url.URL{Host: c.r.Host}).Hostname())) {
		return nil
	}
	return fault.New(fault.Forbidden,
		"this server does not know itself as %.80q; use its IP address, add users, or name the site with --allow-origin", c.r.Host)
}

func (s *Server) isOwnName(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" || strings.EqualFold(host, s.opts.Host) {
		return true
	}
	// Only the local network can give out these, and an exposed server without users trusts it.
	if s.exposed && (!strings.Contains(host, ".") || strings.HasSuffix(host, ".local")) {
		return true
	}
	return slices.ContainsFunc(s.opts.Origins, func(origin string) bool {
		u, err := url.Parse(origin)
		return err == nil && u.Hostname() == host
	})
}

// checkOrigin admits programs, the server's own page, and the pages of the listed origins. Another
// port of this host is a stranger too, since a browser may add a remembered password to its requests.
func (c *call) checkOrigin() error {
	origin := c.r.Header.Get("Origin")
	if slices.Contains(c.opts.Origins, origin) {
		c.header("Access-Control-Allow-Origin", origin)
		c.header("Access-Control-Expose-Headers", "ETag")
		return nil
	}
	if isSameOrigin(c.r, origin) {
		c.header("Cross-Origin-Resource-Policy", "same-origin")
		return nil
	}
	return fault.New(fault.Forbidden, "a page on another site may not use this server, unless --allow-origin names it")
}

func isSameOrigin(r *http.Request, origin string) bool {
	// Browsers send this to HTTPS and loopback. It holds behind a proxy that rewrites Host.
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site == "same-origin" || site == "none"
	}
	_, host, _ := strings.Cut(origin, "://")
	return origin == "" || host != "" && strings.EqualFold(host, r.Host)
}
