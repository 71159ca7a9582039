package image_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"mqttdb/archive/image"
	"mqttdb/archive/sink"
)

func TestNames(t *testing.T) {
	a := start(t)
	a.write(message(0, small(1)), message(1, small(1)), message(2, small(2)), document("../x", 4, `"a/b":%q`, small(3)))
	expect(t, a.files(), "%2E.%2Fx_4_a%2Fb.png", "image_2026-03-04_05-06-07-089.1.png", "image_2026-03-04_05-06-07-089.2.png", "image_2026-03-04_05-06-07-089.png")

	a = start(t, pattern("{topic}/%Y/{prefix}-{field}.{ext}"), format("jpeg"), func(c *image.Config) { c.FilePrefix, c.Path, c.Dir = "door", c.Dir, "" })
	a.write(message(0, small(1)))
	expect(t, a.files(), "cam%2F1/2026/door-self.jpeg")
}

func TestALinkLeadsNowhere(t *testing.T) {
	a, outside := start(t, pattern("{id}/a.{ext}")), t.TempDir()
	if err := os.Symlink(outside, filepath.Join(a.dir(), "out")); err != nil {
		t.Skip(err)
	}
	_, err := a.Write(t.Context(), []sink.Record{document("out", 0, `"a":%q`, small(1))})
	if entries, _ := os.ReadDir(outside); err == nil || len(entries) > 0 {
		t.Errorf("error %v, outside %v", err, entries)
	}
}

func TestWhereImagesAreFound(t *testing.T) {
	photo := asJPEG(halves(8, 8))
	encoded := base64.StdEncoding.EncodeToString([]byte(photo))
	a := start(t, pattern("{field}.{ext}"))
	expect(t, a.write(
		message(0, object(`"plain":%q,"name":"BMW 320d and more text","n":1,"deep":{"a":%q}`, photo, photo)),
		message(1, fmt.Sprintf(`{"uri":"data:image/png;base64,%s","url":%q,"wrapped":"%s\r\n%s\n"}`,
			encoded, base64.RawURLEncoding.EncodeToString([]byte(photo)), encoded[:76], encoded[76:])),
		message(2, object(`"broken":%q,"good":%q`, photo[:100], photo)),
		message(3, "not JSON"), message(4, `[1]`), message(5, `null`), message(6, `{"a":"http://cam.example/a.jpg"}`), message(7, ""),
	), "2 dead: broken image", "3 dead: neither an image nor JSON",
		"4 skipped: no image in it", "5 skipped: no image in it", "6 skipped: no image in it", "7 skipped: no image in it")
	expect(t, a.files(), "good.jpeg", "plain.jpeg", "uri.jpeg", "url.jpeg", "wrapped.jpeg")
	for _, name := range a.files() {
		if a.read(name) != photo {
			t.Errorf("%s differs", name)
		}
	}

	a = start(t, pattern("{field}.{ext}"), func(c *image.Config) { c.Fields = []string{"cam.frames.1", "b"} })
	expect(t, a.write(
		message(0, object(`"other":%q,"cam":{"frames":[0,%q]},"b":"%%%%%%%%"`, photo, photo)),
		message(1, `{"b":"`+encoded[:40]+`!"}`), message(2, `{"b":null}`), message(3, `{"b":5}`),
	), "0 dead: no image", "1 dead: bad base64", "2 skipped: no image in it", "3 dead: no image")
	expect(t, a.files(), "cam.frames.1.jpeg")
}

func TestOnlyChangedImagesAreWritten(t *testing.T) {
	a := start(t)
	expect(t, a.write(
		document("d", 0, `"a":%q,"b":%q`, small(1), small(2)),
		document("d", 1, `"a":%q,"b":%q`, small(1), small(3)),
		document("e", 0, `"a":%q`, small(1)),
	))
	a.restart()
	a.restart()
	expect(t, a.write(
		document("d", 2, `"n":1,"a":%q,"b":%q`, small(1), small(3)),
		sink.Record{ID: "d", Own: true},
		document("d", 3, `"a":%q`, small(1)),
	), "0 skipped: no image of the document has changed", "1 skipped: no image in it")
	expect(t, a.files(), "d_0_a.png", "d_0_b.png", "d_1_b.png", "d_3_a.png", "e_0_a.png")
}

