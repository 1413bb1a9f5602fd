// Package install tests deploy/ and the install pages, as installed.
package install

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	authentication "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"unwind/test/controlplane"
	"unwind/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func checkout(t testing.TB, path string) string {
	t.Helper()
	root, err := controlplane.Checkout()
	must(t, err)
	return filepath.Join(root, path)
}

func read(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func write(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
}

func kustomize(t testing.TB, dir string) (objects []harness.Object) {
	t.Helper()
	kustomizing.Lock()
	defer kustomizing.Unlock()
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	must(t, err)
	for _, resource := range built.Resources() {
		objects = append(objects, harness.Parse("%s", resource.MustYaml()))
	}
	return objects
}

// kustomizing is held for a build, since Kustomize's schema is process-wide.
var kustomizing sync.Mutex

// workspace gives a directory with this repository in it as "unwind".
func workspace(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Symlink(checkout(t, "."), filepath.Join(dir, "unwind")))
	return dir
}

var namedBlock = regexp.MustCompile("(?s)```yaml\n# (\\S+)\n(.*?)```")

// followPage writes out the files that the Kubernetes install page shows, for
// the world's repository and namespace, with further edits as old and new pairs.
func followPage(t testing.TB, w *harness.World, edits ...string) string {
	t.Helper()
	dir := workspace(t)
	edit := strings.NewReplacer(append(edits,
		"namespace: argocd", "namespace: "+w.ArgoNS, "https://git.example.com/platform.git", w.Repo.URL)...)
	for _, block := range namedBlock.FindAllStringSubmatch(read(t, checkout(t, "docs/install-sidecar.md")), -1) {
		write(t, filepath.Join(dir, block[1]), edit.Replace(block[2]))
	}
	return dir
}

// enforcing are the page's edits for going from observing to enforcing.
var enforcing = []string{"# - ", "- ", "mode: observe", "mode: enforce"}

// account installs roles of deploy/rbac under names of the world's own, and
// makes unwind run as their ServiceAccount.
func account(t testing.TB, w *harness.World, roles ...string) {
	t.Helper()
	dir := workspace(t)
	write(t, filepath.Join(dir, "kustomization.yaml"), "namespace: "+w.ArgoNS+"\nnameSuffix: -"+w.ID+
		"\nresources:\n- unwind/deploy/rbac/"+strings.Join(roles, "\n- unwind/deploy/rbac/"))
	w.Apply(kustomize(t, dir)...)
	w.Config.Clusters[0].Kubeconfig = actAs(t, w, w.Unique("unwind"))
}

// actAs gives a kubeconfig with a ServiceAccount's token, and makes the world's
// audit checks follow that account.
func actAs(t testing.TB, w *harness.World, account string) (kubeconfig string) {
	t.Helper()
	client, err := kubernetes.NewForConfig(w.Plane.Admin("test").Config())
	must(t, err)
	token, err := client.CoreV1().ServiceAccounts(w.ArgoNS).CreateToken(context.Background(), account, &authentication.TokenRequest{}, metav1.CreateOptions{})
	must(t, err)
	w.User.Name = "system:serviceaccount:" + w.ArgoNS + ":" + account
	return w.Plane.TokenKubeconfig(token.Status.Token)
}

// expectNothingForbidden checks that the roles covered every request.
func expectNothingForbidden(t testing.TB, w *harness.World) {
	t.Helper()
	requests := w.Requests()
	if len(requests) == 0 {
		t.Fatalf("%s sent no request", w.User.Name)
	}
	for _, r := range requests {
		if r.Code == http.StatusForbidden {
			t.Errorf("the shipped roles do not cover: %s", r)
		}
	}
}
