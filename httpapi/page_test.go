package httpapi

import (
	_ "embed"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"mqttdb/db"
)

func TestPage(t *testing.T) {
	t.Parallel()
	browser := chromium(t)
	type setup = []func(*site, *Options)
	for _, flow := range []struct {
		name  string
		play  func(*tab)
		setup setup
	}{
		{"first steps", firstSteps, setup{withTextAreas, withParts}},
		{"editing in text areas", editing, setup{withTextAreas}},
		{"editing in CodeMirror", editing, setup{withCodeMirror}},
		{"expiry", expiry, setup{withTextAreas}},
		{"history", history, nil},
		{"tree", tree, nil},
		{"views in text areas", writingAView, setup{withTextAreas}},
		{"views in CodeMirror", writingAView, setup{withCodeMirror}},
		{"hostile text", hostileText, setup{withTextAreas}},
		{"login", loggingIn, setup{withTextAreas, withUsers}},
		{"status on a phone", statusOnAPhone, setup{withParts}},
		{"another site", anotherSite, nil},
		{"modules", modules, nil},
	} {
		t.Run(flow.name, func(t *testing.T) { flow.play(openTab(browser, serve(t, flow.setup...))) })
	}
}

func firstSteps(b *tab) {
	b.visit("/ui")
	b.sees("main pre", "mosquitto_pub -h 127.0.0.1 -p 1884")
	b.click("Create a document")
	b.enter(first("dialog input"), "a/#")
	b.press(kb.Enter)
	b.sees("dialog", "cannot be a topic")
	b.enter(first("dialog input"), "hall/lamp")
	b.press(kb.Enter)
	b.click("Create")
	b.stores("hall/lamp", "{}")
	b.await(texts(".tree .name"), "hall|lamp")

	b.sees(".facts", "Revision 0")
	b.click("Delete")
	b.sees("dialog", "hall/lamp")
	b.click("Delete")
	b.sees("select", "Deleted")
	b.click("Documents")
	b.click("Add example documents")
	b.sees(".summary", "6 documents")

	b.click("Views")
	for recipe, result := range map[string]string{
		"Count by first level": "example|6", "Low batteries": "example/office/climate|12", "Sum by room": "kitchen|94|office|140",
		"Min, mean and max": "office|1|19|19|19|19", "Top ten": "example/office/desk|140|example/kitchen/fridge|85",
	} {
		b.click(recipe)
		b.sees(".outcome td", result)
	}
}

func editing(b *tab) {
	const long = "12345678901234567890"
	control, text, marked := b.editor("Document")
	b.put("a", `{"n":`+long+`,"2":1.50}`)
	b.visit("/#/docs/a")
	b.await(text, "{\n  \"n\": "+long+",\n  \"2\": 1.50\n}")
	b.put("a", `{"n":`+long+`}`)
	b.await(text, "{\n  \"n\": "+long+"\n}")

	b.enter(control, "{\n\"n\": 1\n\"m\": 2}")
	b.sees(".state", "Line 3: Expected a comma")
	b.await(marked, "3")
	b.enter(control, `{"n":`+long+`1}`)
	b.click("History") // the edit outlasts the visit
	b.click("Edit")
	b.await(text, `{"n":`+long+`1}`)
	b.press("s", chromedp.ModifierCtrl)
	b.stores("a", `{"n":`+long+`1}`)
	b.sees(".state", "Up to date")

	b.enter(control, `{"n":0}`)
	b.put("a", `{"n":0}`) // the same edit is no conflict
	b.await(text, "{\n  \"n\": 0\n}")
	b.put("a", `{"n":`+long+`1}`)
	b.await(text, "{\n  \"n\": "+long+"1\n}")

	b.enter(control, `{"n":`+long+`1,"mine":1}`)
	b.put("a", `{"n":`+long+`2}`)
	b.sees(".notice ins", long+"2")
	b.click("Keep both and save")
	b.stores("a", `{"n":`+long+`2,"mine":1}`)
	b.sees(".state", "Up to date")

	// A change that the page has not heard of yet: the server must refuse the save.
	b.await(`Object.defineProperty(document, "hidden", {value: true}).dispatchEvent(new Event("visibilitychange"))`, "true")
	b.enter(control, `{"n":"mine"}`)
	b.put("a", `{"n":"theirs"}`)
	b.click("Save")
	b.await(texts(".notice button"), "Discard my edits|Overwrite with mine")
	b.stores("a", `{"n":"theirs"}`)
	b.click("Overwrite with mine")
	b.stores("a", `{"n":"mine"}`)
}

