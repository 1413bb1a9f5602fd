package facts

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"unwind/engine/argo"
	"unwind/engine/model"
)

// fields is a JSON object whose unknown parts must survive an edit. A nil one
// is safe to read and to drop from.
type fields map[string]any

func (f fields) in(path ...string) fields {
	for _, key := range path {
		f, _ = f[key].(map[string]any)
	}
	return f
}

func (f fields) text(key string) string {
	text, _ := f[key].(string)
	return text
}

func (f fields) drop(keys ...string) {
	for _, key := range keys {
		delete(f, key)
	}
}

// filter keeps the items of a list that pass, and drops the list if none does.
func (f fields) filter(key string, keep func(item any) bool) {
	items, _ := f[key].([]any)
	if items = slices.DeleteFunc(items, func(item any) bool { return !keep(item) }); len(items) > 0 {
		f[key] = items
	} else {
		delete(f, key)
	}
}

// Restorable turns the copy of a deleted object into one that can be created.
// liveOwner gives an owner's present UID; an owner that has none is dropped.
func Restorable(body []byte, liveOwner func(model.Owner) (model.UID, bool)) ([]byte, error) {
	var object fields
	if err := argo.Decode(body, &object); err != nil {
		return nil, fmt.Errorf("the copy cannot be read: %w", err)
	}
	meta := object.in("metadata")
	if object.text("kind") == "" || meta.text("name") == "" {
		return nil, errors.New("the copy has no kind or no name")
	}
	object.drop("status")
	meta.drop("uid", "resourceVersion", "generation", "selfLink", "managedFields",
		"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds")
	meta.filter("finalizers", func(item any) bool {
		name, _ := item.(string)
		return !slices.Contains(passingFinalizers, name) && !argo.OwnsFinalizer(name)
	})
	meta.filter("ownerReferences", func(item any) bool {
		reference, ok := item.(map[string]any)
		return ok && remapOwner(reference, liveOwner)
	})
	dropAssigned(kindOf(object.text("apiVersion"), object.text("kind")), object)
	return json.Marshal(object)
}

// passingFinalizers belong to a deletion or a run that is over.
var passingFinalizers = []string{
	"foregroundDeletion", "orphan", "customresourcecleanup.apiextensions.k8s.io", "batch.kubernetes.io/job-tracking",
}

func remapOwner(reference fields, liveOwner func(model.Owner) (model.UID, bool)) bool {
	uid, live := liveOwner(model.Owner{
		GroupKind: kindOf(reference.text("apiVersion"), reference.text("kind")),
		Name:      reference.text("name"), UID: model.UID(reference.text("uid")), Controller: reference["controller"] == true,
	})
	reference["uid"] = uid
	return live
}

// dropAssigned drops what the API server or a controller assigned to the old incarnation.
func dropAssigned(kind model.GroupKind, object fields) {
	spec, annotations := object.in("spec"), object.in("metadata", "annotations")
	switch kind {
	case model.KindService:
		if spec.text("clusterIP") != "None" {
			spec.drop("clusterIP", "clusterIPs")
		}
		spec.drop("healthCheckNodePort")
	case model.KindJob:
		if spec["manualSelector"] != true {
			generated := []string{"controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name"}
			spec.drop("selector")
			spec.in("template", "metadata", "labels").drop(generated...)
			object.in("metadata", "labels").drop(generated...)
		}
	case model.KindPVC:
		// A volume that the author named stays: without it the claim would take any other.
		if annotations["pv.kubernetes.io/bound-by-controller"] != nil {
			spec.drop("volumeName")
		}
		annotations.drop("pv.kubernetes.io/bind-completed", "pv.kubernetes.io/bound-by-controller",
			"volume.kubernetes.io/selected-node", "volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner")
	case model.KindPV:
		spec.in("claimRef").drop("uid", "resourceVersion")
	case model.KindPod:
		spec.drop("nodeName", "priority", "ephemeralContainers")
	case model.KindDeployment:
		annotations.drop("deployment.kubernetes.io/revision")
	case model.KindNamespace:
		spec.drop("finalizers")
	case model.KindSecret:
		if object.text("type") == "kubernetes.io/service-account-token" {
			annotations.drop("kubernetes.io/service-account.uid")
			object.in("data").drop("token")
		}
	case model.KindApplication:
		object.drop("operation")
	}
}
