package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

// decode fills into from n. Unlike viper's decoder it keeps the case of keys,
// knows each one's line, and never takes a bare number for nanoseconds. A key
// with no value keeps its default.
func (l *loader) decode(n *yaml.Node, into reflect.Value, key string) {
	if n == nil || n.Tag == "!!null" {
		return
	}
	switch target := into.Addr().Interface().(type) {
	case **yaml.Node:
		*target = n
		return
	case *json.RawMessage:
		// By Kubernetes' reading of YAML, as if it stood in an Application.
		text, err := yaml.Marshal(n)
		if err == nil {
			*target, err = kubeyaml.YAMLToJSON(text)
		}
		if err != nil {
			l.fail(key, "%v", err)
		}
		return
	case *map[string]string:
		if n.Decode(target) != nil {
			l.fail(key, "must be a block of `name: text` lines")
		}
		return
	}
	switch into.Kind() {
	case reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		prefill(into.Interface())
		l.decode(n, into.Elem(), key)
	case reflect.Struct:
		l.decodeBlock(n, into, key)
	case reflect.Slice:
		l.decodeList(n, into, key)
	default:
		if n.Kind != yaml.ScalarNode {
			l.fail(key, "must be a single value, not a list or a block")
		} else if err := setScalar(into, n.Value); err != nil {
			l.fail(key, "%v", err)
		}
	}
}

func (l *loader) decodeBlock(n *yaml.Node, into reflect.Value, key string) {
	known := fields(into.Type())
	if n.Kind != yaml.MappingNode {
		l.fail(key, "must be a block of keys, such as `%s: ...`", known[0].name)
		return
	}
	for pair := range slices.Chunk(n.Content, 2) {
		name := pair[0].Value
		if key == "" && (strings.HasPrefix(name, "x-") || strings.HasPrefix(name, ".")) {
			continue // a place to define anchors
		}
		child := join(key, name)
		l.origins[child] = origin{line: pair[0].Line}
		i := slices.IndexFunc(known, func(f field) bool { return f.name == name })
		if i < 0 {
			l.fail(child, "unknown key; %s", suggest(name, known))
			return
		}
		l.decode(pair[1], into.FieldByIndex(known[i].index), child)
	}
}

func (l *loader) decodeList(n *yaml.Node, into reflect.Value, key string) {
	if n.Kind != yaml.SequenceNode {
		l.fail(key, "must be a list; start each entry with `- `")
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(n.Content), len(n.Content)))
	for i, entry := range n.Content {
		l.origins[index(key, i)] = origin{line: entry.Line}
		prefill(into.Index(i).Addr().Interface())
		l.decode(entry, into.Index(i), index(key, i))
	}
}

func join(block, name string) string  { return strings.TrimPrefix(block+"."+name, ".") }
func index(list string, i int) string { return fmt.Sprintf("%s[%d]", list, i) }

// field is one key of a block.
type field struct {
	name  string
	index []int
}

func fields(block reflect.Type) []field {
	var all []field
	for _, f := range reflect.VisibleFields(block) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			all = append(all, field{name, f.Index})
		}
	}
	return all
}

func setScalar(into reflect.Value, text string) error {
	if into.Kind() != reflect.String {
		text = strings.TrimSpace(text)
	}
	switch target := into.Addr().Interface().(type) {
	case *string:
		*target = text
	case *time.Duration:
		d, err := ParseDuration(text)
		*target = d
		return err
	case *bool:
		switch strings.ToLower(text) {
		case "true", "yes", "on", "1":
			*target = true
		case "false", "no", "off", "0":
			*target = false
		default:
			return fmt.Errorf("%q is not true or false", text)
		}
	case *float64:
		f, err := strconv.ParseFloat(text, 64)
		if err != nil || f < 0 || math.IsNaN(f) || math.IsInf(f, 0) {
			return fmt.Errorf("%q is not a number of 0 or more", text)
		}
		*target = f
	default:
		i, err := strconv.ParseInt(text, 10, into.Type().Bits())
		if err != nil || i < 0 {
			return fmt.Errorf("%q is not a whole number of 0 or more", text)
		}
		into.SetInt(i)
	}
	return nil
}

var leadingDays = regexp.MustCompile(`^(\d{1,5})d(\d.*)?$`)

// ParseDuration reads a Go duration that is not negative and may start with days, as in 30d or 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	days, rest := 0, text
	if m := leadingDays.FindStringSubmatch(text); m != nil {
		days, _ = strconv.Atoi(m[1])
		rest = "0s" + m[2]
	}
	d, err := time.ParseDuration(rest)
	d += time.Duration(days) * day
	if err == nil && d >= 0 {
		return d, nil
	}
	if err == nil {
		return 0, errors.New("a duration cannot be negative; write one such as 30s, 5m or 1h")
	}
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		return 0, fmt.Errorf("%s has no unit; write a duration such as %ss, 5m or 1h", text, text)
	}
	return 0, fmt.Errorf("%q is not a duration; write one such as 30s, 5m, 1h or 30d", text)
}
