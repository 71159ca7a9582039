package httpapi

import (
	"encoding/json"
	"net/http"

	"mqttdb/db"
	"mqttdb/internal/fault"
	"mqttdb/internal/jsondoc"
)

func (c *call) getView() error { return c.askView(fields{"op": "view"}) }

func (c *call) deleteView() error { return c.askView(fields{"op": "define", "query": nil}) }

func (c *call) defineView() error {
	body, err := c.body()
	if err != nil {
		return err
	}
	query, err := jsondoc.Object(body)
	if err != nil {
		return err
	}
	return c.askView(fields{"op": "define", "query": json.RawMessage(query)})
}

func (c *call) askView(request fields) error {
	if err := db.CheckID(c.id); err != nil { // before JSON mends what is not UTF-8
		return err
	}
	if request["op"] == "define" && (c.r.Header["If-Match"] != nil || c.r.Header["If-None-Match"] != nil) {
		return fault.New(fault.BadRequest, "a view has no ETag, so If-Match and If-None-Match do not apply")
	}
	request["id"] = c.id
	reply, err := c.ask(request)
	if err != nil {
		return err
	}
	if view := reply.Get("view"); view.Exists() {
		return c.send(http.StatusOK, view.Raw)
	}
	return c.send(http.StatusNoContent, "")
}
