package servers

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// Package gives a chart archive of files, adding a Chart.yaml if they have none.
func Package(name, version string, files Files) []byte {
	all := Files{"Chart.yaml": fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n", name, version)}
	maps.Copy(all, files)
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	// Writing to memory cannot fail.
	for _, file := range slices.Sorted(maps.Keys(all)) {
		_ = archive.WriteHeader(&tar.Header{Name: name + "/" + file, Mode: 0o644, Size: int64(len(all[file]))})
		_, _ = archive.Write([]byte(all[file]))
	}
	_, _ = archive.Close(), zipped.Close()
	return packed.Bytes()
}

// Charts serves the same charts as a Helm repository, at /index.yaml, and as an
// OCI registry, under /v2/charts/. The zero value is empty.
type Charts struct {
	// ArchiveURL, if set, is where the index says that the archives are.
	ArchiveURL string

	mu       sync.Mutex
	archives map[string]map[string][]byte
}

// Publish adds or replaces a version of a chart.
func (c *Charts) Publish(name, version string, files Files) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.archives == nil {
		c.archives = map[string]map[string][]byte{}
	}
	if c.archives[name] == nil {
		c.archives[name] = map[string][]byte{}
	}
	c.archives[name][version] = Package(name, version, files)
}

func digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func encode(v any) []byte {
	data, _ := json.Marshal(v) // only maps, lists and strings
	return data
}

const manifestType = "application/vnd.oci.image.manifest.v1+json"

// content gives everything that is served, by path.
func (c *Charts) content() map[string][]byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	content, entries := map[string][]byte{}, map[string][]any{}
	for name, versions := range c.archives {
		repo := "/v2/charts/" + name
		var tags []string
		for _, version := range slices.Sorted(maps.Keys(versions)) {
			archive, file, tag := versions[version], name+"-"+version+".tgz", strings.ReplaceAll(version, "+", "_")
			manifest := encode(map[string]any{"schemaVersion": 2, "layers": []any{map[string]any{
				"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", "digest": digest(archive), "size": len(archive),
			}}})
			content["/"+file], content[repo+"/blobs/"+digest(archive)] = archive, archive
			content[repo+"/manifests/"+tag], content[repo+"/manifests/"+digest(manifest)] = manifest, manifest
			tags = append(tags, tag)
			entries[name] = append(entries[name], map[string]any{
				"name": name, "version": version, "digest": strings.TrimPrefix(digest(archive), "sha256:"), "urls": []string{c.ArchiveURL + file},
			})
		}
		content[repo+"/tags/list"] = encode(map[string]any{"tags": tags})
	}
	content["/index.yaml"] = encode(map[string]any{"apiVersion": "v1", "entries": entries})
	return content
}

func (c *Charts) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	data, ok := c.content()[r.URL.Path]
	if !ok {
		http.NotFound(w, r)
		return
	}
	if strings.Contains(r.URL.Path, "/manifests/") {
		w.Header().Set("Content-Type", manifestType)
	}
	w.Header().Set("Docker-Content-Digest", digest(data))
	w.Header().Set("ETag", `"`+digest(data)+`"`)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
}

// TokenAuth guards a registry as the public ones do: a password buys a token at /token.
func TokenAuth(user, password string, next http.Handler) http.Handler {
	const token = "granted"
	grant := BasicAuth(user, password, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(encode(map[string]string{"token": token}))
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token":
			grant.ServeHTTP(w, r)
		case r.Header.Get("Authorization") == "Bearer "+token:
			next.ServeHTTP(w, r)
		default:
			scheme := "https"
			if r.TLS == nil {
				scheme = "http"
			}
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="%s://%s/token",service="test"`, scheme, r.Host))
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
}
