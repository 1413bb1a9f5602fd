package config

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// keysOf lists the keys of a block as the reference spells them.
func keysOf(block reflect.Type, prefix string) (keys []string) {
	for _, f := range fields(block) {
		key, t := join(prefix, f.name), block.FieldByIndex(f.index).Type
		switch {
		case t == reflect.TypeFor[fileAuth](), t == reflect.TypeFor[[]fileOrigin]():
			keys = append(keys, key)
		case t.Kind() == reflect.Struct:
			keys = append(keys, keysOf(t, key)...)
		case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Struct:
			keys = append(keys, keysOf(t.Elem(), key+"[]")...)
		default:
			keys = append(keys, key)
		}
	}
	return keys
}

func TestReference(t *testing.T) {
	page, err := os.ReadFile("../../docs/config.md")
	if err != nil {
		t.Fatal(err)
	}
	documented := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)` \\|([^|]*)\\|").FindAllStringSubmatch(string(page), -1) {
		documented[row[1]] = strings.TrimSpace(row[2])
	}
	keys := slices.Concat(keysOf(reflect.TypeFor[file](), ""), keysOf(reflect.TypeFor[fileAuth](), "auth"))
	same(t, slices.Sorted(maps.Keys(documented)), slices.Sorted(slices.Values(keys)))

	// Writing a key with its documented default must change nothing.
	dir := t.TempDir()
	for key, value := range documented {
		if !strings.HasPrefix(value, "`") {
			continue
		}
		if strings.HasPrefix(key, "auth.") {
			key = "sources[]." + key
		}
		frame := "{%s}"
		if list, rest, ok := strings.Cut(key, "[]."); ok {
			required := map[string]string{"clusters": "name: a", "sources": "name: a, url: /a", "repositories": "url: /a"}
			frame, key = list+": [{"+required[list]+", %s}]", rest
		}
		entry := key + ": " + strings.Trim(value, "`")
		if block, rest, ok := strings.Cut(key, "."); ok {
			entry = block + ": {" + rest + ": " + strings.Trim(value, "`") + "}"
		}
		t.Run(entry, func(t *testing.T) {
			same(t, load(t, dir, fmt.Sprintf(frame, entry)), load(t, dir, fmt.Sprintf(frame, "")))
		})
	}

	monitoring, err := os.ReadFile("../../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, example := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(slices.Concat(page, monitoring), -1) {
		load(t, dir, string(example[1]))
	}
}
