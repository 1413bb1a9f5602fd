package render

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	chart "helm.sh/helm/v4/pkg/chart/v2"
)

// validate checks values against the schemas of a chart and its subcharts. A
// mistyped value that Argo CD would refuse must not pass for a removal.
func (r release) validate(c *chart.Chart, values map[string]any) error {
	if len(c.Schema) > 0 {
		if err := checkSchema(c.Schema, values); err != nil {
			return fmt.Errorf("%s: %w", r.file(c.ChartFullPath()+"/values.schema.json"), err)
		}
	}
	for _, sub := range c.Dependencies() {
		if own, ok := values[sub.Name()].(map[string]any); ok {
			if err := r.validate(sub, own); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkSchema passes over a schema that refers to other documents: none is loaded.
func checkSchema(text []byte, values map[string]any) error {
	const address = "file:///values.schema.json"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return errors.New("invalid JSON")
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(address, document); err != nil {
		return err
	}
	schema, err := compiler.Compile(address)
	if _, external := errors.AsType[*jsonschema.LoadURLError](err); external {
		return nil
	} else if err != nil {
		return errors.New("not a valid JSON schema")
	}
	if err := schema.Validate(values); err != nil {
		var places []string
		if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
			places = failedPlaces(invalid)
		}
		slices.Sort(places)
		places = slices.Compact(places)
		return fmt.Errorf("the values do not meet it at %s", strings.Join(places[:min(len(places), 5)], ", "))
	}
	return nil
}

// failedPlaces gives paths only, since the library's messages quote values.
func failedPlaces(err *jsonschema.ValidationError) (places []string) {
	if len(err.Causes) == 0 {
		return []string{fmt.Sprintf(".%s (%s)", strings.Join(err.InstanceLocation, "."), strings.Join(err.ErrorKind.KeywordPath(), "/"))}
	}
	for _, cause := range err.Causes {
		places = append(places, failedPlaces(cause)...)
	}
	return places
}
