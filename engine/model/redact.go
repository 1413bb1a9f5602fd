package model

import (
	"regexp"
	"strings"
)

var (
	anyURL = regexp.MustCompile(`(?i)\b([a-z]+)://([^\s"]*)`)
	// plainHost has no colon but the one before a port.
	plainHost = regexp.MustCompile(`^(\[[^\]]*\]|[^:]*)(:\d*)?$`)
)

// Redact takes user names, passwords and queries out of the URLs in text.
func Redact(text string) string {
	return anyURL.ReplaceAllStringFunc(text, func(found string) string {
		scheme, rest, _ := strings.Cut(found, "://")
		authority, _, _ := strings.Cut(rest, "/")
		at := strings.LastIndex(authority, "@")
		switch {
		case !plainHost.MatchString(authority[at+1:]):
			at = strings.LastIndex(rest, "@") // a password with a slash in it
		case scheme == "ssh" && !strings.Contains(authority[:at+1], ":"):
			at = -1 // only the account, which is part of the address
		}
		rest, _, _ = strings.Cut(rest[at+1:], "?")
		return scheme + "://" + rest
	})
}
