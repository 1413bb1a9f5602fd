package live

import (
	"context"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"unwind/engine/config"
	"unwind/engine/model"
	"unwind/test/controlplane"
	"unwind/test/kubetest"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

// loop plays the engine's goroutine.
type loop struct {
	*Fleet
	t *testing.T
	// id is the first cluster's; refs has every ref that a Drain has given.
	id   model.ClusterID
	refs []model.Ref
	// invariant, if set, is checked after every Drain.
	invariant func()
}

func configFor(w *kubetest.World) *config.Config {
	return &config.Config{
		Clusters: []config.Cluster{{Name: "main", Kubeconfig: w.User.Kubeconfig()}},
		ArgoCD:   config.ArgoCD{Namespace: w.Namespace, ClusterSecrets: true},
	}
}

func start(t *testing.T, c *config.Config, pins map[string]model.ClusterID) *loop {
	t.Helper()
	l := &loop{Fleet: New(t.Context(), Options{Config: c, Pins: pins, ReadOnly: true}), t: t}
	t.Cleanup(l.Close)
	l.until("the first cluster has been tried", func() bool { return l.links[0].tried })
	l.id = l.links[0].id
	return l
}

// until drains only when signalled, so a missing signal fails the test.
func (l *loop) until(what string, holds func() bool) {
	l.t.Helper()
	deadline := time.After(kubetest.Patience)
	for !holds() {
		select {
		case <-l.Changed():
			l.refs = append(l.refs, l.Drain().Refs...)
			if l.invariant != nil {
				l.invariant()
			}
		case <-deadline:
			l.t.Fatalf("timed out waiting until %s; clusters: %+v", what, l.Statuses())
		}
	}
}

func (l *loop) settle(needs ...model.Need) {
	l.t.Helper()
	l.Want(needs)
	l.Drain()
	l.until("nothing is outstanding", func() bool { return !l.Busy() })
}

func (l *loop) need(kind model.GroupKind, namespace string) model.Need {
	return model.Need{Cluster: l.id, Kind: kind, Namespace: namespace}
}

func (l *loop) has(ref model.Ref) bool {
	ref.Cluster = l.id
	o, _ := l.View().Get(ref, model.Metadata)
	return o != nil
}

func (l *loop) lacks(ref model.Ref) bool {
	o, known := l.View().Get(ref, model.Metadata)
	return o == nil && known.Known
}

func (l *loop) failure() string { return l.View()[l.id].Failure }

func isWatch(r *http.Request) bool { return r.URL.Query().Has("watch") }

func TestTablesFollowTheCluster(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	first := w.ConfigMap(w.Namespace, "first")
	l := start(t, configFor(w), nil)
	services, secrets := l.need(model.KindService, w.Namespace), l.need(model.KindSecret, w.Namespace)
	services.Depth, secrets.Depth = model.Full, model.Full
	l.settle(l.need(model.KindConfigMap, w.Namespace), services, secrets)
	if !l.has(first.Ref) || l.Pins()["main"] != w.ID() || !l.View().Table(l.need(model.KindCRD, "")).Known {
		t.Fatalf("view = %+v", l.View()[l.id])
	}
	if l.View().Table(secrets).Failure == "" || len(w.Requests("", "secrets")) > 0 {
		t.Error("Secrets were read in full")
	}

	service := w.Create("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {clusterIP: None, selector: {app: web}}}")
	second := w.ConfigMap(w.Namespace, "second")
	w.Delete(first.Ref, "Background")
	l.until("the changes arrive", func() bool {
		o, _ := l.View().Get(service.Ref, model.Full)
		return l.has(second.Ref) && l.lacks(first.Ref) && o != nil && o.Detail.Selector["app"] == "web"
	})
	if !slices.Contains(l.refs, first.Ref) || !slices.Contains(l.refs, second.Ref) {
		t.Errorf("deltas = %v", l.refs)
	}
	if lists := w.Requests("list", "configmaps"); len(lists) != 1 {
		t.Errorf("lists = %v", lists)
	}
}

func TestUnwantedTablesLingerAndThenGo(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	l := start(t, configFor(w), nil)
	need := l.need(model.KindConfigMap, w.Namespace)
	l.linger = time.Hour
	l.settle(need)
	l.settle()
	l.settle(need)
	if lists := w.Requests("list", "configmaps"); len(lists) != 1 {
		t.Errorf("the table flapped: %v", lists)
	}

	l = start(t, configFor(w), nil)
	l.linger = 50 * time.Millisecond
	l.settle(need, model.Need{Cluster: l.id, Depth: model.Everything, Namespace: w.Namespace})
	l.settle()
	l.until("both are dropped", func() bool { return l.View()[l.id].Tables[need] == nil && len(l.View()[l.id].Scans) == 0 })
}

func TestManyNamespacesShareATableUnlessForbidden(t *testing.T) {
	t.Parallel()
	for tenant, wantLists := range map[bool]int{false: 0, true: 4} {
		w := kubetest.New(t)
		var names []string
		for _, namespace := range w.Namespaces(4) {
			names = append(names, namespace.Ref.Name)
		}
		object := w.ConfigMap(names[3], "a")
		if tenant {
			w.Tenant(names...)
		}
		l := start(t, configFor(w), nil)
		var needs []model.Need
		for _, name := range names {
			needs = append(needs, l.need(model.KindConfigMap, name))
		}
		l.invariant = func() {
			if failure := l.View().Table(needs[0]).Failure; failure != "" {
				t.Errorf("a namespace showed the wide table's failure: %s", failure)
			}
		}
		l.settle(needs...)
		narrow := slices.DeleteFunc(w.Requests("list", "configmaps"), func(r controlplane.Request) bool { return r.Namespace == "" })
		if !l.has(object.Ref) || len(narrow) != wantLists {
			t.Errorf("tenant %v: has %v after %v", tenant, l.has(object.Ref), narrow)
		}
	}
}

func TestScopedCluster(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	namespaces := []string{w.Namespace, w.Namespaces(1)[0].Ref.Name}
	a, b := w.ConfigMap(namespaces[0], "a"), w.ConfigMap(namespaces[1], "b")
	w.Tenant(namespaces...)
	c := configFor(w)
	c.Clusters[0].Namespaces = namespaces
	l := start(t, c, nil)
	l.settle(l.need(model.KindConfigMap, ""), l.need(model.KindNamespace, ""), model.Need{Cluster: l.id, Depth: model.Everything})
	if !l.has(a.Ref) || !l.has(b.Ref) || !l.View()[l.id].Scoped || !l.View().Table(l.need(model.KindNamespace, "")).Forbidden {
		t.Errorf("view = %+v", l.View()[l.id])
	}
	if !l.View().Table(l.need(model.KindConfigMap, "default")).Forbidden {
		t.Error("the table answers for a namespace that it does not cover")
	}
	if scan := l.View()[l.id].Scan(""); !scan.Tables[model.KindSecret].Known || !scan.Tables[model.KindClusterRole].Forbidden {
		t.Errorf("scan = %+v", scan)
	}
	for _, r := range w.Requests("list", "") {
		if !slices.Contains(namespaces, r.Namespace) {
			t.Errorf("read outside its namespaces: %v", r)
		}
	}
}

func TestKindsComeAndGo(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	crd := controlplane.CRD{Group: "live.example.com", Version: "v1", Kind: "Gadget"}
	kind := model.GroupKind{Group: crd.Group, Kind: crd.Kind}
	l := start(t, configFor(w), nil)
	l.settle(l.need(kind, ""))
	w.Must(w.Plane.Install(crd))
	gadget := w.Create("{apiVersion: live.example.com/v1, kind: Gadget, metadata: {name: g}}")
	l.until("the new kind is watched", func() bool { return l.has(gadget.Ref) })
	w.Delete(w.Ref(model.KindCRD, crd.Name()), "Background")
	l.until("it is unserved", func() bool {
		_, served := l.View()[l.id].API.Kinds[kind]
		return !served && l.lacks(gadget.Ref) && !l.Busy()
	})
}

func TestCRDDeletedWhileConnectingIsNoticed(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	crd := controlplane.CRD{Group: "brief.example.com", Version: "v1", Kind: "Gadget"}
	w.Must(w.Plane.Install(crd))
	deleted := make(chan struct{})
	w.Proxy().Inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasPrefix(r.URL.Path, "/apis/") {
			<-deleted
		}
		next.ServeHTTP(rw, r)
	})
	l := start(t, configFor(w), nil)
	ref := w.Ref(model.KindCRD, crd.Name())
	w.Delete(ref, "Background")
	w.Eventually("the CRD is gone", func() bool { _, found := w.Find(ref); return !found })
	close(deleted)
	l.until("discovery has dropped it", func() bool { return !slices.Contains(l.View()[l.id].API.Versions, "brief.example.com/v1/Gadget") })
}

