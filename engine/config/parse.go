package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxFileSize = 4 << 20

// parse gives a file's one YAML document, with no alias or merge key left in it.
func parse(path string) (*yaml.Node, error) {
	data, err := read(path)
	if pathErr := new(fs.PathError); errors.As(err, &pathErr) {
		return nil, fmt.Errorf("%s: cannot read the config: %w; name a readable file with --config", path, pathErr.Err)
	} else if err != nil {
		return nil, err
	}
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		var content any
		err := documents.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return root, nil
		}
		if err == nil {
			// The library refuses repeated keys, alias cycles and alias bombs here.
			err = doc.Decode(&content)
		}
		switch {
		case err != nil:
			return nil, syntaxError(path, data, err)
		case content == nil:
		case root != nil:
			return nil, fmt.Errorf("%s:%d: a second YAML document starts here; remove the --- and keep one", path, doc.Line)
		default:
			root = flatten(doc.Content[0])
		}
	}
}

func read(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s: a config may have at most %d MiB; is this the right file?", path, maxFileSize>>20)
	}
	return data, err
}

// slips are what an editor or a paste puts in, and the parser's message does not name.
var slips = map[string]*regexp.Regexp{
	"the line is indented with a tab; use spaces":        regexp.MustCompile(`^ *\t\s*[^#\s]`),
	"the line has a no-break space; use an ordinary one": regexp.MustCompile(`^[^#]*\x{a0}`),
	"the line is a Markdown fence; remove it":            regexp.MustCompile("^```"),
}

func syntaxError(path string, data []byte, err error) error {
	for i, line := range bytes.Split(data, []byte("\n")) {
		for advice, slip := range slips {
			if slip.Match(line) {
				return fmt.Errorf("%s:%d: %s", path, i+1, advice)
			}
		}
	}
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if typeErr := new(yaml.TypeError); errors.As(err, &typeErr) {
		message = typeErr.Errors[0]
	}
	if rest, ok := strings.CutPrefix(message, "line "); ok {
		return fmt.Errorf("%s:%s; correct the YAML there", path, rest)
	}
	return fmt.Errorf("%s: %s; correct the YAML", path, message)
}

// flatten copies a tree, putting what aliases and merge keys stand for in their place.
func flatten(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return flatten(n.Alias)
	}
	flat := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Line: n.Line}
	if n.Kind != yaml.MappingNode {
		for _, child := range n.Content {
			flat.Content = append(flat.Content, flatten(child))
		}
		return flat
	}
	var merged []*yaml.Node
	present := map[string]bool{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := flatten(pair[0]), flatten(pair[1])
		switch {
		case key.Tag != "!!merge":
			present[key.Value] = true
			flat.Content = append(flat.Content, key, value)
		case value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		default:
			merged = append(merged, value)
		}
	}
	for _, block := range merged {
		for pair := range slices.Chunk(block.Content, 2) {
			if !present[pair[0].Value] {
				present[pair[0].Value] = true
				flat.Content = append(flat.Content, pair...)
			}
		}
	}
	return flat
}
