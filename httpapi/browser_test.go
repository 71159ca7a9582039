package httpapi

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"mqttdb/internal/testbed"
)

// chromium starts a browser that lasts until the end of the test.
func chromium(t testing.TB) context.Context {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testbed.Need(t, "chromium")),
		chromedp.DisableGPU, chromedp.WindowSize(1300, 900), chromedp.WSURLReadTimeout(testbed.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("lang", "en-US"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	browser, cancel := chromedp.NewContext(allocator)
	t.Cleanup(cancel)
	if err := chromedp.Do(browser); err != nil {
		t.Fatal(err)
	}
	return browser
}

// unbundled is the page as a plain go build has it.
type unbundled struct{ fs.FS }

func (u unbundled) Open(name string) (fs.File, error) {
	if name == editorBundle {
		return nil, fs.ErrNotExist
	}
	return u.FS.Open(name)
}

func withTextAreas(_ *site, opts *Options) { opts.Page = unbundled{opts.Page} }

func withCodeMirror(s *site, opts *Options) {
	if _, err := fs.Stat(opts.Page, editorBundle); err != nil && os.Getenv("CI") != "" {
		s.t.Fatal("CodeMirror is not bundled")
	} else if err != nil {
		s.t.Skip("CodeMirror is not bundled: run go generate ./httpapi/page")
	}
}

// tab shows the page of a site. An exception or a breach of the policy fails the test.
type tab struct {
	*site
	ctx context.Context
}

func openTab(browser context.Context, s *site) *tab {
	ctx, cancel := chromedp.NewContext(browser)
	b := &tab{s, ctx}
	b.check(chromedp.Do(ctx))
	messages := chromedp.Console(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			if (m.IsException() || m.Type == "error") && m.Source != "network" {
				s.t.Errorf("in the browser: %s", m)
			}
		}
	})
	s.t.Cleanup(func() {
		cancel()
		watching.Wait()
	})
	return b
}

func (b *tab) run(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testbed.Patience)
	defer cancel()
	b.check(chromedp.Do(ctx, steps...))
}

func (b *tab) visit(path string) {
	b.t.Helper()
	b.run(chromedp.Navigate(b.URL() + path))
}

func (b *tab) evaluate(expression string) (any, error) {
	return chromedp.Run(b.ctx, chromedp.Evaluate[any](expression, chromedp.EvalAwaitPromise))
}

// awaitValue waits until what an expression gives, as text, passes a test.
func (b *tab) awaitValue(expression, wanted string, passes func(got, wanted string) bool) {
	b.t.Helper()
	testbed.Eventually(b.t, func() error {
		got, err := b.evaluate(expression)
		if err != nil || !passes(fmt.Sprint(got), wanted) {
			text, _ := b.evaluate("document.body.innerText")
			return fmt.Errorf("%s\ngives %.500s, want %q. The page says:\n%.1500s", expression, fmt.Sprint([]any{got, err}), wanted, text)
		}
		return nil
	})
}

func (b *tab) await(expression, want string) {
	b.t.Helper()
	b.awaitValue(expression, want, func(got, want string) bool { return got == want })
}

func quote(text string) string { return string(must(json.Marshal(text))) }

// visible is an expression for the elements of a selector that show.
func visible(selector string) string {
	return "[...document.querySelectorAll(" + quote(selector) + ")].filter(e => e.checkVisibility())"
}

func texts(selector string) string { return visible(selector) + `.map(e => e.innerText).join("|")` }

// sees waits for a text within the elements of a selector.
func (b *tab) sees(selector, text string) {
	b.t.Helper()
	b.awaitValue(texts(selector), text, strings.Contains)
}

// click uses the mouse on the control or row with that text.
func (b *tab) click(text string) {
	b.t.Helper()
	controls := visible(":is(body:not(:has(dialog)), dialog) :is(button:enabled, a, a .name, option)")
	target := controls + ".findLast(e => e.textContent.split(' · ')[0] === " + quote(text) + ")"
	b.await("Boolean("+target+")", "true")
	place := must(b.evaluate("{ const e = " + target + "; e.scrollIntoView({block: 'center'}); e.getBoundingClientRect().toJSON() }")).(map[string]any)
	b.run(chromedp.MouseClickXY(place["x"].(float64)+place["width"].(float64)/2, place["y"].(float64)+place["height"].(float64)/2))
}

// enter types over what the control of an expression holds.
func (b *tab) enter(control, text string) {
	b.t.Helper()
	b.await("{ const e = "+control+"; e.focus(); e.matches(':focus') }", "true")
	b.press("a", chromedp.ModifierCtrl)
	must(chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text}))
}

func (b *tab) press(keys string, modifiers ...chromedp.Modifier) {
	b.t.Helper()
	b.run(chromedp.KeyEvent(keys, chromedp.KeyModifiers(modifiers...)))
}

func first(selector string) string { return visible(selector) + "[0]" }

// editor returns expressions for the parts of the editor with that label.
func (b *tab) editor(label string) (control, text, markedLine string) {
	frame := first(`.editor[data-name="` + label + `"]`)
	if _, plain := b.opts.Page.(unbundled); plain {
		area := frame + ".querySelector('textarea')"
		return area, area + ".value", "Number(" + frame + ".querySelector('.marked:not([hidden])')?.style.getPropertyValue('--at') ?? 0)"
	}
	content := frame + ".firstChild.shadowRoot.querySelector('.cm-content')"
	lines := "[..." + content + ".children]"
	return content, lines + `.map(e => e.textContent).join("\n")`, lines + ".findIndex(e => e.matches('.marked')) + 1"
}

// stores waits until a document has that body.
func (s *site) stores(id, body string) {
	s.t.Helper()
	testbed.Eventually(s.t, func() error {
		if doc := s.opts.DB.Snapshot().Docs().Get(id); doc != nil {
			return differs(doc.Body(), body)
		}
		return differs("", body)
	})
}
