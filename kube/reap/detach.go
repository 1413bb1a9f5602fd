package reap

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"unwind/engine/model"
	"unwind/kube"
)

// detach takes finalizers off. Admission can put one back within the same
// request, so only the reply says whether it worked.
func (r *runner) detach(ctx context.Context, step model.Step) (kube.Object, error) {
	before, err := r.current(ctx, step)
	if err != nil {
		return before, err
	}
	kept := slices.DeleteFunc(slices.Clone(before.Finalizers), func(f string) bool { return slices.Contains(step.Finalizers, f) })
	if len(kept) == len(before.Finalizers) {
		return before, nil
	}
	var patch struct {
		Metadata struct {
			UID        model.UID `json:"uid"`
			Version    string    `json:"resourceVersion"`
			Finalizers []string  `json:"finalizers"`
		} `json:"metadata"`
	}
	patch.Metadata.UID, patch.Metadata.Version, patch.Metadata.Finalizers = step.UID, step.Version, kept
	body, err := json.Marshal(patch)
	if err != nil {
		return before, err
	}
	after, err := r.client.Write(ctx, kube.Write{
		Method: http.MethodPatch, Ref: step.Ref, ContentType: "application/merge-patch+json", Body: body,
		Gate: func() bool { return r.allowed(step) },
	})
	if err != nil {
		return before, err
	}
	for _, finalizer := range after.Finalizers {
		if !slices.Contains(kept, finalizer) && slices.ContainsFunc(step.Finalizers, variantOf(finalizer)) {
			return after, &stop{model.Sticky, fmt.Sprintf("admission put the finalizer %s back", finalizer)}
		}
	}
	return after, nil
}

// variantOf matches "name" and "name/background" alike: either starts a cascade.
func variantOf(finalizer string) func(string) bool {
	name, _, _ := strings.Cut(finalizer, "/")
	return func(other string) bool { return other == name || strings.HasPrefix(other, name+"/") }
}
