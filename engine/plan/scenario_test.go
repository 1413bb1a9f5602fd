package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"unwind/engine/model"
	"unwind/engine/plan"
	"unwind/test/sim"
)

type (
	dirs     = sim.Dirs
	objects  = []sim.Manifest
	verdicts = map[string]string
	action   = func(*sim.World)
)

const (
	deleted   = "delete removed"
	protected = "keep protected"
	claimed   = "keep claimed"
)

var (
	shop, infra = sim.App("shop"), sim.App("infra")
	// anchor and stays keep a directory from rendering to nothing.
	anchor, stays = sim.ConfigMap("anchor"), sim.ConfigMap("stays")

	cfg, api   = sim.ConfigMap("cfg"), sim.Deployment("api")
	web        = sim.Of(model.KindNamespace, "web")
	claim      = sim.Of(model.KindPVC, "data")
	crd        = sim.WidgetCRD()
	widget     = sim.Of(sim.KindWidget, "w")
	operator   = sim.Deployment("operator")
	stranger   = sim.Of(model.KindSecret, "stranger")
	service    = sim.Of(model.KindService, "hook").With(`"spec":{"selector":{"app":"api"}}`)
	webhook    = sim.Of(model.KindValidatingWebhook, "check").With(`"webhooks":[{"name":"h","clientConfig":{"service":{"namespace":"web","name":"hook"}}}]`)
	widgetRBAC = objects{
		sim.Of(model.KindClusterRole, "widgets").With(`"rules":[{"apiGroups":["example.com"],"resources":["widgets"],"verbs":["update"]}]`),
		sim.Of(model.KindClusterRoleBinding, "widgets").
			With(`"roleRef":{"kind":"ClusterRole","name":"widgets"},"subjects":[{"kind":"ServiceAccount","namespace":"web","name":"operator"}]`),
	}
)

// inShop gives a repository with one app, which has these objects and one that stays.
func inShop(manifests ...sim.Manifest) dirs { return withApp(shop, manifests...) }

func withApp(app sim.Manifest, manifests ...sim.Manifest) dirs {
	return dirs{"root": {anchor, app}, "shop": append(objects{stays}, manifests...)}
}

// onlyIn gives a repository whose one app has exactly these objects.
func onlyIn(app sim.Manifest, manifests ...sim.Manifest) dirs {
	return dirs{"root": {anchor, app}, "shop": manifests}
}

var (
	dropAll = dirs{"shop": {stays}}
	dropApp = dirs{"root": {anchor}}
)

// scenario is one commit, and what surrounds it. There is no grace unless setup sets one.
type scenario struct {
	before dirs
	// setup runs while before is declared, commit is made, and then runs once Argo CD has synced.
	setup  action
	commit dirs
	then   action
	// lagging means that Argo CD does not sync the commit.
	lagging bool

	want verdicts
	// says is part of some item's detail.
	says string
	// endedBy, if set, lets everything that was waiting or held go.
	endedBy action
}

func (s scenario) play(lazy bool) *sim.World {
	w := sim.New(s.before)
	w.Unwind.Lazy, w.Unwind.Rules.Safety.Grace = lazy, 0
	w.Argo.SyncAll()
	w.Catchup()
	if s.setup != nil {
		s.setup(w)
		w.Unwind.Poll()
	}
	w.Git.Commit(s.commit)
	if !s.lagging {
		w.Argo.SyncAll()
	}
	w.Unwind.Poll()
	if s.then != nil {
		s.then(w)
	}
	return w
}

// eachWay runs a test with every read at hand, and with each read arriving only after a plan has asked for it.
func eachWay(t *testing.T, name string, test func(t *testing.T, lazy bool)) {
	t.Run(name, func(t *testing.T) { test(t, false) })
	t.Run(name+", reading lazily", func(t *testing.T) { test(t, true) })
}

func check(t *testing.T, scenarios map[string]scenario) {
	for name, s := range scenarios {
		eachWay(t, name, func(t *testing.T, lazy bool) {
			w := s.play(lazy)
			p, issued := settle(w)
			if diff := cmp.Diff(s.want, verdictsOf(p)); diff != "" {
				t.Fatalf("verdicts (-want +got):\n%s\n%s", diff, details(p))
			}
			for _, step := range issued {
				if step.Op != model.OpDetach && !strings.HasPrefix(s.want[nameOf(step.Ref)], "delete") {
					t.Errorf("there was a step for %s", step.Ref)
				}
			}
			if !strings.Contains(details(p), s.says) {
				t.Errorf("no item says %q:\n%s", s.says, details(p))
			}
			if s.endedBy == nil {
				return
			}
			s.endedBy(w)
			w.Unwind.Poll()
			rounds(w)
			for _, item := range p.Items {
				if o := w.Cluster.Get(item.Ref); item.Action != model.Keep && o != nil && o.UID == item.UID {
					t.Errorf("%s is still there:\n%s", item.Ref, details(w.Unwind.Plan()))
				}
			}
		})
	}
}

