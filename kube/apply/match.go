package apply

import (
	"fmt"
	"maps"
	"strings"

	"unwind/kube"
)

// LastApplied reports whether m is the manifest that unwind last applied to live.
func (m *Manifest) LastApplied(live kube.Object) bool {
	return live.Annotations[digestAnnotation] == m.digest
}

// Matches reports whether applying m would change nothing. Values are not
// compared, since the server defaults and normalises them. Instead: this
// manifest was the last applied, and unwind still owns each of its fields, which
// it would not if anyone had changed or removed one. A Secret needs no Body.
func (m *Manifest) Matches(live kube.Object) bool {
	owned, err := decodeMap(live.Applied)
	if err != nil || !m.LastApplied(live) {
		return false
	}
	want := maps.Clone(m.fields)
	metadata, _ := want["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	delete(metadata, "name")
	delete(metadata, "namespace")
	delete(want, "apiVersion")
	delete(want, "kind")
	want["metadata"] = metadata
	body, _ := decodeMap(live.Body)
	if body["apiVersion"] != m.apiVersion {
		body = nil
	}
	return owns(owned, want, body)
}

// owns walks a FieldsV1 set. live is the same place in the live object, or nil.
func owns(set map[string]any, want any, live map[string]any) bool {
	switch want := want.(type) {
	case map[string]any:
		if len(set) == 0 {
			// Either the map is owned as a whole, or every field in it was lost.
			return live == nil || holds(live, want)
		}
		for name, value := range want {
			inner, owned := set["f:"+name].(map[string]any)
			innerLive, _ := live[name].(map[string]any)
			if !empty(value) && (!owned || !owns(inner, value, innerLive)) {
				return false
			}
		}
	case []any:
		for _, item := range want {
			if len(set) > 0 && !ownsItem(set, item) {
				return false
			}
		}
	}
	return true
}

func ownsItem(set map[string]any, item any) bool {
	fields, keyed := item.(map[string]any)
	for member, inner := range set {
		if value, ok := strings.CutPrefix(member, "v:"); ok && !keyed {
			if wrapped, err := decodeMap([]byte(`{"v":` + value + "}")); err == nil && same(wrapped["v"], item) {
				return true
			}
		}
		if text, ok := strings.CutPrefix(member, "k:"); ok && keyed {
			key, err := decodeMap([]byte(text))
			inner, _ := inner.(map[string]any)
			if err == nil && hasKey(fields, key) && len(inner) > 0 && owns(inner, fields, nil) {
				return true
			}
		}
	}
	return false
}

// hasKey lets the server default part of a key, as it does a port's protocol.
func hasKey(item, key map[string]any) bool {
	for name, value := range key {
		if item[name] != nil && !same(item[name], value) {
			return false
		}
	}
	return true
}

// holds reports whether live has every value of want. Lists are only counted.
func holds(live, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := live.(map[string]any)
		for name, value := range want {
			if !empty(value) && !holds(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := live.([]any)
		return len(items) == len(want)
	}
	// The server leaves out a built-in kind's zero values.
	return same(live, want) || live == nil && (want == "" || want == false || same(want, 0))
}

func same(a, b any) bool { return fmt.Sprint(a) == fmt.Sprint(b) }

func empty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, inner := range value {
			if !empty(inner) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	}
	return value == nil
}
