package converge_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"unwind/engine/argo"
	"unwind/engine/config"
	"unwind/engine/converge"
	"unwind/engine/live"
	"unwind/engine/model"
	"unwind/test/controlplane"
	"unwind/test/kubetest"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

// loop plays the engine's goroutine.
type loop struct {
	*kubetest.World
	t         *testing.T
	fleet     *live.Fleet
	converger *converge.Converger
	woken     chan struct{}
	tree      *model.Tree
	paused    bool
	status    converge.Status
}

func start(t *testing.T, w *kubetest.World, enforce bool) *loop {
	l := &loop{World: w, t: t, woken: make(chan struct{}, 1)}
	l.fleet = live.New(t.Context(), live.Options{Pins: map[string]model.ClusterID{"main": w.ID()}, Config: &config.Config{
		Clusters: []config.Cluster{{Name: "main", Kubeconfig: w.User.Kubeconfig()}}, ArgoCD: config.ArgoCD{Namespace: w.Namespace},
	}})
	t.Cleanup(l.fleet.Close)
	l.converger = converge.New(converge.Options{Enforce: enforce, Wake: func() {
		select {
		case l.woken <- struct{}{}:
		default:
		}
	}})
	return l
}

func (l *loop) app(name string, manifests ...string) *model.App {
	app := &model.App{State: model.Rendered, Apply: true, AppRecord: model.AppRecord{ID: model.RootID(name), Name: name, Cluster: l.ID()}}
	app.Spec.Destination.Namespace = l.Namespace
	for _, manifest := range manifests {
		ref, body := l.Parse("%s", manifest)
		app.Objects = append(app.Objects, model.Declared{Ref: ref, JSON: body, File: "app.yaml"})
	}
	return app
}

// declare sets the tree and runs until nothing can advance.
func (l *loop) declare(apps ...*model.App) {
	l.t.Helper()
	l.tree = &model.Tree{Order: apps}
	l.tree.Index()
	needs := l.converger.Needs(l.tree)
	for ref := range l.tree.Declared {
		needs = append(needs, model.Need{Cluster: ref.Cluster, Kind: ref.GroupKind})
	}
	l.fleet.Want(needs)
	l.until("nothing can advance", func() bool { return true })
}

// until passes only when woken, so a missing wake-up fails the test.
func (l *loop) until(what string, holds func() bool) {
	l.t.Helper()
	deadline := time.After(kubetest.Patience)
	for {
		l.fleet.Drain()
		l.status = l.converger.Advance(l.t.Context(), l.tree, l.fleet.View(), l.fleet.Client, l.paused)
		if !l.status.Busy && !l.fleet.Busy() && holds() {
			return
		}
		select {
		case <-l.fleet.Changed():
		case <-l.woken:
		case <-deadline:
			l.t.Fatalf("timed out waiting until %s: %+v", what, l.status)
		}
	}
}

func (l *loop) expectItems(want ...string) {
	l.t.Helper()
	var got []string
	for _, item := range l.status.Items {
		got = append(got, string(item.Action)+" "+item.Name)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		l.t.Errorf("items = %+v, want %v", l.status.Items, want)
	}
}

func (l *loop) writes() []controlplane.Request {
	return slices.DeleteFunc(l.Requests("", ""), func(r controlplane.Request) bool { return !r.IsWrite() })
}

func (l *loop) body(ref model.Ref) string {
	object, _ := l.Find(ref)
	return string(object.Body)
}

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {key: %s}}", name, value)
}

