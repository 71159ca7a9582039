package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"

	"mqttdb/internal/child"
)

// ask sends a request past the links, and decodes its reply.
func (r *rig) ask(request object, reply any) error {
	ctx, cancel := context.WithTimeout(context.Background(), child.Patience)
	defer cancel()
	status, body, err := call(ctx, http.MethodPost, "http://"+r.webAddr+"/api/req", encode(request))
	if err != nil {
		return err
	} else if status != http.StatusOK {
		return fmt.Errorf("%s: %s", encode(request), body)
	}
	return json.Unmarshal(body, reply)
}

// stored lists the documents.
func (r *rig) stored() (docs map[string]doc, rev int, err error) {
	docs = map[string]doc{}
	for after := ""; ; {
		var page struct {
			Rev  int
			Next string
			Docs []struct {
				doc
				ID string `json:"_id"`
			}
		}
		if err := r.ask(object{"op": "list", "after": after}, &page); err != nil {
			return nil, 0, err
		}
		for _, d := range page.Docs {
			d.Exists = true
			docs[d.ID] = d.doc
		}
		if after = page.Next; after == "" {
			return docs, page.Rev, nil
		}
	}
}

// retained returns what a new subscriber is given. The server has then also run the commands that waited for it.
func (r *rig) retained() (map[string]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*answerTime)
	defer cancel()
	var mu sync.Mutex
	topics, answered := map[string]string{}, make(chan struct{}, 1)
	barrier := fmt.Sprint("doc/barrier/", connections.Add(1))
	c, err := connect(ctx, r.mqttAddr, func(topic string, m paho.Message) {
		mu.Lock()
		defer mu.Unlock()
		if m.Retained() {
			topics[topic] = string(m.Payload())
		} else if topic == barrier && len(answered) == 0 {
			answered <- struct{}{}
		}
	}, "doc/#", "view/#", "group/#", "rev", "connected")
	if err != nil {
		return nil, err
	}
	defer c.close()
	c.Publish(prefix+"get/"+barrier, 1, false, "")
	select {
	case <-answered:
	case <-ctx.Done():
		return nil, errors.New("the server does not answer over MQTT")
	}
	mu.Lock()
	defer mu.Unlock()
	return maps.Clone(topics), nil
}

// agree checks that the retained topics are the stored documents, and their views as Go computes them.
func (r *rig) agree() (docs map[string]doc, rev int, err error) {
	topics, err := r.retained()
	if err != nil {
		return nil, 0, err
	}
	if docs, rev, err = r.stored(); err != nil {
		return nil, 0, err
	}
	want := map[string]string{"connected": "2", "rev": fmt.Sprint(rev)}
	for id, d := range docs {
		if strings.HasPrefix(id, "dev/ttl/") {
			return nil, 0, fmt.Errorf("%s has not expired", id)
		}
		want["doc/"+id] = fmt.Sprintf("%+v", d)
	}
	for id, v := range views {
		want["view/"+id] = string(encode(v.result(docs)))
	}
	for key, sum := range groupSums(docs) {
		want["group/sums/"+key] = fmt.Sprint(sum)
	}
	for topic, payload := range topics {
		var view publishedView
		if d, err := parseDoc([]byte(payload)); err == nil && strings.HasPrefix(topic, "doc/") {
			topics[topic] = fmt.Sprintf("%+v", d)
		} else if json.Unmarshal([]byte(payload), &view) == nil && view.Result != nil {
			topics[topic] = string(view.Result)
		}
	}
	return docs, rev, same("the retained topics", topics, want)
}

// same names one difference between two maps.
func same[K, V comparable](what string, got, want map[K]V) error {
	for key, value := range want {
		if other, found := got[key]; !found {
			return fmt.Errorf("%s lack %+v, which should be %+v", what, key, value)
		} else if other != value {
			return fmt.Errorf("in %s, %+v is %+v and should be %+v", what, key, other, value)
		}
	}
	for key, value := range got {
		if _, found := want[key]; !found {
			return fmt.Errorf("in %s, %+v is %+v and should not exist", what, key, value)
		}
	}
	return nil
}

// eventually repeats a check that is too costly to poll.
func (r *rig) eventually(check func() error) error {
	for deadline := time.Now().Add(r.Patience); ; time.Sleep(200 * time.Millisecond) {
		if err := check(); err == nil || r.server.Exited() || time.Now().After(deadline) {
			return err
		}
	}
}

type status struct {
	Views []struct {
		ID, Tier    string
		Incremental bool
	}
	Archivers []struct {
		Name      string
		Lag, Dead int
		LastError string
	}
}

func (r *rig) defineViews() error {
	for id, v := range views {
		if err := r.ask(object{"op": "define", "id": id, "query": v.query}, new(reply)); err != nil {
			return err
		}
	}
	return nil
}

// checkTiers makes sure that both are in use.
func (r *rig) checkTiers() error {
	var s status
	err := r.ask(object{"op": "status"}, &s)
	for _, v := range s.Views {
		if want := views[v.ID]; v.Tier != want.tier || v.Incremental != want.incremental {
			err = errors.Join(err, fmt.Errorf("this view does not run in the way that it should test: %+v", v))
		}
	}
	return err
}

func (r *rig) archiversCaughtUp() error {
	var s status
	err := r.ask(object{"op": "status"}, &s)
	for _, a := range s.Archivers {
		if a.Lag > 0 || a.Dead > 0 {
			return fmt.Errorf("an archiver is behind, or has dead letters: %+v", a)
		}
	}
	return err
}
