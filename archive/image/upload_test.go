package image_test

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mqttdb/archive/image"
	"mqttdb/archive/sink"
)

// receiver answers with the statuses in turn and then with 200, and passes on what it makes of each request.
func receiver(t *testing.T, describe func(*http.Request) string, statuses ...int) (*httptest.Server, func() []string) {
	requests, answers := make(chan string, 100), make(chan int, len(statuses))
	for _, status := range statuses {
		answers <- status
	}
	close(answers)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- describe(r)
		if status, ok := <-answers; ok {
			http.Error(w, "not with "+r.Header.Get("X-Key"), status)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(server.Close)
	return server, func() (got []string) {
		for len(requests) > 0 {
			got = append(got, <-requests)
		}
		return got
	}
}

func TestUploadAsBinary(t *testing.T) {
	server, received := receiver(t, func(r *http.Request) string {
		body, _ := io.ReadAll(r.Body)
		return fmt.Sprint(r.Method, " ", r.URL, " ", r.Header.Get("Content-Type"), " ", r.Header.Get("X-Key"), " ", string(body) == small(1))
	})
	server.Start()
	a := start(t, func(c *image.Config) {
		c.Dir, c.Upload.URL, c.Upload.Headers = "", server.URL+"/in?a=b", map[string]string{"x-key": "k"}
	})
	expect(t, a.write(message(0, small(1))))
	expect(t, received(), "POST /in?a=b image/png k true")
}

func TestUploadAsForm(t *testing.T) {
	server, received := receiver(t, func(r *http.Request) string {
		file, header, err := r.FormFile("photo")
		if err != nil {
			return err.Error()
		}
		body, _ := io.ReadAll(file)
		return fmt.Sprint(r.Method, " ", header.Filename, " ", header.Header.Get("Content-Type"), " ", r.FormValue("site"), " ", string(body) == small(1))
	})
	server.Start()
	for _, name := range []string{"", "{topic}.{ext}"} {
		a := start(t, func(c *image.Config) {
			c.Upload.URL, c.Upload.Method, c.Upload.BodyType = server.URL, "put", "formdata"
			c.Upload.FileFieldName, c.Upload.FileName, c.Upload.FormData = "photo", name, map[string]string{"site": "north"}
		})
		a.write(document("a\"\r\nb", 1, `"f":%q`, small(1)))
	}
	expect(t, received(), "PUT a%22%0D%0Ab_1_f.png image/png north true", "PUT cam%2F1.png image/png north true")
}

func TestUploadFailures(t *testing.T) {
	server, received := receiver(t, func(r *http.Request) string { return r.Header.Get("Idempotency-Key") }, 400, 413, 503, 401, 415, 422)
	server.Start()
	a := start(t, pattern("a.{ext}"), func(c *image.Config) {
		c.Upload.URL, c.Upload.Headers = server.URL, map[string]string{"X-Key": "SECRET"}
	})
	var batch []sink.Record
	for n := range 5 {
		batch = append(batch, message(n, small(1)))
	}
	for _, status := range []string{"503", "401"} {
		if _, err := a.Write(t.Context(), batch); !strings.HasSuffix(fmt.Sprint(err), status+": not with ***") {
			t.Fatalf("got %v", err)
		}
	}
	checkpoint := a.checkpoint
	expect(t, a.write(batch...), "0 dead: upload refused", "1 dead: upload refused", "2 dead: upload refused", "3 dead: upload refused")
	expect(t, a.files(), "a.1.png", "a.2.png", "a.3.png", "a.4.png", "a.png")
	keys := received()

	a.checkpoint = checkpoint
	a.restart()
	a.write(batch...)
	again := received()
	expect(t, keys, again[0], again[1], again[2], again[2], again[2], again[3], again[4])
	if again[0] == again[1] {
		t.Error("two messages share a key")
	}
}

func TestUploadVerifiesTheServer(t *testing.T) {
	server, received := receiver(t, func(r *http.Request) string { return r.Method })
	server.StartTLS()
	a := start(t, func(c *image.Config) { c.Upload.URL = server.URL })
	if _, err := a.Write(t.Context(), []sink.Record{message(0, small(1))}); !strings.Contains(fmt.Sprint(err), "certificate") {
		t.Errorf("got %v", err)
	}
	ca := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(ca, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	start(t, func(c *image.Config) { c.Upload.URL, c.Upload.TLS.CA = server.URL, sink.Path(ca) }).write(message(0, small(1)))
	expect(t, received(), "POST")
}

func TestUploadTimeout(t *testing.T) {
	release := make(chan string)
	server, _ := receiver(t, func(*http.Request) string { return <-release })
	server.Start()
	defer close(release)
	a := start(t, func(c *image.Config) {
		c.Upload.URL, c.Upload.Timeout = server.URL, image.Milliseconds(time.Millisecond)
	})
	if _, err := a.Write(t.Context(), []sink.Record{message(0, small(1))}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
