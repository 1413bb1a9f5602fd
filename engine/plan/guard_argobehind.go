package plan

import (
	"bytes"
	"encoding/json"
	"slices"

	"unwind/engine/model"
)

// wanted gives, for objects that are leaving, a staying Application that lists
// them as wanted.
type wanted struct {
	model.Knowledge
	by map[model.Ref]*model.Object
	// until has the Applications that want another app's object, and are going.
	until map[model.Ref][]*node
}

// argoBehind waits until Argo CD agrees: else it would recreate the object, or
// the object is still in service because nobody has synced yet.
func (p *planner) argoBehind(n *node) verdict {
	if p.Preview {
		return verdict{}
	}
	homes := []model.ClusterID{n.app.Home}
	if n.ref.Cluster != n.app.Home && p.Live[n.ref.Cluster].Settings.Known {
		homes = append(homes, n.ref.Cluster)
	}
	for _, home := range homes {
		w := p.wantedIn(home)
		if !w.Known {
			return cannotTell(w.Knowledge, wait, model.ReasonArgoBehind, "whether an Application still wants it")
		}
		p.linkAll(ruleApp, w.until[n.ref], []*node{n})
		if application := w.by[n.ref]; application != nil && !p.justWent(application, n) {
			v := wait(model.ReasonArgoBehind, "%s still lists it as wanted; this ends when Argo CD has read the commit", application.Ref)
			v.next = "kubectl annotate " + application.Ref.Args() + " argocd.argoproj.io/refresh=normal"
			return v
		}
	}
	if n.app.Fate != model.Living {
		return verdict{}
	}
	application, _ := p.application(n.app, n.entry.Marks)
	if application == nil || !p.staysInCharge(application) || p.hasBeenSynced(n, application.Detail.App) {
		return verdict{}
	}
	v := wait(model.ReasonArgoBehind, "%s is synced by hand, and has not been since the removal", application.Ref)
	v.next = "argocd app sync " + model.ShellWord(application.Ref.Namespace+"/"+application.Ref.Name)
	return v
}

func (p *planner) staysInCharge(application *model.Object) bool {
	return !application.Terminating() && p.nodeOf(application) == nil
}

func (p *planner) wantedIn(home model.ClusterID) *wanted {
	return remember(&p.memo.wanted, home, func() *wanted {
		w := &wanted{Knowledge: known, by: map[model.Ref]*model.Object{}, until: map[model.Ref][]*node{}}
		for application := range p.each(&w.Knowledge, home, model.Full, "", model.KindApplication) {
			if application.Terminating() {
				continue
			}
			live, going := application.Detail.App, p.nodeOf(application)
			cluster := p.Router.Route(home, live.Spec.Destination).ID
			for _, resource := range live.Resources {
				ref := resource.Ref
				ref.Cluster = cluster
				switch n, first := p.byRef[ref], w.by[ref]; {
				case !resource.Wanted || n == nil:
				case going != nil:
					if n != going && n.app.Object != application.Ref {
						w.until[ref] = append(w.until[ref], going)
					}
				case first == nil || application.Ref.Compare(first.Ref) < 0:
					w.by[ref] = application
				}
			}
		}
		for _, applications := range w.until {
			slices.SortFunc(applications, func(a, b *node) int { return a.ref.Compare(b.ref) })
		}
		return w
	})
}

// hasBeenSynced reports whether an Application needs no person to bring it up
// to the removal. One with no status has no controller to wait for.
func (p *planner) hasBeenSynced(n *node, live *model.LiveApp) bool {
	if live.Spec.Automated || live.SyncStatus == "" && len(live.Synced) == 0 {
		return true
	}
	sameSpec := func(sources []model.Source) bool {
		return n.app.IsRoot() || len(sources) == 0 || sameSources(sources, n.app.Spec.Sources)
	}
	if live.SyncStatus == "Synced" && sameSpec(live.Spec.Sources) && p.hasRemoval(n, live.Compared) {
		return true
	}
	return sameSpec(live.SyncedSources) && p.hasRemoval(n, live.Synced)
}

func sameSources(a, b []model.Source) bool {
	first, errFirst := json.Marshal(a)
	second, errSecond := json.Marshal(b)
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}

// hasRemoval reports whether these revisions include the removal in each of the
// app's sources.
func (p *planner) hasRemoval(n *node, revisions []string) bool {
	commit := n.entry.Exit.Commit
	for _, read := range n.app.Revisions {
		if slices.Contains(revisions, read.Resolved) {
			continue
		}
		if read.Chart || commit == nil || len(revisions) == 0 {
			return false
		}
		repo := model.Repo{URL: read.RepoURL, Project: n.app.Spec.Project}
		includes := func(head string) bool { return p.Contains(repo, head, commit.ID) }
		if includes(read.Resolved) && !slices.ContainsFunc(revisions, includes) {
			return false
		}
	}
	return true
}
