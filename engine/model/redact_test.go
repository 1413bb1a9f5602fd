package model

import "testing"

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"https://user:secret@host/x":             "https://host/x",
		"https://token@host/x":                   "https://host/x",
		"https://user:se/cr@et@host/x":           "https://host/x",
		"get \"https://host/x?sig=secret\": EOF": "get \"https://host/x\": EOF",
		"ssh://git:secret@host/x":                "ssh://host/x",
		"ssh://git@host:22/x":                    "ssh://git@host:22/x",
		"git@host:x.git":                         "git@host:x.git",
		"oci://host:5000/x@sha256:abc":           "oci://host:5000/x@sha256:abc",
	} {
		if got := Redact(text); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
