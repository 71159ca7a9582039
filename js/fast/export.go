package fast

import "mqttdb/js/value"

// export returns v as a row, which holds on to nothing of the call or its documents.
func (m *machine) export(v val, use Use, depth int) val {
	switch v.Kind() {
	case value.KindString:
		m.allocate(len(v.Text()))
		return m.builder.String(v.Text())
	case value.KindArray, value.KindObject:
		// Sharing a row costs nothing here, but its JSON will.
		if m.rowBytes -= int64(v.Size()); m.rowBytes < 0 {
			handOver("a large result")
		}
	case value.KindRef:
		return m.exportObject(objectOf(v), use, depth)
	}
	return v
}

func (m *machine) exportObject(o *object, use Use, depth int) val {
	switch {
	case o.class == classDate && use == Listed:
		return m.export(m.dateJSON(o.value()), use, depth)
	case o.class > classObject || depth >= value.MaxDepth:
		handOver("not plain data")
	case use == Reduced && (o.exported || o.foreign || o.match || o.bare):
		handOver("an object that a reduce could tell from its copy")
	}
	o.exported = use == Reduced
	m.readAll(o)
	m.allocate((1 + len(o.items)) * valueBytes)
	base := len(m.stack)
	for _, item := range o.items {
		item = m.export(item, use, depth+1)
		m.stack = append(m.stack, item)
	}
	if o.class == classArray {
		return value.Array(m.pop(base))
	}
	for _, key := range o.keys {
		m.allocate(len(key))
	}
	row := m.builder.Object(o.keys, m.pop(base))
	if o.frozen && use == Reduced {
		return value.Freeze(row)
	}
	return row
}

// copyRows gives o deep copies of rows, which the script may change.
func (m *machine) copyRows(o *object, rows []val) {
	m.push(o, rows...)
	for i, row := range rows {
		if class := classOf(row); class == classArray || class == classObject {
			c := m.newObject(class)
			if class == classObject {
				c.keys, c.borrowed, c.frozen = row.Keys(), true, row.Frozen()
			}
			m.copyRows(c, row.Items())
			o.items[i] = c.value()
		}
	}
}
