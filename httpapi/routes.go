package httpapi

import (
	_ "embed"
	"maps"
	"net/http"
	"slices"
	"strings"

	"mqttdb/internal/fault"
)

// route is one method on one path.
type route struct {
	handle     func(*call) error
	parameters []string // of the query; any other is refused, so a misspelt condition is no blind write
	public     bool     // it needs no login
}

// idPart ends a path in which all that follows is an id. http.ServeMux is of no use here,
// as it removes empty levels and dots.
const idPart = "{id}"

var routes = map[string]map[string]route{
	"/api/req":  {"POST": {handle: (*call).request}},
	"/api/docs": {"GET": {handle: (*call).list, parameters: []string{"filter", "after", "limit"}}},
	"/api/docs/" + idPart: {
		"GET": {handle: (*call).getDocument}, "PUT": {handle: (*call).setDocument},
		"PATCH": {handle: (*call).extendDocument}, "DELETE": {handle: (*call).deleteDocument},
	},
	"/api/views/" + idPart: {
		"GET": {handle: (*call).getView}, "PUT": {handle: (*call).defineView}, "DELETE": {handle: (*call).deleteView},
	},
	"/api/events":       {"GET": {handle: (*call).events, parameters: []string{"filter", "since"}}},
	"/api/ids":          {"GET": {handle: (*call).ids}},
	"/api/session":      {"GET": {handle: (*call).session}},
	"/api/openapi.json": {"GET": {handle: (*call).describe, public: true}},
	"/metrics":          {"GET": {handle: (*call).metrics}},
	healthPath:          {"GET": {handle: (*call).health, public: true}},
}

const healthPath = "/healthz"

func findRoutes(path string) (byMethod map[string]route, id string) {
	for _, prefix := range []string{"/api/docs/", "/api/views/"} {
		if id, found := strings.CutPrefix(path, prefix); found {
			return routes[prefix+idPart], id
		}
	}
	return routes[path], ""
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{Server: s, w: w, r: r}
	defer c.freeRoom()
	c.header("X-Content-Type-Options", "nosniff")
	if err := c.dispatch(); err != nil {
		c.fail(err)
	}
}

func (c *call) dispatch() error {
	path, method := c.r.URL.Path, c.r.Method
	if path != healthPath { // probes use any name, and learn nothing
		if err := c.checkHost(); err != nil {
			return err
		}
	}
	var byMethod map[string]route
	if byMethod, c.id = findRoutes(path); byMethod == nil {
		return c.page()
	}
	c.header("Cache-Control", "no-store")
	if err := c.checkOrigin(); err != nil {
		return err
	}
	if method == http.MethodHead {
		method = http.MethodGet
	}
	route, found := byMethod[method]
	if !found {
		return c.offer(slices.Sorted(maps.Keys(byMethod)))
	}
	if !route.public {
		if err := c.login(); err != nil {
			return err
		}
	}
	if err := c.parseQuery(route.parameters); err != nil {
		return err
	}
	return route.handle(c)
}

// offer answers a method that a path does not have. For OPTIONS that is a browser's preflight.
func (c *call) offer(methods []string) error {
	list := strings.Join(methods, ", ")
	c.header("Allow", list)
	if c.r.Method != http.MethodOptions {
		return withStatus(http.StatusMethodNotAllowed, fault.New(fault.BadRequest, "this path takes %s", list))
	}
	c.header("Access-Control-Allow-Methods", list)
	c.header("Access-Control-Allow-Headers", "Authorization, Content-Type, If-Match, If-None-Match, Last-Event-ID")
	c.header("Access-Control-Max-Age", "600")
	return c.send(http.StatusNoContent, "")
}

func (c *call) health() error {
	if c.stopping.Err() != nil || !c.opts.Ready() {
		return fault.New(fault.Unavailable, "the database is starting, stopping or without its broker")
	}
	return c.send(http.StatusOK, `{"ok":true}`)
}

//go:embed openapi.json
var openAPI string

func (c *call) describe() error { return c.send(http.StatusOK, strings.TrimSpace(openAPI)) }
