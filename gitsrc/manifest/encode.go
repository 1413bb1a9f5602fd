package manifest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	maxDepth = 200
	// maxExpanded bounds a file once its aliases are written out.
	maxExpanded = 128 << 20
)

var (
	errTooDeep  = fmt.Errorf("over the limit of %d levels of nesting", maxDepth)
	errExpanded = fmt.Errorf("over the limit of %d MiB for a file with its aliases expanded", maxExpanded>>20)
)

// encoder writes decoded YAML as JSON with sorted keys. Unlike encoding/json it
// takes keys of any type, and stops at the limits before it has used the memory.
type encoder struct {
	buffer  []byte
	written int
}

// encode gives bytes that are valid until the next call.
func (e *encoder) encode(v any) ([]byte, error) {
	e.written += len(e.buffer)
	e.buffer = e.buffer[:0]
	err := e.value(v, 0)
	return e.buffer, err
}

type member struct {
	key   string
	value any
}

func (e *encoder) value(v any, depth int) error {
	if depth > maxDepth {
		return errTooDeep
	}
	if e.written+len(e.buffer) > maxExpanded {
		return errExpanded
	}
	switch v := v.(type) {
	case string:
		e.string(v)
	case int:
		e.buffer = strconv.AppendInt(e.buffer, int64(v), 10)
	case []any:
		return e.list(v, depth)
	case map[string]any:
		members := make([]member, 0, len(v))
		for key, value := range v {
			members = append(members, member{key, value})
		}
		return e.object(members, depth)
	case map[any]any:
		members := make([]member, 0, len(v))
		for key, value := range v {
			name, ok := key.(string)
			if !ok {
				name = fmt.Sprint(key)
			}
			members = append(members, member{name, value})
		}
		return e.object(members, depth)
	default:
		if encoded, err := json.Marshal(v); err == nil {
			e.buffer = append(e.buffer, encoded...)
		} else {
			e.string(fmt.Sprint(v)) // .inf and .nan
		}
	}
	return nil
}

func (e *encoder) list(items []any, depth int) error {
	e.buffer = append(e.buffer, '[')
	for i, item := range items {
		if i > 0 {
			e.buffer = append(e.buffer, ',')
		}
		if err := e.value(item, depth+1); err != nil {
			return err
		}
	}
	e.buffer = append(e.buffer, ']')
	return nil
}

func (e *encoder) object(members []member, depth int) error {
	slices.SortFunc(members, func(a, b member) int { return strings.Compare(a.key, b.key) })
	e.buffer = append(e.buffer, '{')
	for i, m := range members {
		if i > 0 {
			e.buffer = append(e.buffer, ',')
		}
		e.string(m.key)
		e.buffer = append(e.buffer, ':')
		if err := e.value(m.value, depth+1); err != nil {
			return err
		}
	}
	e.buffer = append(e.buffer, '}')
	return nil
}

func (e *encoder) string(s string) {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			escaped, _ := json.Marshal(s) // a string always encodes
			e.buffer = append(e.buffer, escaped...)
			return
		}
	}
	e.buffer = append(append(append(e.buffer, '"'), s...), '"')
}
