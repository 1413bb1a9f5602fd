// Package argo is the only reader of Argo CD's fields. It turns Applications,
// ApplicationSets, AppProjects and Argo CD's marks into neutral facts.
package argo

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	kjson "sigs.k8s.io/json"
)

// typedOnly refuses a field of no type, where json/v2 would round big integers.
var typedOnly = jsonv2.WithUnmarshalers(jsonv2.UnmarshalFromFunc(func(*jsontext.Decoder, *any) error { return errors.New("untyped") }))

// Decode reads JSON as Kubernetes does, with case-sensitive keys. A field of the
// wrong type does not stop the others from being read. The error names that
// field and never quotes a value, which could be a secret.
func Decode[T any](data []byte, into *T) error {
	// json/v2 is several times faster, and stricter: what it accepts, both read alike.
	var quick T
	if reflect.ValueOf(into).Elem().IsZero() && jsonv2.Unmarshal(data, &quick, typedOnly) == nil {
		*into = quick
		return nil
	}
	err := kjson.UnmarshalCaseSensitivePreserveInts(data, into)
	if err == nil {
		return nil
	}
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !ok:
		return errors.New("it is not valid JSON")
	case wrong.Field == "":
		return fmt.Errorf("it must be %s, not %s", wantedType(wrong.Type), foundType(wrong.Value))
	}
	return fmt.Errorf("%s must be %s, not %s", wrong.Field, wantedType(wrong.Type), foundType(wrong.Value))
}

func wantedType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string (quote it)"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "a mapping"
	case reflect.Pointer:
		return wantedType(t.Elem())
	}
	return "a whole number"
}

func foundType(described string) string {
	switch kind, _, _ := strings.Cut(described, " "); kind {
	case "array":
		return "a list"
	case "object":
		return "a mapping"
	case "bool":
		return "a boolean"
	default:
		return "a " + kind
	}
}

// Strings is a map of labels or annotations as people type them. Numbers and
// booleans count as their text, a list as "a,b" and a mapping as "a=b,c=d", so
// that a mistyped protection still protects.
type Strings map[string]string

// UnmarshalJSON implements json.Unmarshaler.
func (s *Strings) UnmarshalJSON(data []byte) error {
	var plain map[string]string
	if jsonv2.Unmarshal(data, &plain) == nil {
		*s = plain
		return nil
	}
	var loose map[string]json.RawMessage
	if err := json.Unmarshal(data, &loose); err != nil {
		return err
	}
	*s = make(Strings, len(loose))
	for key, value := range loose {
		(*s)[key] = looseText(value, 2)
	}
	return nil
}

func looseText(value json.RawMessage, depth int) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	var (
		list    []json.RawMessage
		mapping map[string]json.RawMessage
		items   []string
	)
	switch {
	case depth > 0 && json.Unmarshal(value, &list) == nil:
		for _, item := range list {
			items = append(items, looseText(item, depth-1))
		}
	case depth > 0 && json.Unmarshal(value, &mapping) == nil:
		for _, key := range slices.Sorted(maps.Keys(mapping)) {
			items = append(items, key+"="+looseText(mapping[key], depth-1))
		}
	default:
		return string(value)
	}
	return strings.Join(items, ",")
}

type objectMeta struct {
	Annotations Strings  `json:"annotations"`
	Finalizers  []string `json:"finalizers"`
}

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Message string `json:"message"`
}
