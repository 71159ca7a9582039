package httpapi

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"mqttdb/internal/testbed"
	"mqttdb/ops"
)

var largest = `{"a":"` + strings.Repeat("x", testMaxDocument-len(`{"a":""}`)) + `"}`

// stall starts uploads of the largest document, and leaves each after so many bytes.
func (s *site) stall(uploads, sent int) (conns []net.Conn) {
	for range uploads {
		conn := must(net.Dial("tcp", s.listener.Addr().String()))
		s.t.Cleanup(func() { _ = conn.Close() })
		s.check(conn.SetDeadline(time.Now().Add(testbed.Patience)))
		fmt.Fprintf(conn, "PUT /api/docs/slow HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", testMaxDocument)
		s.answers(conn, http.StatusContinue) // the server is reading now
		must(fmt.Fprint(conn, largest[:sent]))
		conns = append(conns, conn)
	}
	return conns
}

func (s *site) answers(conn net.Conn, status int) {
	s.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // it ends with conn
	if s.check(err); response.StatusCode != status {
		s.t.Fatalf("got %s, want %d", response.Status, status)
	}
}

func TestSlowUploadsKeepNobodyOut(t *testing.T) {
	const sent = 2 * smallBody
	s := serve(t)
	slow := s.stall(80, sent) // which announce more than there is room for
	s.want("PUT /api/docs/a "+largest, 200, "")
	must(fmt.Fprint(slow[0], largest[sent:]))
	s.answers(slow[0], http.StatusOK)
}

func TestAStalledUploadIsDropped(t *testing.T) {
	t.Parallel()
	s := serve(t)
	s.answers(s.stall(1, 2*smallBody)[0], http.StatusRequestTimeout)
}

func TestMoreUploadsThanThereIsRoomForTakeTurns(t *testing.T) {
	s := serve(t)
	s.check(s.bodies.arrived.Acquire(t.Context(), bodyRoom-testMaxDocument/2))
	s.check(s.bodies.promised.Acquire(t.Context(), bodyRoom-testMaxDocument))
	var uploads sync.WaitGroup
	for range 4 {
		uploads.Go(func() { s.want("PUT /api/docs/a "+largest, 200, "") })
	}
	uploads.Wait()
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	s.check(s.bodies.arrived.Acquire(ctx, testMaxDocument/2)) // all has been given back
	s.check(s.bodies.promised.Acquire(ctx, testMaxDocument))
}

func TestABodyOfUnknownLengthHasTheSameLimit(t *testing.T) {
	const request, limit = `{"op":"status"}`, testMaxDocument + ops.RequestSlack
	s := serve(t)
	for size, want := range map[int]int{smallBody + 1: 200, limit: 200, limit + 1: 413} {
		chunked := io.MultiReader(strings.NewReader(strings.Repeat(" ", size-len(request)) + request))
		response, err := s.client.Post(s.URL()+"/api/req", "", chunked)
		s.check(err)
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("%d bytes: got %s, want %d", size, response.Status, want)
		}
	}
}