const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, creationTimestamp: null, finalizers: [example.com/a]}, status: {}, spec: {
	replicas: 0, strategy: {}, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {nodeSelector: {disk: ssd}, containers: [
	{name: web, image: web, args: [a, b], ports: [{containerPort: 80}], env: [{name: A, value: ""}, {name: B, value: b}], resources: {limits: {cpu: 1000m, memory: 1}}}]}}}}`

func TestUnchangedObjectsCostNoWriteAcrossRestarts(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	l := start(t, w, true)
	manifests := []string{
		deployment, "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: v}}",
		"{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}",
		"{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {size: 1.5, parts: [{a: b}], none: {}}}",
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: " + w.Namespace + "}, rules: []}",
	}
	for i := range 10 {
		manifests = append(manifests, configMap(fmt.Sprint("c", i), "a"))
	}
	app := l.app("shop", manifests...)
	l.declare(app)
	l.expectItems()
	for _, declared := range app.Objects {
		if object, _ := w.Find(declared.Ref); object.Annotations[argo.TrackingAnnotation] != argo.TrackingID("shop", declared.Ref, w.Namespace) {
			t.Errorf("%s has %v", declared.Ref, object.Annotations)
		}
	}
	w.Patch(app.Objects[0].Ref, "metadata: {labels: {added: by-hand}}")
	l.declare(l.app("shop", manifests...))
	l = start(t, w, true)
	l.declare(app)
	if writes := l.writes(); len(writes) != len(manifests) || len(l.status.Blocked) != 0 {
		t.Errorf("writes = %v, blocked = %v", writes[min(len(writes), len(manifests)):], l.status.Blocked)
	}

	manifests[len(manifests)-1] = configMap("c9", "changed")
	l.declare(l.app("shop", manifests...))
	if len(l.writes()) != len(manifests)+1 || !strings.Contains(l.body(w.Ref(model.KindConfigMap, "c9")), "changed") {
		t.Errorf("writes = %v", l.writes())
	}
}

func TestObservingAndPausingOnlyReport(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	w.ConfigMap(w.Namespace, "old")
	for _, enforce := range []bool{false, true} {
		l := start(t, w, enforce)
		l.paused = enforce
		app := l.app("shop", configMap("new", "a"), configMap("old", "a"))
		l.declare(app)
		if l.expectItems("create new", "update old"); len(l.writes()) > 0 || l.status.Blocked[app.ID] == "" {
			t.Errorf("writes = %v, blocked = %v", l.writes(), l.status.Blocked)
		}
	}
}

func TestDriftIsCorrectedButNeverForced(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	l := start(t, w, true)
	app := l.app("shop", configMap("c", "declared"), deployment, "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {only: declared}}")
	settings, web, widget := app.Objects[0].Ref, app.Objects[1].Ref, app.Objects[2].Ref
	l.declare(app)
	w.Delete(settings, "Background")
	w.Patch(web, "spec: {template: {spec: {nodeSelector: null}}}")
	w.Patch(widget, "spec: {only: null}")
	l.until("all is put back", func() bool {
		return strings.Contains(l.body(settings), "declared") && strings.Contains(l.body(web), "ssd") && strings.Contains(l.body(widget), "declared")
	})

	w.Patch(settings, "data: {key: edited}")
	l.until("the conflict shows", func() bool { return len(l.status.Items) > 0 })
	if l.expectItems("stuck c"); !strings.Contains(l.status.Items[0].Detail, `"someone"`) || !strings.Contains(l.body(settings), "edited") {
		t.Errorf("item = %+v", l.status.Items[0])
	}
	w.Patch(settings, "data: {key: declared}")
	l.until("the conflict has ended", func() bool { return len(l.status.Items) == 0 && len(l.status.Blocked) == 0 })
}

func TestAnotherManifestWithTheSameFieldsIsDrift(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	l, former := start(t, w, true), start(t, w, true)
	app := l.app("shop", configMap("c", "current"))
	l.declare(app)
	former.declare(former.app("shop", configMap("c", "former")))
	l.until("it is put back", func() bool { return strings.Contains(l.body(app.Objects[0].Ref), "current") })
}

func TestForwardOrder(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	l := start(t, w, true)
	crd := controlplane.CRD{Group: "order.example.com", Version: "v1", Kind: "Gadget"}
	made := w.Namespace + "-made"
	root := l.app("root", configMap("last", "a"), "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: child}}",
		"{apiVersion: order.example.com/v1, kind: Gadget, metadata: {name: gadget}}", crd.Manifest())
	root.Objects[0].Policy.Wave, root.Objects[1].Policy.Wave, root.Objects[3].Policy.Wave = 2, 1, 9
	child := l.app("child", "{apiVersion: v1, kind: ConfigMap, metadata: {name: inner, namespace: "+made+"}}")
	child.Parent, child.Object = root.ID, root.Objects[1].Ref
	child.Spec.Destination.Namespace, child.Spec.Options.CreateNamespace = made, true
	l.declare(root, child)
	l.expectItems()
	var order []string
	for _, r := range l.writes() {
		order = append(order, r.Name)
	}
	if want := []string{crd.Name(), "gadget", "child", made, "inner", "last"}; !slices.Equal(order, want) {
		t.Errorf("order = %v, want %v", order, want)
	}
	for _, ref := range []model.Ref{root.Objects[3].Ref, w.Ref(model.KindNamespace, made)} {
		if strings.Contains(l.body(ref), argo.TrackingAnnotation) {
			t.Errorf("%s is marked", ref)
		}
	}
}

func TestFailureHoldsLaterWavesAndBacksOff(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	l := start(t, w, true)
	app, other := l.app("shop", configMap("Invalid_Name", "a"), deployment, configMap("later", "a")), l.app("blog", configMap("posts", "a"))
	app.Objects[2].Policy.Wave = 1
	began := time.Now()
	l.declare(app, other)
	l.expectItems("create later", "stuck Invalid_Name")
	if l.status.Blocked[app.ID] == "" || l.status.Blocked[other.ID] != "" || l.body(app.Objects[1].Ref) == "" {
		t.Errorf("blocked = %v", l.status.Blocked)
	}
	l.until("it has been tried three times", func() bool { return len(l.Requests("patch", "configmaps")) >= 4 })
	if time.Since(began) < 3*time.Second {
		t.Errorf("three tries within %v", time.Since(began))
	}
}

func TestTerminatingObjectIsWaitedFor(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	old := w.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: c, finalizers: [example.com/hold]}}")
	w.Delete(old.Ref, "Background")
	l := start(t, w, true)
	l.declare(l.app("shop", configMap("c", "fresh")))
	if l.expectItems("wait c"); len(l.writes()) > 0 {
		t.Errorf("writes = %v", l.writes())
	}
	w.Patch(old.Ref, "metadata: {finalizers: null}")
	l.until("it is made again", func() bool { return strings.Contains(l.body(old.Ref), "fresh") })
}

func TestOneAppAppliesASharedObject(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	l := start(t, w, true)
	a, b := l.app("a", configMap("shared", "from-a")), l.app("b", configMap("shared", "from-b"))
	ref := a.Objects[0].Ref
	l.declare(a, b)
	l.declare(b, a)
	if len(l.writes()) != 1 || !strings.Contains(l.body(ref), "from-a") || len(l.status.Warnings) != 1 {
		t.Errorf("writes = %v, warnings = %v", l.writes(), l.status.Warnings)
	}
	unreadable := l.app("a")
	unreadable.State = model.Unreadable
	l.declare(unreadable, b)
	l.expectItems("wait shared")
	if l.declare(b); !strings.Contains(l.body(ref), "from-b") {
		t.Error("the object did not pass to its only declarer")
	}
}

func TestWhatIsNotApplied(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	l := start(t, w, true)
	project, err := argo.ParseProject([]byte(`{"spec": {"sourceRepos": ["https://git.example.com/team"], "destinations": [{"server": "*", "namespace": "*"}],
		"namespaceResourceBlacklist": [{"group": "", "kind": "Secret"}, {"group": "argoproj.io", "kind": "*"}]}}`))
	w.Must(err)
	team := l.app("team", configMap("fine", "a"), configMap("hook", "a"), configMap("random-x1", "a"), "{apiVersion: v1, kind: Secret, metadata: {name: banned}}")
	team.Objects[1].Policy.Hook, team.Objects[2].Unstable = model.HookSync, true
	foreign, smuggled, argos := l.app("foreign", configMap("foreign", "a")), l.app("smuggled", configMap("smuggled", "a")), l.app("argos", configMap("argos", "a"))
	team.Project, foreign.Project, argos.Apply = project, project, false
	team.Aliases = model.Aliases{Servers: []string{argo.InClusterServer}}
	foreign.Spec.Sources = []model.Source{{RepoURL: "https://git.example.com/other"}}
	smuggled.Parent, smuggled.Object = team.ID, w.Ref(model.KindApplication, "smuggled")
	l.declare(team, foreign, smuggled, argos)
	l.expectItems("stuck banned")
	if writes := l.writes(); len(writes) != 1 || writes[0].Name != "fine" || len(l.status.Errors) != 3 || len(l.status.Blocked) != 3 {
		t.Errorf("writes = %v, status = %+v", writes, l.status)
	}
	if warnings := strings.Join(l.status.Warnings, "\n"); !strings.Contains(warnings, "/hook") || !strings.Contains(warnings, "pile up") {
		t.Errorf("warnings = %s", warnings)
	}
}

func TestAppProjectWithoutItsCRDIsOnlyADescription(t *testing.T) {
	w := kubetest.New(t)
	l := start(t, w, true)
	app := l.app("root", "{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: p}}", configMap("c", "a"))
	w.Delete(w.Ref(model.KindCRD, controlplane.AppProjects.Name()), "Background")
	l.until("the CRD is gone", func() bool {
		_, served := l.fleet.View()[w.ID()].API.Kinds[model.KindAppProject]
		return !served
	})
	l.declare(app)
	if l.expectItems(); len(l.writes()) != 1 || len(l.status.Blocked)+len(l.status.Warnings) > 0 {
		t.Errorf("writes = %v, status = %+v", l.writes(), l.status)
	}
}