// settle plans until every read is in. It also gives the steps of the plans on the way.
func settle(w *sim.World) (p *plan.Plan, issued []model.Step) {
	for range 6 {
		p = w.Unwind.Plan()
		issued = append(issued, p.Steps...)
	}
	return p, issued
}

// rounds runs unwind to its end, and gives what it did in each round, as in "a, b | c".
func rounds(w *sim.World) string {
	var all []string
	for range 20 {
		var names []string
		for _, step := range w.Unwind.Step() {
			names = append(names, [...]string{"", "orphaning ", "rescue ", "detach "}[step.Op]+nameOf(step.Ref))
		}
		if slices.Sort(names); len(names) > 0 {
			all = append(all, strings.Join(names, ", "))
		}
		w.Cluster.Reconcile()
	}
	return strings.Join(all, " | ")
}

func nameOf(ref model.Ref) string { return ref.Kind + " " + ref.Name }

func verdictsOf(p *plan.Plan) verdicts {
	got := verdicts{}
	for _, item := range p.Items {
		got[nameOf(item.Ref)] = fmt.Sprintf("%s %s", item.Action, item.Reason)
	}
	return got
}

func details(p *plan.Plan) string {
	var text strings.Builder
	for _, item := range p.Items {
		fmt.Fprintf(&text, "%s: %s %s: %s\n", item.Ref, item.Action, item.Reason, item.Detail)
	}
	return text.String()
}

func all(actions ...action) action {
	return func(w *sim.World) {
		for _, a := range actions {
			a(w)
		}
	}
}

func approve(w *sim.World) {
	p, _ := settle(w)
	w.Unwind.Approve(p.Items...)
}

func poll(w *sim.World) { w.Unwind.Poll() }

func run(w *sim.World) { rounds(w) }

func commit(changes dirs) action {
	return func(w *sim.World) { w.Git.Commit(changes); w.Catchup() }
}

// unseen makes a commit that Argo CD syncs, and unwind does not read.
func unseen(changes dirs) action {
	return func(w *sim.World) { w.Git.Commit(changes); w.Argo.SyncAll() }
}

func syncApp(app sim.Manifest) action {
	return func(w *sim.World) { w.Argo.Sync(w.Cluster.Get(app.Ref())) }
}

func refreshApp(app sim.Manifest) action {
	return func(w *sim.World) { w.Argo.Refresh(w.Cluster.Get(app.Ref())) }
}

func create(manifests ...sim.Manifest) action {
	return func(w *sim.World) {
		for _, m := range manifests {
			w.Cluster.Create(m)
		}
		w.Cluster.Reconcile()
	}
}

func remove(m sim.Manifest) action {
	return func(w *sim.World) { w.Cluster.Delete(w.Cluster.Get(m.Ref())); w.Cluster.Reconcile() }
}

func edit(m sim.Manifest, change func(*sim.Object)) action {
	return func(w *sim.World) { w.Cluster.Edit(w.Cluster.Get(m.Ref()), change) }
}

// live changes an object in the cluster to be as m says.
func live(m sim.Manifest) action { return edit(m, func(o *sim.Object) { o.Manifest = m }) }

// owns makes owner the controller of dependent, which is created if need be.
func owns(owner, dependent sim.Manifest) action {
	return func(w *sim.World) {
		w.Cluster.Create(dependent)
		reference := w.Cluster.Get(owner.Ref()).AsOwner()
		edit(dependent, func(o *sim.Object) { reference.Controller = len(o.Owners) == 0; o.Owners = append(o.Owners, reference) })(w)
	}
}

func unlistable(kind model.GroupKind) action {
	return func(w *sim.World) { w.Cluster.Unlistable = kind }
}

func onlyOnV1(m sim.Manifest) sim.Manifest { m.OnlyOn = "v1"; return m }

func upgrade(w *sim.World) { w.Cluster.Version = "v2"; w.Catchup() }

func requestLeftovers(w *sim.World) {
	w.Unwind.Rules.Leftovers = []model.LeftoverKind{model.CreatedNamespaces, model.CertificateSecrets, model.VolumeClaims}
}

func heal(w *sim.World) { w.Git.Down, w.Cluster.Faults, w.Cluster.Sticky = false, sim.Faults{}, false }
