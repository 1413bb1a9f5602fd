// Package harness tests unwind from outside: the built binary, real Git
// repositories and a real control plane.
//
//	func TestMain(m *testing.M) { harness.Main(m) }
//
//	func TestRemoval(t *testing.T) {
//		w := harness.New(t)
//		settings := w.ConfigMap("settings")
//		shop := w.AddApp("shop", settings)
//		w.AddApp("blog", w.ConfigMap("posts"))
//		w.Settle() // commit, sync as Argo CD would, and let unwind take stock
//
//		w.RemoveApp("shop")
//		w.Once(harness.Done) // commit, and `unwind run --once`
//		w.ExpectDeleted(shop, settings)
//	}
//
// Methods fail the test themselves, so call them from the test's goroutine.
package harness

import (
	"context"
	"crypto/rand"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"unwind/test/controlplane"
)

// T is the part of testing.TB that the harness uses, so that a program can too.
type T interface {
	Cleanup(func())
	Errorf(format string, args ...any)
	Failed() bool
	Fatal(args ...any)
	Fatalf(format string, args ...any)
	Helper()
	Logf(format string, args ...any)
}

// World is one test's own installation: a repository, an Argo CD namespace, a
// namespace for workloads, and a config and state for unwind.
type World struct {
	// Cluster is the main cluster, which the config calls "prod".
	*Cluster
	// ID is in every name that must differ between tests.
	ID string
	// NS is where the object builders put things; ArgoNS is Argo CD's.
	NS, ArgoNS string
	// Dir holds the config and the state, and is the binary's working directory.
	Dir string
	// Repo is the source "platform", whose root is the folder "apps".
	Repo *Repo
	// Config is written out before each command, so change it at will.
	Config Config
	// Binary is the unwind to run, if not the one that Binary() gives.
	Binary string
	// Env is added to the binary's environment, which is otherwise bare.
	Env []string

	repos        map[string]*Repo
	destinations map[string]*Cluster
	tracking     Tracking
	renders      map[string][]Object
	synced       map[string][]Object
}

// Main runs a package's tests and then cleans up what they shared.
func Main(m *testing.M) {
	// Worlds spend most of their time waiting, so slots sets the limit instead.
	_ = flag.Set("test.parallel", "1000")
	code := m.Run()
	shared.stop()
	spare.stop()
	if buildDir != "" {
		_ = os.RemoveAll(buildDir)
	}
	os.Exit(code)
}

var (
	shared, spare lazyPlane
	slots         = make(chan struct{}, 6)
	spareSlot     = make(chan struct{}, 1)
)

// New makes the test parallel, and gives it a world on the shared control plane.
func New(t *testing.T) *World {
	t.Parallel()
	occupy(t, slots)
	return On(t, shared.get(t))
}

// Alone is New for a test that disturbs the whole cluster. Such tests take turns
// on a second control plane, and must leave it usable.
func Alone(t *testing.T) *World {
	t.Parallel()
	occupy(t, spareSlot)
	return On(t, spare.get(t))
}

// TwoClusters is New with a second cluster that the test may disturb.
// unwind does not know of it yet: see Cluster.Entry and World.ClusterSecret.
func TwoClusters(t *testing.T) (w *World, edge *Cluster) {
	t.Parallel()
	occupy(t, spareSlot)
	w = On(t, shared.get(t))
	return w, w.AddCluster(w.Unique("edge"), spare.get(t))
}

// On gives a world on a control plane of the caller's.
func On(t T, plane *controlplane.Plane) *World {
	t.Helper()
	return newWorld(t, plane, "t"+strings.ToLower(rand.Text()[:6]))
}

// Sole is On for a control plane's only world, whose names can be plain.
func Sole(t T, plane *controlplane.Plane) *World {
	t.Helper()
	return newWorld(t, plane, "")
}

func newWorld(t T, plane *controlplane.Plane, id string) *World {
	t.Helper()
	// Not t.TempDir, whose path can be too long for a socket.
	dir, err := os.MkdirTemp("", "unwind-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })

	w := &World{
		ID: id, Dir: dir,
		repos: map[string]*Repo{}, destinations: map[string]*Cluster{},
		renders: map[string][]Object{}, synced: map[string][]Object{},
	}
	w.NS, w.ArgoNS = w.Unique("work"), w.Unique("argocd")
	w.Cluster = w.connect(t, "prod", plane)
	w.destinations[InCluster] = w.Cluster
	w.Repo = w.NewRepo("platform")
	w.Config = Config{
		Mode: "enforce", StateDir: filepath.Join(dir, "state"), Socket: filepath.Join(dir, "unwind.sock"), Interval: "1s",
		Clusters: []ClusterEntry{w.Entry(InCluster)},
		ArgoCD:   ArgoCD{Namespace: w.ArgoNS},
		Sources:  []Source{{Name: "platform", URL: w.Repo.URL, Revision: "main", Path: "apps", Namespace: w.ArgoNS}},
		Safety:   Safety{Grace: "0s"},
	}
	w.Apply(Namespace(w.ArgoNS))
	// Every unwind watches all Applications, so later tests would pay for these.
	t.Cleanup(func() {
		_ = w.Resource(w.App("")).DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{})
	})
	// The installation id keeps each world's objects from being another's orphans.
	w.SetTracking(Tracking{InstallationID: id})
	return w
}

// AddCluster makes another control plane a destination for Sync, by its name.
func (w *World) AddCluster(name string, plane *controlplane.Plane) *Cluster {
	w.t.Helper()
	return w.connect(w.t, name, plane)
}

// Unique makes a name that no other test uses, for a cluster-scoped object.
func (w *World) Unique(name string) string { return strings.TrimSuffix(name+"-"+w.ID, "-") }

// File writes a private file in the world's directory, and gives its path.
func (w *World) File(name, content string) string {
	w.t.Helper()
	path := filepath.Join(w.Dir, name)
	must(w.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func occupy(t T, slots chan struct{}) {
	slots <- struct{}{}
	t.Cleanup(func() { <-slots })
}

type lazyPlane struct {
	once  sync.Once
	plane *controlplane.Plane
	err   error
}

func (l *lazyPlane) get(t T) *controlplane.Plane {
	l.once.Do(func() { l.plane, l.err = controlplane.Start() })
	must(t, l.err)
	return l.plane
}

func (l *lazyPlane) stop() {
	if l.plane != nil {
		l.plane.Stop()
	}
}

func must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
