package main

import (
	"encoding/json"
	"fmt"
)

const listView = `{"map":"emit({id: this._id, watts: this.state.watts})"}`

// heavyViews times writes under one view with a row for every document, and under 200 small ones.
func (b *benchmark) heavyViews() error {
	small := make([]string, 200)
	for i := range small {
		small[i] = fmt.Sprintf(`{"filter":"site%d/#","map":"if (this.battery === %d) emit(this.state.watts)"}`, i%10, i/10)
	}
	if err := b.updateUnder("update_large_view_per_s", listView); err != nil {
		return err
	}
	return b.updateUnder("update_200_views_per_s", small...)
}

func (b *benchmark) updateUnder(figure string, queries ...string) error {
	if err := b.dropViews(); err != nil {
		return err
	}
	views, err := dial(b.addr, "view/#")
	if err != nil {
		return err
	}
	for i := 0; i < len(queries) && err == nil; i++ {
		b.define(views, fmt.Sprint("heavy", i), queries[i])
		err = awaitView(views, fmt.Sprint("heavy", i), func([]json.RawMessage) bool { return true })
	}
	if views.close(); err != nil {
		return err
	}
	c, err := b.watchDocuments()
	if err != nil {
		return err
	}
	defer c.close()
	return b.rate(figure, c, endless, b.phase(), b.change)
}