func TestTheLedgerStaysSmall(t *testing.T) {
	a := start(t, pattern("{rev}.{ext}"))
	var batch []sink.Record
	for rev := range 600 {
		batch = append(batch, document("flips", rev, `"a":%q`, small(1)[:20]), sink.Record{ID: "flips"})
	}
	a.write(append(batch, document("stays", 0, `"a":%q`, small(1)))...)
	a.write(message(0, `{}`))
	if info, err := os.Stat(filepath.Join(a.state, "images.jsonl")); err != nil || info.Size() > 200 {
		t.Errorf("%+v, %v", info, err)
	}
	a.restart()
	expect(t, a.write(document("stays", 1, `"a":%q`, small(1))), "0 skipped: no image of the document has changed")
}

func TestCrashesLeaveTheSameFiles(t *testing.T) {
	var records []sink.Record
	for n := range 3 {
		records = append(records, message(n, small(1)), document("d", n, `"a":%q`, small(2+n/2)))
	}
	clean := start(t)
	clean.write(records...)

	for saved := range records {
		for _, written := range []int{saved + 1, len(records)} {
			a := start(t)
			a.write(records[:saved]...)
			for range 2 {
				if _, err := a.Write(t.Context(), records[saved:written]); err != nil {
					t.Fatal(err)
				}
				a.restart()
			}
			a.write(records[saved:]...)
			a.restart()
			expect(t, a.files(), clean.files()...)
		}
	}
}

func TestUndoTakesOnlyItsOwn(t *testing.T) {
	a := start(t, pattern("a.{ext}"))
	a.put("a.png", small(1))
	if _, err := a.Write(t.Context(), []sink.Record{message(0, small(1)), message(1, small(1)), message(2, small(1))}); err != nil {
		t.Fatal(err)
	}
	a.put("a.2.png", "edited since")
	if err := os.Rename(filepath.Join(a.dir(), "a.3.png"), filepath.Join(a.dir(), ".a.3.png.tmp")); err != nil { // killed before the rename
		t.Fatal(err)
	}
	a.restart()
	expect(t, a.files(), "a.2.png", "a.png")

	a.write(message(0, small(1)))
	a.checkpoint = nil
	a.restart()
	expect(t, a.files(), "a.1.png", "a.2.png", "a.png")
}

func TestAFolderThatIsRemovedOrMovedComesBack(t *testing.T) {
	for _, takeAway := range []func(string) error{os.RemoveAll, func(dir string) error { return os.Rename(dir, dir+".old") }} {
		a := start(t, pattern("a.{ext}"))
		if err := takeAway(a.dir()); err != nil {
			t.Skip(err) // Windows keeps an open folder
		}
		a.write(message(0, small(1)))
		expect(t, a.files(), "a.png")
	}
}

func TestArchiversShareAFolder(t *testing.T) {
	first := start(t, pattern("a.{ext}"), func(c *image.Config) { c.MaxCount = 5 })
	second := start(t, pattern("a.{ext}"), func(c *image.Config) { c.Dir = first.config.Dir })
	var both sync.WaitGroup
	for i, a := range []*archiver{first, second} {
		both.Go(func() {
			if _, err := a.Write(t.Context(), slices.Repeat([]sink.Record{message(0, small(i+1))}, 30)); err != nil {
				t.Error(err)
			}
		})
	}
	both.Wait()
	if err := first.Expire(time.Now()); err != nil {
		t.Fatal(err)
	}
	counts := map[string]int{}
	for _, name := range first.files() {
		counts[first.read(name)]++
	}
	if counts[small(1)] != 5 || counts[small(2)] != 30 || len(counts) != 2 {
		t.Errorf("%d and %d files of %d", counts[small(1)], counts[small(2)], len(first.files()))
	}
}

func TestExpiry(t *testing.T) {
	for want, c := range map[string]struct {
		with  option
		after time.Duration
	}{
		"0.png 1.png 2.png foreign.png": {func(*image.Config) {}, 71 * time.Hour},
		"foreign.png":                   {func(*image.Config) {}, 73 * time.Hour},
		"1.png 2.png foreign.png":       {func(c *image.Config) { c.MaxAge, c.MaxCount = 0, 2 }, 1000 * time.Hour},
	} {
		a := start(t, pattern("{rev}.{ext}"), c.with)
		a.put("foreign.png", small(1))
		for rev := range 3 {
			a.write(document("d", rev, `"a":%q`, small(rev+1)))
		}
		a.restart()
		if err := a.Expire(time.Now().Add(c.after)); err != nil {
			t.Fatal(err)
		}
		expect(t, a.files(), strings.Fields(want)...)
		if !strings.Contains(a.log.String(), fmt.Sprintf("maxAge=%s maxCount=%d", time.Duration(a.config.MaxAge), a.config.MaxCount)) {
			t.Errorf("log: %s", &a.log)
		}
	}
}

