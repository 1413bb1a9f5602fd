package argo

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"unwind/engine/model"
)

const (
	syncOptionsAnnotation = "argocd.argoproj.io/sync-options"
	syncWaveAnnotation    = "argocd.argoproj.io/sync-wave"
	hookAnnotation        = "argocd.argoproj.io/hook"
	helmHookAnnotation    = "helm.sh/hook"
	helmWeightAnnotation  = "helm.sh/hook-weight"
)

// Policy reads an object's sync options, wave and hook type. It leaves Keep empty.
func Policy(annotations map[string]string) model.Policy {
	if len(annotations) == 0 {
		return model.Policy{}
	}
	return model.Policy{
		Options: deletionOptions(commaList(annotations[syncOptionsAnnotation])),
		Hook:    hookOf(annotations),
		Wave:    waveOf(annotations),
	}
}

func commaList(text string) []string {
	if text == "" {
		return nil
	}
	items := strings.Split(text, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

func deletionOptions(items []string) model.Options {
	return model.Options{
		Prune:     optionValue(items, "Prune="),
		Delete:    optionValue(items, "Delete="),
		PruneLast: slices.Contains(items, "PruneLast=true"),
	}
}

// optionValue takes the first match, as Argo CD does.
func optionValue(items []string, prefix string) model.Option {
	for _, item := range items {
		switch value, found := strings.CutPrefix(item, prefix); {
		case !found:
		case value == "false":
			return model.Forbid
		case value == "confirm":
			return model.Confirm
		default:
			return model.Allow
		}
	}
	return model.Unset
}

func waveOf(annotations map[string]string) int32 {
	for _, key := range [...]string{syncWaveAnnotation, helmWeightAnnotation} {
		if text := annotations[key]; text != "" {
			if wave, err := strconv.Atoi(text); err == nil {
				return int32(max(math.MinInt32, min(wave, math.MaxInt32)))
			}
		}
	}
	return 0
}

// hookOf gives HookDelete for a hook that runs at deletion, whether or not it
// also runs at sync: that is the part that bears on removing its app.
func hookOf(annotations map[string]string) model.Hook {
	own, hasOwn := annotations[hookAnnotation]
	helm, hasHelm := annotations[helmHookAnnotation]
	if !hasOwn && (!hasHelm || helm == "crd-install") {
		return model.NoHook
	}
	ownTypes, helmTypes := commaList(own), commaList(helm)
	switch {
	case hasAny(ownTypes, "PreDelete", "PostDelete"), hasAny(helmTypes, "pre-delete", "post-delete"):
		return model.HookDelete
	case hasAny(ownTypes, "PreSync", "Sync", "PostSync", "SyncFail"):
		return model.HookSync
	case !hasAny(ownTypes, "Skip") && hasAny(helmTypes, "pre-install", "pre-upgrade", "post-install", "post-upgrade"):
		return model.HookSync
	}
	return model.HookNever
}

func hasAny(items []string, wanted ...string) bool {
	return slices.ContainsFunc(items, func(item string) bool { return slices.Contains(wanted, item) })
}
