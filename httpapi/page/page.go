// Package page holds the web page. It needs no build step; go generate only adds CodeMirror to it.
package page

//go:generate npm ci --silent --no-audit --no-fund
//go:generate npm run --silent bundle

import (
	"embed"
	"io/fs"
)

//go:embed static
var static embed.FS

// Files returns the files of the page.
func Files() fs.FS {
	files, _ := fs.Sub(static, "static") // fails only for a malformed name
	return files
}
