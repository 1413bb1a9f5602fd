package config

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// misnomers are keys that people bring from Argo CD, or use to write a credential in place.
var misnomers = map[string]string{
	"repoURL": "url", "repo": "url", "targetRevision": "revision", "branch": "revision", "server": "servers",
	"password": "passwordFile", "token": "passwordFile", "bearerToken": "bearerTokenFile", "sshPrivateKey": "sshKeyFile",
}

// suggest says what to write in place of an unknown key.
func suggest(name string, known []field) string {
	names := make([]string, len(known))
	best, bestDistance := "", 1+min(2, (len(name)+1)/3)
	for i, f := range known {
		names[i] = f.name
		if d := editDistance(strings.ToLower(name), strings.ToLower(f.name)); d < bestDistance {
			best, bestDistance = f.name, d
		}
	}
	if slices.Contains(names, misnomers[name]) {
		best = misnomers[name]
	}
	if best != "" {
		return fmt.Sprintf("did you mean %q?", best)
	}
	if slices.ContainsFunc(fields(reflect.TypeFor[fileSafety]()), func(f field) bool { return f.name == name }) {
		return "it belongs under `safety:`"
	}
	return "the keys here are " + strings.Join(names, ", ")
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
