// Package charts fetches Helm charts from HTTP repositories and OCI registries,
// and single files by URL.
package charts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/Masterminds/semver/v3"

	"unwind/engine/model"
	"unwind/gitsrc"
	"unwind/gitsrc/dial"
)

// The limits on downloads.
const (
	maxArchiveSize  = 32 << 20
	maxIndexSize    = 128 << 20
	downloadTimeout = 2 * time.Minute
)

// Chart names a chart as an app of Project asks for it. Version may be a range.
// Name is empty where Repo is the full oci:// address.
type Chart struct{ Repo, Name, Version, Project string }

// Release is one version of a chart, as its repository has it now.
type Release struct {
	Version string
	// Digest is that of the archive or, in a registry, of its manifest.
	Digest string
	url    string
}

// Same reports whether two releases have the same version and content.
func (r Release) Same(other Release) bool {
	return r.Version == other.Version && r.Digest == other.Digest
}

// Cache holds what has been downloaded.
type Cache struct {
	dir    string
	dialer *dial.Dialer

	mu        sync.Mutex
	downloads map[string]File
	indexes   map[string]*index
}

// NewCache keeps downloads under dir, which it creates when it first needs to.
func NewCache(dir string, dialer *dial.Dialer) *Cache {
	return &Cache{dir: dir, dialer: dialer, downloads: map[string]File{}, indexes: map[string]*index{}}
}

// Look asks each server at most once for each thing. It is safe for concurrent use.
type Look struct {
	cache  *Cache
	access model.Access

	releases   dial.Once[Chart, Release]
	files      dial.Once[string, File]
	registries dial.Once[string, *registry]
}

// Look starts a look. It does no I/O.
func (c *Cache) Look(access model.Access) *Look { return &Look{cache: c, access: access} }

func (c Chart) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: chart %s %s: %w", model.Redact(c.Repo), cmp.Or(c.Name, path.Base(model.Redact(c.Repo))), c.Version, err)
}

func (c Chart) overHTTP() bool {
	return strings.HasPrefix(c.Repo, "https://") || strings.HasPrefix(c.Repo, "http://")
}

// Resolve finds the release that a chart's version stands for.
func (l *Look) Resolve(ctx context.Context, chart Chart) (Release, error) {
	return l.releases.Do(chart, func() (Release, error) {
		resolve := l.resolveInRegistry
		if chart.overHTTP() {
			resolve = l.resolveInIndex
		}
		release, err := resolve(ctx, chart)
		return release, chart.wrap(err)
	})
}

// ErrNotChart is wrapped when an OCI artifact holds no Helm chart.
var ErrNotChart = errors.New("the artifact is not a Helm chart")

// Pull gives the archive of a release that this look resolved.
func (l *Look) Pull(ctx context.Context, chart Chart, release Release) ([]byte, error) {
	pull := l.pullFromRegistry
	if chart.overHTTP() {
		pull = l.pullFromIndex
	}
	archive, err := pull(ctx, chart, release)
	return archive, chart.wrap(err)
}

// pick gives the version that is asked for, by its exact text or as a range.
func pick(asked string, versions []string) (string, error) {
	for _, version := range versions {
		if version == asked {
			return version, nil
		}
	}
	if best := gitsrc.Highest(cmp.Or(asked, "*"), versions); best != "" {
		return best, nil
	}
	if _, err := semver.NewConstraint(cmp.Or(asked, "*")); err != nil {
		return "", errors.New("the revision is neither a version nor a range of versions")
	}
	return "", errors.New("the repository has no such version")
}
