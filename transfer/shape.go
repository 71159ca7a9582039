package transfer

import (
	"fmt"

	"mqttdb/internal/csvrow"
	"mqttdb/internal/jsondoc"
)

// shape is the tree that columns such as a.b and a.c make.
type shape struct {
	key      string // in its quotes
	column   int    // counted from 1, if there is one for this key itself
	children []*shape
	byKey    map[string]*shape
}

func (s *shape) add(keys []string, column int) error {
	if len(keys) > jsondoc.MaxDepth {
		return fmt.Errorf("column %d is nested more than %d deep", column+1, jsondoc.MaxDepth)
	}
	for _, key := range keys {
		if s.byKey == nil {
			s.byKey = map[string]*shape{}
		}
		if s.byKey[key] == nil {
			s.byKey[key] = &shape{key: string(jsondoc.AppendString(nil, key))}
			s.children = append(s.children, s.byKey[key])
		}
		s = s.byKey[key]
	}
	if s.column != 0 {
		return fmt.Errorf("the columns %d and %d both stand for %s", s.column, column+1, s.key)
	}
	s.column = column + 1
	return nil
}

// appendObject leaves out the values that are empty, and the objects that have no others.
func (s *shape) appendObject(dst []byte, values []string) (_ []byte, err error) {
	dst = append(dst, '{')
	start := len(dst)
	for _, child := range s.children {
		before := len(dst)
		if before > start {
			dst = append(dst, ',')
		}
		dst = append(append(dst, child.key...), ':')
		at := len(dst)
		if child.children != nil {
			if dst, err = child.appendObject(dst, values); err != nil {
				return nil, err
			}
		}
		switch filled := len(dst) > at+len("{}"); {
		case child.column != 0 && values[child.column-1] != "":
			if filled {
				return nil, fmt.Errorf("%s has both a value of its own and values in the columns below it", child.key)
			}
			dst = append(dst[:at], values[child.column-1]...)
		case !filled:
			dst = dst[:before]
		}
	}
	return append(dst, '}'), nil
}

// withExtra adds the cells that had no column of their own.
func withExtra(object []byte, extra string) ([]byte, error) {
	normal, err := jsondoc.Object([]byte(extra))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", csvrow.Extra, err)
	}
	var root shape
	var values []string
	for key, value := range jsondoc.Members(normal) {
		if err := root.add(csvrow.Keys(jsondoc.Unquote(key)), len(values)); err != nil {
			return nil, fmt.Errorf("%s: %w", csvrow.Extra, err)
		}
		values = append(values, value)
	}
	patch, err := root.appendObject(nil, values)
	if err != nil {
		return nil, err
	}
	return jsondoc.AppendMerged(nil, string(object), string(patch)), nil
}