func expiry(b *tab) {
	expires := func() int64 { return b.opts.DB.Snapshot().Docs().Get("a").Expires }
	control, text, _ := b.editor("Document")
	b.want(`POST /api/req {"op":"set","id":"a","doc":{},"ttl":3600}`, 200, "")
	b.visit("/#/docs/a")
	b.await(text, "{}")
	// A heartbeat is no change, so the page does not hear of it.
	b.want(`POST /api/req {"op":"set","id":"a","doc":{},"ttl":7200}`, 200, "")
	want := expires()
	b.enter(control, `{"n":1}`)
	b.click("Save")
	b.stores("a", `{"n":1}`)
	if got := expires(); got != want {
		b.t.Fatalf("it expires at %d, want %d", got, want)
	}
	b.sees(".facts", "Expires")
	b.await("Date.parse("+first(".facts time")+".dateTime) === "+fmt.Sprint(want), "true")
	b.put("a", `{"n":2}`)
	b.await(texts(".facts time"), "")
}

func history(b *tab) {
	for i, celsius := range []int{19, 23, 21} {
		b.put("room", fmt.Sprintf(`{"serial":9007199254740993,"air":{"celsius":%d},"step":%d}`, celsius, i))
	}
	b.visit("/#/docs/room?history")
	b.await(first(".line-chart svg")+".ariaLabel", "air.celsius: 3 values from 19 to 23")
	b.click("#1")
	b.await(texts(".diff :is(del, ins)"), `    "celsius": 19|    "celsius": 23|  "step": 0|  "step": 1`)
	b.click("Restore this version")
	b.stores("room", `{"serial":9007199254740993,"air":{"celsius":23},"step":1}`)
	b.await(first(".line-chart svg")+".ariaLabel", "air.celsius: 4 values from 19 to 23")

	b.want("DELETE /api/docs/room", 204, "")
	b.sees(".facts", "Not stored")
	b.sees("select", "Deleted")
	b.click("#0")
	b.click("Restore this version")
	b.stores("room", `{"serial":9007199254740993,"air":{"celsius":19},"step":0}`)
}

func tree(b *tab) {
	const rows = ".tree .name"
	b.fill("plant/dev%d/state", 3000, "{}")
	b.put("hall", "{}", "hall/lamp", "{}")
	b.visit("/")
	b.await(texts(rows), "hall|plant")
	b.click("plant")
	b.sees(rows, "plant|dev0|dev1|dev2|")
	b.await(visible(rows)+".length < 100", "true")
	b.press(kb.End + kb.ArrowRight + kb.ArrowRight + kb.Enter)
	b.sees("h1", "plant/dev2999/state")

	b.press("/")
	b.await("document.activeElement.type", "search")
	b.enter("document.activeElement", "+/dev7/#")
	b.await(texts(rows), "plant/dev7/state")
	b.put("yard/dev7", "{}")
	b.want("DELETE /api/docs/plant/dev7/state", 204, "")
	b.await(texts(rows+", .summary"), "yard/dev7|1 of 3,002 documents")
	b.enter(first("aside input"), "LAMP")
	b.press(kb.Enter)
	b.sees("h1", "hall/lamp")
}

func writingAView(b *tab) {
	control, _, marked := b.editor("Map")
	b.put("a", `{"room":"hall","state":{"watts":5}}`, "b", `{"room":"attic"}`, "c", `{"room":"attic","state":{"watts":7}}`)
	b.visit("/#/views?new")
	b.click("Sum by room")
	b.enter(control, "const key = this.room;\nemit(key, this.state.watts);")
	b.sees(".outcome .notice a", "b")
	b.sees(".outcome .notice pre", `"room": "attic"`)
	b.await(marked, "2")
	b.enter(control, "emit(this.room, this.state?.watts ?? 0);")
	b.await(texts(".bar-chart :is(span, b)"), "attic|7|hall|5")
	b.await(marked, "0")
	b.check(differs(b.opts.DB.Snapshot().Table(db.Queries).Len(), 0))

	b.enter(first("[name=id]"), "power/rooms")
	b.click("Save view")
	b.sees(".facts", "Incremental")
	b.want("GET /api/views/power/rooms", 200, `{"key":"hall","value":5}`)
	b.put("d", `{"room":"hall","state":{"watts":10}}`)
	b.await(texts(".outcome td"), "attic|7|hall|15")

	b.enter(control, "emit(1);")
	b.want(`PUT /api/views/power/rooms {"map":"emit(2)"}`, 200, "")
	b.click("Save view")
	b.sees("dialog", "changed by somebody else")
	b.click("Cancel")
	b.want("GET /api/views/power/rooms", 200, `"result":[2,`)
}

