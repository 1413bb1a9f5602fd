package argo

import (
	"strings"

	"unwind/engine/model"
)

const (
	cascadeFinalizer    = "resources-finalizer.argocd.argoproj.io"
	preDeleteFinalizer  = "pre-delete-finalizer.argocd.argoproj.io"
	postDeleteFinalizer = "post-delete-finalizer.argocd.argoproj.io"

	// HookFinalizer holds a hook while its sync runs.
	HookFinalizer = "argocd.argoproj.io/hook-finalizer"
)

// IsCascadeFinalizer reports whether a finalizer makes Argo CD delete what the
// Application manages.
func IsCascadeFinalizer(name string) bool {
	return name == cascadeFinalizer || name == cascadeFinalizer+"/foreground" || name == cascadeFinalizer+"/background"
}

// OwnsFinalizer reports whether Argo CD's controller is the one to clear a finalizer.
func OwnsFinalizer(name string) bool {
	domain, _, _ := strings.Cut(name, "/")
	return domain == cascadeFinalizer || domain == preDeleteFinalizer || domain == postDeleteFinalizer || name == HookFinalizer
}

// SortFinalizers picks out Argo CD's finalizers by what they do.
func SortFinalizers(names []string) model.Finalizers {
	var sorted model.Finalizers
	for _, name := range names {
		switch {
		case IsCascadeFinalizer(name):
			sorted.Cascade = append(sorted.Cascade, intern(name))
		case name == preDeleteFinalizer:
			sorted.PreDelete = true
		case name == preDeleteFinalizer+"/cleanup":
			sorted.PreDeleteCleanup = true
		case name == postDeleteFinalizer:
			sorted.PostDelete = true
		}
	}
	return sorted
}
