package render

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/types"

	"unwind/engine/model"
	"unwind/gitsrc"
)

// override makes the edits that Argo CD makes with `kustomize edit`.
func (b *build) override(k *types.Kustomization, dir string, o *model.KustomizeSource) error {
	k.NamePrefix, k.NameSuffix = cmp.Or(o.NamePrefix, k.NamePrefix), cmp.Or(o.NameSuffix, k.NameSuffix)
	k.Namespace = cmp.Or(o.Namespace, k.Namespace)
	for _, text := range o.Images {
		image := parseImage(b.job.expand(text))
		k.Images = append(slices.DeleteFunc(k.Images, func(i types.Image) bool { return i.Name == image.Name }), image)
	}
	if err := overrideReplicas(k, o.Replicas); err != nil {
		return err
	}
	b.overrideMetadata(k, o)
	if isSet(o.Patches) {
		var patches []types.Patch
		if json.Unmarshal(o.Patches, &patches) != nil {
			return errors.New("kustomize.patches is not a list of patches")
		}
		k.Patches = append(k.Patches, patches...)
	}
	for _, component := range o.Components {
		if o.IgnoreMissingComponents {
			if kind, _, err := b.fs.stat(path.Join(dir, component)); err != nil {
				return err
			} else if kind == gitsrc.Absent {
				continue
			}
		}
		if !slices.Contains(k.Components, component) {
			k.Components = append(k.Components, component)
		}
	}
	return nil
}

func (b *build) overrideMetadata(k *types.Kustomization, o *model.KustomizeSource) {
	if len(o.CommonLabels) > 0 {
		labels := types.Label{Pairs: map[string]string{}, IncludeSelectors: !o.LabelWithoutSelector, IncludeTemplates: o.LabelIncludeTemplates}
		for key, value := range o.CommonLabels {
			labels.Pairs[key] = b.job.expand(value)
			delete(k.CommonLabels, key) //nolint:staticcheck // deprecated, and in wide use
		}
		k.Labels = append(k.Labels, labels)
	}
	annotations := map[string]string{}
	maps.Copy(annotations, k.CommonAnnotations)
	for key, value := range o.CommonAnnotations {
		if annotations[key] = value; o.AnnotationsEnvsubst {
			annotations[key] = b.job.expand(value)
		}
	}
	k.CommonAnnotations = annotations
}

// parseImage reads [old=]new[:tag][@digest].
func parseImage(text string) (image types.Image) {
	old, name, renamed := strings.Cut(text, "=")
	if !renamed {
		name = text
	}
	name, image.Digest, _ = strings.Cut(name, "@")
	if colon := strings.LastIndex(name, ":"); colon > strings.LastIndex(name, "/") {
		name, image.NewTag = name[:colon], name[colon+1:]
	}
	if image.Name = name; renamed {
		image.Name, image.NewName = old, name
	}
	return image
}

func overrideReplicas(k *types.Kustomization, raw json.RawMessage) error {
	if !isSet(raw) {
		return nil
	}
	var replicas []struct {
		Name  string
		Count json.Number
	}
	invalid := errors.New("kustomize.replicas is not a list of names and counts")
	if json.Unmarshal(raw, &replicas) != nil {
		return invalid
	}
	for _, r := range replicas {
		count, err := r.Count.Int64()
		if err != nil {
			return invalid
		}
		k.Replicas = slices.DeleteFunc(k.Replicas, func(old types.Replica) bool { return old.Name == r.Name })
		k.Replicas = append(k.Replicas, types.Replica{Name: r.Name, Count: count})
	}
	return nil
}
