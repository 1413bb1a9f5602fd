package model

import (
	"fmt"
	"slices"
	"strings"
)

// Count gives "1 object" or "2 objects".
func Count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Some names the first few of many things, sorted, and how many more there are.
func Some(names []string, shown int) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}
