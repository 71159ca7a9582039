package e2e

import (
	"fmt"
	"sync"
	"testing"

	"mqttdb/internal/linear"
	"mqttdb/internal/testbed"
)

func TestRequestsAreLinearizableAcrossRestarts(t *testing.T) {
	t.Parallel()
	testbed.OnBothBrokers(t, func(t *testing.T, broker *testbed.Mosquitto) {
		s := testbed.StartServer(t, broker)
		var history linear.History
		var clients sync.WaitGroup
		stop := make(chan struct{})
		finish := sync.OnceFunc(func() {
			close(stop)
			clients.Wait()
		})
		defer finish()
		for number := range 5 {
			clients.Go(func() {
				asker := testbed.Asker{Addr: func() string { return s.Addr }, Path: fmt.Sprint("client", number)}
				defer asker.Close()
				if err := history.Client(number, 1, asker.Ask, stop); err != nil {
					t.Error(err)
				}
			})
		}
		for _, end := range []func(){s.Kill, s.Stop, s.Kill, s.Kill} {
			awaitMore(t, &history, 200)
			end()
			s.Start()
		}
		awaitMore(t, &history, 200)
		finish()
		if err := history.Check(); err != nil {
			t.Error(err)
		}
	}, testbed.Tuned)
}

func awaitMore(t *testing.T, history *linear.History, requests int) {
	t.Helper()
	want := history.Len() + requests
	testbed.Eventually(t, func() error {
		if made := history.Len(); made < want {
			return fmt.Errorf("%d of %d requests have been answered", made, want)
		}
		return nil
	})
}