func hostileText(b *tab) {
	const markup = `<img src=x onerror=alert(1)>"'&amp;?%41`
	id := markup + "//../__proto__"
	b.put(id, `{"n":1}`, id, fmt.Sprintf(`{%s:1,"text":%[1]s}`, quote(markup)))
	b.want("PUT /api/views/"+url.PathEscape(markup)+` {"map":"throw this.text"}`, 200, "")
	b.want(`PUT /api/views/rows {"map":"emit({[this.text]: this.text, n: 1})"}`, 200, "")
	showsAsText := func(selector, text string) {
		b.t.Helper()
		b.sees(selector, text)
		b.await(`document.querySelectorAll("main img").length`, "0")
	}
	b.visit("/")
	showsAsText(".tree .name", markup+"|empty level|..|__proto__")
	b.click("__proto__")
	showsAsText("h1", id)
	b.sees(".facts", "Revision 1")
	b.click("History")
	showsAsText(".diff", "<img src=x")
	b.click("Views")
	b.click("rows")
	showsAsText(".outcome :is(.bar-chart span, th, td)", markup+"|"+markup+"|n|"+markup)
	b.click(markup)
	showsAsText(".notice :is(strong, a)", markup+"|"+id)
	b.click("Status")
	showsAsText("td small", markup)
}

func loggingIn(b *tab) {
	logIn := func(name, password string) {
		b.enter(first("[name=username]"), name)
		b.enter(first("[name=password]"), password)
		b.press(kb.Enter)
	}
	b.put("lamp/own", "{}", "door/secret", "{}")
	b.want(`PUT /api/views/lamp/count {"map":"emit(1)","reduce":"_count"}`, 200, "", b.as("boss"))
	b.visit("/#/docs/door/secret")
	logIn("lamp", "wrong")
	b.sees("dialog", "wrong user name or password")
	logIn("lamp", b.passwords["lamp"])
	b.sees(".notice", "lamp may not read door/secret")
	b.await(texts(".tree .name"), "lamp|own")
	b.await("JSON.stringify(localStorage).includes("+quote(b.passwords["lamp"])+")", "false")

	// A login that ends costs no edit.
	control, _, _ := b.editor("Document")
	b.click("own")
	b.enter(control, `{"on":true}`)
	b.await("localStorage.clear(), 1", "1")
	logIn("lamp", b.passwords["lamp"])
	b.click("Save")
	b.stores("lamp/own", `{"on":true}`)

	b.click("Views")
	b.click("lamp/count")
	b.await(texts(".outcome td, .editor, main button"), "2")
	b.click("Log out")
	b.sees("dialog", "Log in")
	b.await(visible("main")+".length", "0")
}

func statusOnAPhone(b *tab) {
	b.put("a/"+strings.Repeat("long", 40), `{"n":1}`)
	b.run(chromedp.EmulateViewport(360, 700))
	fits := func() {
		b.t.Helper()
		b.await(visible("html, .detail")+".every(e => e.scrollWidth <= innerWidth)", "true")
	}
	b.visit("/#/status")
	b.sees("td", "south (this node)|Follower|4|5")
	b.sees("td", "no route to host|41|9|0|3")
	b.sees(".tile", "7 clients")
	fits()
	b.click("Documents")
	b.click(strings.Repeat("long", 40))
	b.sees(".state", "Up to date")
	b.await(visible(".tree")+".length", "0")
	fits()
	b.close()
	b.sees(".top-bar", "Offline")
}

func anotherSite(b *tab) {
	b.put("secret", "{}")
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html>") }))
	defer other.Close()
	ctx, cancel := chromedp.NewContext(b.ctx) // a tab whose console may complain
	defer cancel()
	stranger := &tab{b.site, ctx}
	b.check(chromedp.Do(ctx, chromedp.Navigate(other.URL)))
	stranger.await("fetch("+quote(b.URL()+"/api/docs/secret")+").then(r => r.text(), () => 'refused')", "refused")
	stranger.await("fetch("+quote(b.URL()+"/api/req")+`, {method: "POST", mode: "no-cors", body: '{"op":"delete","id":"secret"}'}).then(() => 'sent')`, "sent")
	b.stores("secret", "{}")
}

//go:embed testdata/properties.js
var properties string

// modules holds the page's own algorithms to simple models.
func modules(b *tab) {
	b.visit("/")
	b.await(properties, "ok")
}
