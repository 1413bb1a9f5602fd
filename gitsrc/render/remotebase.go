package render

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"strings"
)

// remoteBase is a Kustomize resource in another repository.
type remoteBase struct {
	repo, revision, dir string
	// isFile marks the URL of a single file, to be downloaded as it is.
	isFile bool
}

var (
	remoteHost = regexp.MustCompile(`(?i)^(?:git::)?((?:https?|ssh|git)://[^/]+/|file://|[a-z][a-z0-9-]*@[^:/]+[:/]|github\.com[:/])(.*)$`)
	// repoEnd finds the marks that end the repository's part of a path.
	repoEnd = []*regexp.Regexp{
		regexp.MustCompile(`^(.*?_git/[^/]*)(.*)$`), regexp.MustCompile(`^(.*?)//(.*)$`), regexp.MustCompile(`^(.*?\.git)(/.*|)$`),
	}
	ownerAndName = regexp.MustCompile(`^([^/]*/?[^/]*)(.*)$`)
)

// parseRemoteBase reads Kustomize's forms of a Git URL with a directory and ?ref=.
func parseRemoteBase(entry string) (base remoteBase, ok bool) {
	address, query, _ := strings.Cut(entry, "?")
	parts := remoteHost.FindStringSubmatch(address)
	if parts == nil {
		return base, false
	}
	host, rest := parts[1], parts[2]
	options, _ := url.ParseQuery(query)
	base.revision = cmp.Or(options.Get("ref"), options.Get("version"))
	switch {
	case strings.HasPrefix(strings.ToLower(host), "github.com"):
		host = "https://github.com/"
	case !strings.Contains(host, "://"):
		host = host[:len(host)-1] + ":"
	}
	var split []string
	for _, mark := range repoEnd {
		if split == nil {
			split = mark.FindStringSubmatch(rest)
		}
	}
	switch {
	case isURL(entry) && (isManifestName(rest) || (split == nil && base.revision == "" && strings.Contains(rest, "/releases/"))):
		return remoteBase{isFile: true}, true
	case split == nil && strings.EqualFold(host, "file://"):
		split = []string{rest, rest, ""}
	case split == nil:
		split = ownerAndName.FindStringSubmatch(rest)
	}
	base.repo, base.dir = host+split[1], path.Join(".", split[2])
	return base, true
}
