package testbed

import (
	"fmt"
	"strconv"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
	"github.com/tidwall/gjson"
)

// Asker makes requests of a server that may come and go. One goroutine uses it.
type Asker struct {
	Addr func() string // where to connect next
	Path string        // under $db/req/

	client  mqtt.Client
	replies chan string
	token   int64
}

// Ask sends a request at QoS 0 and returns its reply. Without one in a short while it gives up
// the connection, and reports false.
func (a *Asker) Ask(request string) (reply string, ok bool) {
	const wait = time.Second
	if a.client == nil && !a.connect(wait) {
		a.Close()
		return "", false
	}
	a.token++
	a.client.Publish("$db/req/"+a.Path, 0, false, `{"token":`+strconv.FormatInt(a.token, 10)+","+request[1:])
	for deadline := time.After(wait); ; {
		select {
		case reply = <-a.replies:
			if gjson.Get(reply, "token").Int() == a.token {
				return reply, true
			} else if reply != "" {
				continue
			}
		case <-deadline:
		}
		a.Close()
		return "", false
	}
}

func (a *Asker) connect(wait time.Duration) bool {
	replies := make(chan string, 16)
	offer := func(reply string) {
		select {
		case replies <- reply:
		default:
		}
	}
	options := mqtt.NewClientOptions().AddBroker(fmt.Sprint("tcp://", a.Addr())).SetProtocolVersion(4).
		SetAutoReconnect(false).SetConnectTimeout(wait).SetConnectionLostHandler(func(mqtt.Client, error) { offer("") })
	a.client, a.replies = mqtt.NewClient(options), replies
	if connecting := a.client.Connect(); connecting.Wait() && connecting.Error() != nil {
		return false
	}
	subscribing := a.client.Subscribe("$db/res/"+a.Path, 0, func(_ mqtt.Client, m mqtt.Message) { offer(string(m.Payload())) })
	return subscribing.WaitTimeout(wait) && subscribing.Error() == nil
}

// Close disconnects. The next Ask connects again.
func (a *Asker) Close() {
	if a.client != nil {
		a.client.Disconnect(0)
		a.client = nil
	}
}