func TestPreview(t *testing.T) {
	a := start(t, resize(4, 2), func(c *image.Config) { c.Upload.URL = "http://127.0.0.1/SECRET" })
	text, err := a.Preview(document("d", 1, `"a":%q`, small(2)))
	if err != nil || !strings.HasPrefix(text, "d_1_a.png: 4x2, ") || !strings.Contains(text, "upload to 127.0.0.1: d_1_a.png") {
		t.Errorf("%s, %v", text, err)
	}
	expect(t, a.files())
}

func TestValuesFromText(t *testing.T) {
	var (
		size    image.Size
		age     image.Hours
		timeout image.Milliseconds
	)
	for text, want := range map[string]string{"1280x720": "1280x720", "64 X 0": "64x0", "0x0": "", "12": "", "-1x5": "", "70000x1": ""} {
		if err := size.UnmarshalText([]byte(text)); (err != nil) != (want == "") || err == nil && size.String() != want {
			t.Errorf("%s: %v, %v", text, size, err)
		}
	}
	for text, want := range map[string]time.Duration{"72": 72 * time.Hour, "0.5": 30 * time.Minute, "0": 0, "90m": 90 * time.Minute, "2d": 48 * time.Hour} {
		if err := age.UnmarshalText([]byte(text)); err != nil || time.Duration(age) != want {
			t.Errorf("%s: %v, %v", text, age, err)
		}
	}
	if err := timeout.UnmarshalText([]byte("5000")); err != nil || time.Duration(timeout) != 5*time.Second {
		t.Errorf("5000: %v, %v", timeout, err)
	}
}

func TestBadSettingsNameTheirKey(t *testing.T) {
	for want, change := range map[string]option{
		"dir: must name":                        func(c *image.Config) { c.Dir, c.Upload.URL = "", "" },
		"path: is another name":                 func(c *image.Config) { c.Path = "b" },
		"fields:":                               func(c *image.Config) { c.Fields = []string{""} },
		"format: must be one of keep, jpeg":     format("gif"),
		"pattern: unknown":                      pattern("{table}"),
		"pattern: must name a file inside":      pattern("../a"),
		"quality:":                              func(c *image.Config) { c.Quality = 0 },
		"maxAge:":                               func(c *image.Config) { c.MaxAge = -1 },
		"maxCount:":                             func(c *image.Config) { c.MaxCount = -1 },
		"maxPixels:":                            func(c *image.Config) { c.MaxPixels = 0 },
		"resize: image too large":               resize(10_000, 10_000),
		"thumbnail:":                            func(c *image.Config) { c.Resize.Width, c.Thumbnail.Width = 1, 1 },
		"upload.url: must be a URL":             func(c *image.Config) { c.Upload.URL, c.Upload.Method = "", "PUT" },
		"upload.method: must be one of POST":    func(c *image.Config) { c.Upload.Method = "SEND" },
		"upload.bodyType: must be one of":       func(c *image.Config) { c.Upload.BodyType = "json" },
		"upload.formData: needs bodyType":       func(c *image.Config) { c.Upload.FormData = map[string]string{"a": "b"} },
		"upload.headers:":                       func(c *image.Config) { c.Upload.Headers = map[string]string{"A": "b\r\nC: d"} },
		"upload.fileName: unknown":              func(c *image.Config) { c.Upload.FileName = "{x}" },
		"upload.fileFieldName: must not be emp": func(c *image.Config) { c.Upload.FileFieldName = "" },
		"upload.timeout:":                       func(c *image.Config) { c.Upload.Timeout = 0 },
		"upload.tls":                            func(c *image.Config) { c.Upload.TLS.CA = "absent.pem" },
	} {
		config := image.DefaultConfig()
		config.Dir, config.Upload.URL = "a", "http://127.0.0.1"
		change(&config)
		if err := config.Validate(); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
