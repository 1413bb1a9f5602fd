package reap_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"filippo.io/age"

	"unwind/engine/model"
	"unwind/kube"
	"unwind/kube/reap"
	"unwind/test/kubetest"
)

func instances(metas ...model.Meta) []model.Instance {
	all := make([]model.Instance, len(metas))
	for i, meta := range metas {
		all[i] = model.Instance{Ref: meta.Ref, UID: meta.UID}
	}
	return all
}

func TestCopiesChooseTheCheapestRead(t *testing.T) {
	for name, c := range map[string]struct {
		perNamespace, total, lists, gets int
		tenant                           bool
	}{
		"most of the cluster":         {perNamespace: 3, total: 8, lists: 1},
		"most of each namespace":      {perNamespace: 4, total: 5000, lists: 2},
		"a few among many":            {perNamespace: 900, total: 5000, gets: 6},
		"the wide list is forbidden":  {perNamespace: 3, total: 8, lists: 3, tenant: true},
		"the population is not known": {gets: 6},
	} {
		t.Run(name, func(t *testing.T) {
			w := kubetest.New(t)
			namespaces := []string{w.Namespace, w.Namespaces(1)[0].Ref.Name}
			var made []model.Meta
			for i := range 6 {
				made = append(made, w.ConfigMap(namespaces[i%2], fmt.Sprint("item-", i)))
			}
			want := instances(made...)
			want[0].UID = "a predecessor"
			w.Delete(made[1].Ref, "Background")
			if c.tenant {
				w.Tenant(namespaces...)
			}
			client := w.Connect(kube.Target{})
			for i := range want {
				want[i].Ref.Cluster = client.ID()
			}
			copies, failed := reap.Copies(t.Context(), client, want, reap.CopyOptions{Population: func(_ model.GroupKind, namespace string) int {
				if namespace == "" {
					return c.total
				}
				return c.perNamespace
			}})
			if len(copies) != 4 || len(failed) != 0 {
				t.Fatalf("%d copies, failed %v", len(copies), failed)
			}
			for _, meta := range made[2:] {
				got := copies[meta.UID]
				if ref, _ := w.Parse("%s", got.Body); ref != meta.Ref || got.Version != meta.Version || strings.Contains(string(got.Body), "managedFields") {
					t.Errorf("copy of %s = %s", meta.Ref, got.Body)
				}
			}
			if lists, gets := len(w.Requests("list", "configmaps")), len(w.Requests("get", "configmaps")); lists != c.lists || gets != c.gets {
				t.Errorf("%d lists and %d gets, want %d and %d", lists, gets, c.lists, c.gets)
			}
		})
	}
}

func TestSecretValuesAreSealedOrNeverRead(t *testing.T) {
	const encoded = "aHVudGVyMg=="
	w := kubetest.New(t)
	secret := w.Create("{apiVersion: v1, kind: Secret, data: {k: %[1]s}, metadata: {name: s, annotations: {example.com/original: %[1]s}}}", encoded)
	proxy := w.Proxy()
	client := w.Connect(kube.Target{})

	proxy.Inject(kubetest.Answer(func(r *http.Request) bool { return !strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata") }, http.StatusTeapot, ""))
	copies, failed := reap.Copies(t.Context(), client, instances(secret), reap.CopyOptions{})
	if got := copies[secret.UID]; !got.NoValues || got.Sealed || strings.Contains(string(got.Body), encoded) {
		t.Errorf("copy = %s, failed %v", got.Body, failed)
	}

	owner, err := age.GenerateX25519Identity()
	w.Must(err)
	sealing := reap.CopyOptions{Recipients: []age.Recipient{owner.Recipient()}}
	if copies, failed = reap.Copies(t.Context(), client, instances(secret), sealing); len(copies) != 0 || failed[secret.UID] == nil {
		t.Errorf("a failed read gave %v, %v", copies, failed)
	}
	proxy.Inject(nil)
	copies, _ = reap.Copies(t.Context(), client, instances(secret), sealing)
	sealed := copies[secret.UID]
	plain, err := reap.Unseal(sealed, []age.Identity{owner})
	if !sealed.Sealed || strings.Contains(string(sealed.Body), encoded) || !strings.Contains(string(plain), encoded) {
		t.Errorf("unsealed = %s, %v", plain, err)
	}
	stranger, err := age.GenerateX25519Identity()
	w.Must(err)
	if _, err := reap.Unseal(sealed, []age.Identity{stranger}); err == nil {
		t.Error("another identity opened the copy")
	}
}
