package httpapi

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"mqttdb/internal/fault"
)

// policy lets the page use its own files and the API, and keeps every string from becoming markup or code.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// editorBundle is the file that go generate adds to the page.
const editorBundle = "bundle/codemirror.js"

// pageTypes does not rely on package mime: some Windows registries call scripts plain text.
var pageTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml",
}

// page serves the files of the web page. They hold no data, so they need no login.
func (c *call) page() error {
	name := cmp.Or(strings.TrimPrefix(c.r.URL.Path, "/"), "index.html")
	if name == "ui" || strings.HasPrefix(name, "ui/") { // where mqttDB has its page
		c.header("Location", cmp.Or(strings.Repeat("../", strings.Count(name, "/")), "./"))
		return c.send(http.StatusFound, "")
	}
	content, err := fs.ReadFile(c.opts.Page, name)
	if err != nil && name != editorBundle { // an empty module in its place leaves the text areas
		return fault.New(fault.NotFound, "there is nothing at this path; /api/openapi.json lists the routes")
	}
	if c.r.Method != http.MethodGet && c.r.Method != http.MethodHead {
		return c.offer([]string{http.MethodGet})
	}
	c.header("Content-Security-Policy", policy)
	c.header("Cross-Origin-Resource-Policy", "same-origin")
	c.header("Referrer-Policy", "same-origin")
	c.header("Content-Type", pageTypes[path.Ext(name)])
	c.header("Cache-Control", "no-cache")
	c.header("Etag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(c.w, c.r, name, time.Time{}, bytes.NewReader(content))
	return nil
}
