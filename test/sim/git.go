package sim

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strconv"

	"unwind/engine/model"
)

// Dirs gives directories their content. In a commit, nil deletes a directory.
type Dirs map[string][]Manifest

// Broken is a manifest that stands for a file that cannot be parsed.
var Broken = Manifest{Name: "broken"}

// Git is a repository with one branch. It is a model.Reader.
type Git struct {
	// Down makes every read fail.
	Down    bool
	head    *commit
	commits map[string]*commit
}

type commit struct {
	id     string
	parent *commit
	dirs   map[string]*dir
}

type dir struct {
	manifests []Manifest
	files     []model.Manifest
	digest    string
	broken    bool
}

// Commit changes some directories.
func (g *Git) Commit(changes Dirs) {
	dirs := map[string]*dir{}
	maps.Copy(dirs, g.head.dirs)
	for path, manifests := range changes {
		if manifests == nil {
			delete(dirs, path)
			continue
		}
		d, hash := &dir{manifests: manifests}, fnv.New64a()
		for _, m := range manifests {
			file := model.Manifest{JSON: []byte(m.json()), File: path + "/all.yaml"}
			d.files, d.broken = append(d.files, file), d.broken || m.Kind == ""
			hash.Write(file.JSON)
			hash.Write([]byte(m.OnlyOn))
		}
		d.digest, dirs[path] = path+strconv.FormatUint(hash.Sum64(), 36), d
	}
	g.push(dirs)
}

func (g *Git) push(dirs map[string]*dir) {
	g.head = &commit{id: "c" + strconv.Itoa(len(g.commits)), parent: g.head, dirs: dirs}
	g.commits[g.head.id] = g.head
}

// Revert undoes the last commit with a new one.
func (g *Git) Revert() { g.push(g.head.parent.dirs) }

// Rewind takes the last commit off the branch.
func (g *Git) Rewind() { g.head = g.head.parent }

func (c *commit) descendsFrom(ancestor *commit) bool {
	for c != nil && c != ancestor {
		c = c.parent
	}
	return c != nil
}

// read gives a directory, if it exists and can be parsed.
func (c *commit) read(path string) ([]Manifest, bool) {
	if d := c.dirs[path]; d != nil && !d.broken {
		return d.manifests, true
	}
	return nil, false
}

func (c *commit) paths() []string { return slices.Sorted(maps.Keys(c.dirs)) }

var errDown = errors.New("503 Service Unavailable")

// Render implements model.Reader.
func (g *Git) Render(_ context.Context, req model.RenderRequest) (model.RenderResult, error) {
	source, at := req.Sources[0], g.head
	if source.Plugin != nil {
		return model.RenderResult{Opaque: "it uses a plugin"}, nil
	}
	if g.Down {
		return model.RenderResult{}, errDown
	}
	if source.Revision != "" {
		at = g.commits[source.Revision]
	}
	result := model.RenderResult{Revisions: []model.Revision{{RepoURL: Repo, Asked: source.Revision, Resolved: at.id}}}
	d := at.dirs[source.Path]
	switch {
	case d == nil:
		return result, fmt.Errorf("%s: %w", source.Path, model.ErrPathMissing)
	case d.broken:
		return result, fmt.Errorf("%s/all.yaml:1: not valid YAML", source.Path)
	}
	if req.API != nil && slices.ContainsFunc(d.manifests, func(m Manifest) bool { return m.OnlyOn != "" }) {
		result.Env = req.API.Version
	}
	result.Inputs, result.Key = d.digest, d.digest+result.Env
	if result.Unchanged = result.Key == req.Have; !result.Unchanged {
		for i, m := range d.manifests {
			if m.OnlyOn == "" || m.OnlyOn == result.Env {
				result.Manifests = append(result.Manifests, d.files[i])
			}
		}
	}
	return result, nil
}

// Contains implements model.Reader.
func (g *Git) Contains(_ context.Context, _ model.Repo, head, id string) (bool, error) {
	if g.Down {
		return false, errDown
	}
	return g.commits[head].descendsFrom(g.commits[id]), nil
}

// Commits implements model.Reader.
func (g *Git) Commits(_ context.Context, _ model.Repo, from, to string, limit int) ([]model.Commit, error) {
	if g.Down {
		return nil, errDown
	}
	if from == "" {
		limit = 1
	}
	var commits []model.Commit
	for at := g.commits[to]; at != nil && at.id != from && len(commits) < limit; at = at.parent {
		commits = append(commits, model.Commit{ID: at.id})
	}
	slices.Reverse(commits)
	return commits, nil
}
