package plan

import (
	"cmp"

	"unwind/engine/model"
)

// appliesItself reports whether unwind, and not Argo CD, applies an app's source.
func (p *planner) appliesItself(app *model.AppRecord) bool {
	return remember(&p.memo.applies, app, func() bool {
		root := p.Tree.Apps[model.RootID(app.Source)]
		return root != nil && root.Apply && !app.Generated
	})
}

type projectKey struct {
	argoCluster model.ClusterID
	name        string
}

type projectAnswer struct {
	model.Knowledge
	project model.Project
}

// projectOf gives a live AppProject as Argo CD applies it, or nil if there is none.
func (p *planner) projectOf(argoCluster model.ClusterID, name string) (model.Project, model.Knowledge) {
	a := remember(&p.memo.projects, projectKey{argoCluster, name}, func() projectAnswer {
		projects := p.table(argoCluster, model.Full, model.KindAppProject, "")
		if !projects.Known {
			return projectAnswer{Knowledge: failedRead(model.KindAppProject, projects.Knowledge)}
		}
		find := func(name string) model.Project {
			if o := projects.Objects[p.Rules.ArgoNamespace][name]; o != nil {
				return o.Detail.Project
			}
			return nil
		}
		c, project := p.Live[argoCluster], find(name)
		if project != nil && c.Installation != nil {
			project = c.Installation.Effective(project, find)
		}
		return projectAnswer{known, project}
	})
	return a.project, a.Knowledge
}

func (p *planner) placement(application model.Ref, spec *model.AppSpec) model.Placement {
	return model.Placement{Application: application, Destination: spec.Destination, Cluster: p.Router.Route(application.Cluster, spec.Destination).Aliases}
}

// mandate is what an app's project lets Argo CD delete, and as whom.
type mandate struct {
	project model.Project
	cluster model.Route
	account string
	refusal verdict
}

// withinProject holds what the app's project would not let Argo CD delete. Where Argo CD
// impersonates an account of the project, it also makes that the account that deletes.
func (p *planner) withinProject(n *node) verdict {
	if p.Preview || n.removal.Adopted() || n.app.Set != nil || p.appliesItself(n.app) {
		return verdict{}
	}
	ref, spec, name := n.app.Object, &n.app.Spec, n.app.Name
	application, knowledge := p.application(n.app, n.entry.Marks)
	// Argo CD would prune a moved object from the app that last applied it.
	if application = cmp.Or(p.formerApplication(n.entry, n.app), application); application != nil {
		ref, spec, name = application.Ref, &application.Detail.App.Spec, model.InstanceName(application.Ref, p.Rules.ArgoNamespace)
	} else if n.app.IsRoot() {
		return verdict{}
	}
	m := remember(&p.memo.mandates, spec, func() mandate { return p.mandateOf(ref, spec) })
	n.account = m.account
	// Leftovers, and objects in a cluster that the app has left, are not Argo CD's to delete in any project.
	judged := m.project != nil && n.entry.Exit.Leftover == "" && n.ref.Cluster == m.cluster.ID
	if judged && !m.refusal.stops() && !m.project.Permits(n.ref, m.cluster.Aliases) {
		// A cascade runs once. What it skips stays for good, however the project changes later.
		if deleted := application == nil || application.Terminating(); deleted && knowledge.Known && p.appRemoved(n.app) && !n.entry.Exit.Forbidden {
			p.editEntry(n.entry).Exit.Forbidden = true
		}
		return hold(model.ReasonProject, "project %s no longer lets app %s manage it, so Argo CD would leave it alone", spec.Project, name)
	}
	if n.entry.Exit.Forbidden && !m.refusal.stops() {
		return hold(model.ReasonProject, "project %s did not let app %s manage it when that app was deleted, so Argo CD would have left it for good", spec.Project, n.app.Name)
	}
	return m.refusal
}

func (p *planner) mandateOf(application model.Ref, spec *model.AppSpec) mandate {
	project, knowledge := p.projectOf(application.Cluster, spec.Project)
	if knowledge.Known {
		// Argo CD's settings can add to any project, its sync windows included.
		p.needs[model.Need{Cluster: application.Cluster, Depth: model.Settings}] = true
		knowledge = p.Live[application.Cluster].Settings
	}
	if !knowledge.Known {
		return mandate{refusal: cannotTell(knowledge, wait, model.ReasonArgoBehind, "what its project allows")}
	}
	m := mandate{project: project, cluster: p.Router.Route(application.Cluster, spec.Destination)}
	if installation := p.Live[application.Cluster].Installation; installation != nil {
		var err error
		if m.account, err = installation.Account(project, p.placement(application, spec)); err != nil {
			m.refusal = hold(model.ReasonProject, "Argo CD deletes only as an account of project %s, and %v; an approval deletes it with unwind's own rights", spec.Project, err)
		}
	}
	return m
}

// ignoredByArgoCD keeps what Argo CD would not delete however it were set up.
func (p *planner) ignoredByArgoCD(n *node) verdict {
	if n.removal.Adopted() || n.entry.Exit.Leftover != "" || p.appliesItself(n.app) {
		return verdict{}
	}
	if p.isExcluded(n.ref, n.app) {
		return keep(model.ReasonProtected, "Argo CD's resource.exclusions or resource.inclusions hide its kind, so Argo CD would never delete it")
	}
	if n.live.Policy.Hook != model.NoHook && !p.appRemoved(n.app) && !n.entry.Exit.WithApp && p.markedApp(n.app, n.live.Marks) != "" {
		return keep(model.ReasonProtected, "it is a hook, and Argo CD prunes no hook; it goes with its app")
	}
	return verdict{}
}

type exclusionQuestion struct {
	app  *model.AppRecord
	kind model.GroupKind
}

// isExcluded reports whether the Argo CD that runs an app ignores an object's kind.
func (p *planner) isExcluded(ref model.Ref, app *model.AppRecord) bool {
	return remember(&p.memo.exclusions, exclusionQuestion{app, ref.GroupKind}, func() bool {
		argoCluster := p.Live[app.Home]
		if argoCluster == nil || argoCluster.Installation == nil || p.appliesItself(app) {
			return false
		}
		if _, hasArgoCD := argoCluster.API.Lookup(model.KindApplication); !hasArgoCD || app.Set != nil {
			return false
		}
		aliases := p.Router.Route(app.Home, app.Spec.Destination).Aliases
		if root := p.Tree.Apps[app.ID]; root != nil && app.IsRoot() {
			aliases = root.Aliases
		}
		return argoCluster.Installation.Excludes(ref.GroupKind, aliases)
	})
}