func TestBrokenWatchIsUnknownUntilRelisted(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	kept, gone := w.ConfigMap(w.Namespace, "kept"), w.ConfigMap(w.Namespace, "gone")
	proxy := w.Proxy()
	l := start(t, configFor(w), nil)
	need := l.need(model.KindConfigMap, w.Namespace)
	l.settle(need)
	before, _ := l.View().Get(kept.Ref, model.Metadata)

	proxy.Inject(kubetest.Answer(func(r *http.Request) bool { return isWatch(r) && strings.HasSuffix(r.URL.Path, "/configmaps") }, http.StatusInternalServerError, ""))
	proxy.CloseClientConnections()
	l.until("the table fails", func() bool { return l.View().Table(need).Failure != "" })
	w.Delete(gone.Ref, "Background")
	proxy.Inject(nil)
	l.until("it is relisted", func() bool { return l.lacks(gone.Ref) })
	if after, _ := l.View().Get(kept.Ref, model.Metadata); after != before || !slices.Contains(l.refs, gone.Ref) || slices.Contains(l.refs, kept.Ref) {
		t.Errorf("deltas = %v", l.refs)
	}
}

func TestCutWatchResumesAndExpiredWatchRelists(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	var watches atomic.Int32
	resumed, expire := make(chan struct{}), make(chan struct{})
	w.Proxy().Inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if !isWatch(r) || !strings.HasSuffix(r.URL.Path, "/configmaps") {
			next.ServeHTTP(rw, r)
			return
		}
		switch watches.Add(1) {
		case 1:
			_ = http.NewResponseController(rw).Flush()
			time.Sleep(2 * steady)
		case 2:
			_ = http.NewResponseController(rw).Flush()
			close(resumed)
			<-expire
			_, _ = rw.Write([]byte(`{"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old resource version"}}`))
		default:
			next.ServeHTTP(rw, r)
		}
	})
	l := start(t, configFor(w), nil)
	l.settle(l.need(model.KindConfigMap, w.Namespace))
	<-resumed
	if lists := w.Requests("list", "configmaps"); len(lists) != 1 {
		t.Errorf("a cut watch was relisted: %v", lists)
	}
	missed := w.ConfigMap(w.Namespace, "missed")
	close(expire)
	l.until("the missed object arrives", func() bool { return l.has(missed.Ref) })
}

