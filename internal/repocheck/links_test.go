package repocheck

import (
	"fmt"
	"io/fs"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan  = regexp.MustCompile("`[^`\n]*`")
	link      = regexp.MustCompile(`(?m)(?:\]\(|^\[[^\]]+\]: +|\b(?:src|href)=")([^\s)"]+)`)
	heading   = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	notInSlug = regexp.MustCompile(`[^\pL\pN_ -]`)
)

func TestLinksResolve(t *testing.T) {
	checked := 0
	for _, name := range filesEnding(t, ".md") {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, name), ""), -1) {
			checked++
			if err := follow(t, name, match[1]); err != nil {
				t.Errorf("%s links to %s: %v", name, match[1], err)
			}
		}
	}
	if checked == 0 {
		t.Error("found no links")
	}
}

func prose(t *testing.T, name string) string { return codeBlock.ReplaceAllString(read(t, name), "") }

// follow finds the file and the heading of a relative link on a page.
func follow(t *testing.T, page, link string) error {
	target, err := url.Parse(link)
	if err != nil || target.IsAbs() {
		return err
	}
	if target.Path != "" {
		page = path.Join(path.Dir(page), target.Path)
	}
	if _, err := fs.Stat(repository, page); err != nil || target.Fragment == "" {
		return err
	}
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		if strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-") == target.Fragment {
			return nil
		}
	}
	return fmt.Errorf("%s has no such heading", page)
}
