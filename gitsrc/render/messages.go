package render

import (
	"fmt"
	"regexp"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"

	"unwind/engine/model"
)

// Helm and Kustomize quote their input in errors, and their input may be a
// Secret. These functions keep the sense of a message and drop the quotes.

const maxMessage = 400

var (
	quoted = regexp.MustCompile("(?s)\"(?:[^\"\\\\]|\\\\.)*(?:\"|$)|`[^`]*(?:`|$)")
	dumped = regexp.MustCompile(`(?s)(\{|map\[|\n|literal sources? |invalid utf8|\[patch|JSON patch from|: \[).*`)
	// executing quotes a template's action, which is shown only if it is a fieldPath.
	executing = regexp.MustCompile(`executing "[^"]*" at <(.*?)>:`)
	fieldPath = regexp.MustCompile(`^[$.][\w.]*$`)
	position  = regexp.MustCompile(`([^\s("]+/templates/[^\s:]+):(\d+)(?::\d+)?\)?:?`)
)

func withoutQuotes(message string) string {
	message = strings.Join(strings.Fields(quoted.ReplaceAllString(model.Redact(message), "…")), " ")
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "…"
	}
	return message
}

// withoutData also cuts a message where a dump of an object starts.
func withoutData(message string) string {
	return withoutQuotes(dumped.ReplaceAllString(message, "…"))
}

// templateError names the innermost template and line that Helm mentions. The
// chart's own words (fail, required) stay, without any value in them.
func (r release) templateError(err error, values any) error {
	message, where := err.Error(), r.chart.dir
	if all := position.FindAllStringSubmatchIndex(message, -1); all != nil {
		last := all[len(all)-1]
		where, message = r.file(message[last[2]:last[3]])+":"+message[last[4]:last[5]], message[last[1]:]
	}
	message = executing.ReplaceAllStringFunc(message, func(action string) string {
		if field := executing.FindStringSubmatch(action)[1]; fieldPath.MatchString(field) {
			return field + ":"
		}
		return ""
	})
	return fmt.Errorf("%s: %s", where, withoutData(strings.ReplaceAll(withoutValues(message, values), "\n", " ")))
}

func withoutValues(message string, values any) string {
	switch values := values.(type) {
	case string:
		if len(values) >= 4 {
			return strings.ReplaceAll(message, values, "…")
		}
	case common.Values:
		return withoutValues(message, map[string]any(values))
	case map[string]any:
		for _, value := range values {
			message = withoutValues(message, value)
		}
	case []any:
		for _, value := range values {
			message = withoutValues(message, value)
		}
	}
	return message
}