func TestOutageIsAFailureAndPasses(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	object := w.ConfigMap(w.Namespace, "a")
	proxy := w.Proxy()
	l := start(t, configFor(w), nil)
	l.settle(l.need(model.KindConfigMap, w.Namespace))
	l.invariant = func() {
		if l.lacks(object.Ref) {
			t.Error("the outage looked like absence")
		}
	}
	proxy.Inject(kubetest.Answer(func(*http.Request) bool { return true }, http.StatusUnauthorized, ""))
	proxy.CloseClientConnections()
	l.until("the cluster fails", func() bool { return strings.Contains(l.failure(), "credentials") })
	if l.Client(l.id) != nil || l.Busy() || l.Router().Named("").Failure == "" {
		t.Error("a failed cluster still looks usable")
	}
	proxy.Inject(nil)
	l.until("it is back", func() bool { return l.has(object.Ref) })
}

func TestSlowOrBrokenClusterDelaysNoOther(t *testing.T) {
	t.Parallel()
	w, slow := kubetest.New(t), kubetest.New(t)
	slow.Proxy().Inject(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
	c := configFor(w)
	c.Clusters = append(c.Clusters, config.Cluster{Name: "slow", Kubeconfig: slow.User.Kubeconfig()}, config.Cluster{Name: "bad", Kubeconfig: t.TempDir() + "/missing"})
	object := w.ConfigMap(w.Namespace, "a")
	l := start(t, c, map[string]model.ClusterID{"slow": "slow-id", "bad": "bad-id", "former": "former-id"})
	l.Want([]model.Need{l.need(model.KindConfigMap, w.Namespace)})
	l.until("the others have answered", func() bool { return l.has(object.Ref) && strings.Contains(l.View()["bad-id"].Failure, "no such file") })
	if waiting := l.View()["slow-id"]; l.Connecting() && (waiting.Failure != "" || waiting.API != nil || !l.Busy()) {
		t.Errorf("slow = %+v", waiting)
	}
	l.Forget("former")
	if l.Drain(); l.View()["former-id"] != nil || l.Pins()["former"] != "" {
		t.Error("a forgotten cluster is still there")
	}
}

func TestReplacedClusterIsNeverAPileOfAbsentObjects(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	object := w.ConfigMap(w.Namespace, "a")
	proxy := w.Proxy()
	l := start(t, configFor(w), nil)
	l.settle(l.need(model.KindConfigMap, ""))
	l.invariant = func() {
		if l.lacks(object.Ref) {
			t.Error("the new cluster's list was trusted")
		}
	}
	other := kubetest.On(t, controlplane.New(t))
	proxy.PointAt(other)
	proxy.CloseClientConnections()
	l.until("the change is noticed", func() bool { return strings.Contains(l.failure(), "`unwind forget main`") })
	if l.Pins()["main"] != w.ID() {
		t.Errorf("pins = %v", l.Pins())
	}
	l.Forget("main")
	l.until("the new cluster is accepted", func() bool { return l.Client(other.ID()) != nil && l.View()[w.ID()] == nil })

	// A kubeconfig that is rewritten to point elsewhere is the same mistake.
	c := configFor(other)
	l = start(t, c, nil)
	elsewhere, err := os.ReadFile(w.Plane.Admin("elsewhere").Kubeconfig())
	w.Must(err)
	w.Must(os.WriteFile(c.Clusters[0].Kubeconfig, elsewhere, 0o600))
	l.until("the rewrite is noticed", func() bool { return strings.Contains(l.failure(), "different cluster") })

	t.Run("cluster Secrets", func(t *testing.T) { testClusterSecrets(t, kubetest.New(t), kubetest.On(t, other.Plane)) })
}

func TestRotatedTokenFileIsReadAgain(t *testing.T) {
	t.Parallel()
	w := kubetest.New(t)
	var valid atomic.Value
	valid.Store("first")
	proxy := w.Proxy()
	proxy.Inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") != valid.Load() {
			rw.WriteHeader(http.StatusUnauthorized)
			return
		}
		r.Header.Del("Authorization")
		next.ServeHTTP(rw, r)
	})
	dir := t.TempDir()
	write := func(name, content string) { w.Must(os.WriteFile(dir+"/"+name, []byte(content), 0o600)) }
	write("token", "first")
	write("ca", string(w.Plane.CA()))
	write("kubeconfig", "{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], users: [{name: u, user: {tokenFile: token}}],\n"+
		"clusters: [{name: c, cluster: {certificate-authority: ca, server: '"+proxy.URL+"'}}], kind: Config}")
	c := configFor(w)
	c.Clusters[0].Kubeconfig = dir + "/kubeconfig"
	l := start(t, c, nil)
	l.settle()
	object := w.ConfigMap(w.Namespace, "a")
	write("token", "second")
	valid.Store("second")
	l.Want([]model.Need{l.need(model.KindConfigMap, w.Namespace)})
	l.until("the new token is used", func() bool { return l.has(object.Ref) })
}

func TestIdleMeansOnlyWatches(t *testing.T) {
	w := kubetest.New(t)
	l := start(t, configFor(w), nil)
	needs := []model.Need{l.need(model.KindConfigMap, ""), {Cluster: l.id, Depth: model.Settings}, {Cluster: l.id, Depth: model.Everything}}
	l.settle(needs...)
	reads := func() int { return len(w.Requests("", "")) - len(w.Requests("watch", "")) }
	before := reads()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	for sleep(ctx, 50*time.Millisecond) {
		l.settle(needs...)
	}
	if after := reads(); after != before {
		t.Errorf("%d requests while idle", after-before)
	}
}
