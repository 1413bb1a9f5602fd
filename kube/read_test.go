package kube_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"unwind/engine/model"
	"unwind/kube"
	"unwind/test/controlplane"
	"unwind/test/kubetest"
)

func TestGetIsNotFoundOnlyWithProof(t *testing.T) {
	w := kubetest.New(t)
	ref := w.ConfigMap(w.Namespace, "a").Ref
	proxy := w.Proxy()
	client := w.Connect(kube.Target{})
	for _, gone := range []model.Ref{w.Ref(model.KindConfigMap, "b"), w.Ref(model.GroupKind{Group: "none.example.com", Kind: "Thing"}, "a")} {
		if _, found, err := client.Get(t.Context(), gone); found || err != nil {
			t.Errorf("Get(%s) = %v, %v", gone, found, err)
		}
	}
	configMaps := func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/configmaps") }
	for _, fault := range []kubetest.Fault{
		kubetest.Answer(configMaps, http.StatusNotFound, "404 page not found"),
		kubetest.Answer(configMaps, http.StatusOK, "<html>Sign in</html>"),
		kubetest.Answer(configMaps, http.StatusOK, "{}"),
		kubetest.Answer(configMaps, http.StatusInternalServerError, ""),
	} {
		proxy.Inject(fault)
		if _, found, err := client.Get(t.Context(), ref); err == nil {
			t.Errorf("Get = %v with no error", found)
		}
		for _, full := range []bool{false, true} {
			if _, err := client.Select(t.Context(), kube.Query{Kind: model.KindConfigMap, Full: full}, func(kube.Object) error { return nil }); err == nil {
				t.Error("a bad answer was taken for an empty list")
			}
		}
	}
}

func TestRefsNeverReachAnotherPath(t *testing.T) {
	w := kubetest.New(t)
	client := w.Connect(kube.Target{})
	elsewhere := w.Ref(model.KindConfigMap, "a")
	elsewhere.Cluster = "another"
	for _, ref := range []model.Ref{
		w.Ref(model.KindConfigMap, ""), w.Ref(model.KindConfigMap, ".."), w.Ref(model.KindConfigMap, "a/status"),
		{GroupKind: model.KindConfigMap, Name: "a"}, elsewhere,
	} {
		if _, err := client.Write(t.Context(), kube.Write{Method: http.MethodDelete, Ref: ref}); err == nil || kube.Code(err) != 0 {
			t.Errorf("deleting %+v = %v, want a refusal before sending", ref, err)
		}
	}
}

func TestListFollowsPagesAndNamesItsItems(t *testing.T) {
	w := kubetest.New(t)
	for i := range 5 {
		w.ConfigMap(w.Namespace, fmt.Sprint("item-", i))
	}
	w.Proxy().Inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if query := r.URL.Query(); query.Has("limit") {
			query.Set("limit", "2")
			r.URL.RawQuery = query.Encode()
		}
		next.ServeHTTP(rw, r)
	})
	items := 0
	w.Must(w.Connect(kube.Target{}).List(t.Context(), model.KindConfigMap, w.Namespace, func(meta model.Meta, body []byte) error {
		if ref, _ := w.Parse("%s", body); ref != meta.Ref {
			t.Errorf("the body of %s is that of %+v", meta.Ref, ref)
		}
		if strings.HasPrefix(meta.Ref.Name, "item-") {
			items++
		}
		return nil
	}))
	lists := w.Requests("list", "configmaps")
	if items != 5 || len(lists) < 3 || strings.Contains(lists[0].URI, "resourceVersion") {
		t.Errorf("%d items from %v", items, lists)
	}
}

func TestSecretMetadataHoldsNoValue(t *testing.T) {
	w := kubetest.New(t)
	secret := w.Create(`{apiVersion: v1, kind: Secret, stringData: {k: hunter2}, metadata: {name: s,
		annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2, team: blue}}}`)
	object, found, err := w.Connect(kube.Target{}).Read(t.Context(), secret.Ref, false)
	if !found || object.Body != nil || len(object.Annotations) != 1 || object.Manager != kube.FieldManager {
		t.Errorf("Read = %+v, %v", object, err)
	}
}

func TestScopedClientStaysInItsNamespaces(t *testing.T) {
	w := kubetest.New(t)
	outside := w.ConfigMap(w.Namespaces(1)[0].Ref.Name, "outside")
	inside := w.ConfigMap(w.Namespace, "inside")
	client := w.Connect(kube.Target{Namespaces: []string{w.Namespace}})
	var seen []model.Ref
	w.Must(client.List(t.Context(), model.KindConfigMap, "", func(meta model.Meta, _ []byte) error {
		seen = append(seen, meta.Ref)
		return nil
	}))
	if !slices.Contains(seen, inside.Ref) || slices.Contains(seen, outside.Ref) {
		t.Errorf("listed %v", seen)
	}
	for _, ref := range []model.Ref{outside.Ref, w.Ref(model.KindClusterRole, "admin")} {
		if _, _, err := client.Get(t.Context(), ref); !kube.IsForbidden(err) {
			t.Errorf("Get(%s) = %v", ref, err)
		}
	}
}

func TestCreateWaitsForANewKindAndNeverOverwrites(t *testing.T) {
	w := kubetest.New(t)
	client := w.Connect(kube.Target{})
	crdRef, crd := w.Parse("%s", controlplane.CRD{Group: "create.example.com", Version: "v1", Kind: "Gadget"}.Manifest())
	_, err := client.Create(t.Context(), crdRef, crd)
	w.Must(err)
	ctx, cancel := context.WithTimeout(t.Context(), kubetest.Patience)
	defer cancel()
	ref, body := w.Parse("{apiVersion: create.example.com/v1, kind: Gadget, metadata: {name: g}}")
	uid, err := client.Create(ctx, ref, body)
	w.Must(err)
	if live, _ := w.Find(ref); live.UID != uid {
		t.Errorf("UID = %s, live %s", uid, live.UID)
	}
	if _, err := client.Create(ctx, ref, body); !errors.Is(err, kube.ErrExists) {
		t.Errorf("second Create = %v", err)
	}
}

func TestRejectedSecretIsNotQuoted(t *testing.T) {
	w := kubetest.New(t)
	ref, body := w.Parse("{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {k: 867530912}}")
	_, err := w.Connect(kube.Target{}).Write(t.Context(), kube.Write{Method: http.MethodPatch, Ref: ref, ContentType: "application/apply-patch+yaml", Body: body})
	if err == nil || strings.Contains(err.Error(), "867530912") {
		t.Errorf("error = %v", err)
	}
}

func TestEventsAreRecorded(t *testing.T) {
	w := kubetest.New(t)
	client := w.Connect(kube.Target{})
	for _, about := range []model.Meta{w.ConfigMap(w.Namespace, "a"), w.Namespaces(1)[0]} {
		w.Must(client.Event(t.Context(), model.Instance{Ref: about.Ref, UID: about.UID}, true, "Stuck", strings.Repeat("é", 2000)))
		found := false
		w.Must(client.List(t.Context(), model.KindEvent, "", func(_ model.Meta, body []byte) error {
			found = found || strings.Contains(string(body), string(about.UID)) && strings.Contains(string(body), `"Warning"`)
			return nil
		}))
		if !found {
			t.Errorf("no Event about %s", about.Ref)
		}
	}
}
