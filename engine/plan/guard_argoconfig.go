package plan

import (
	"slices"
	"strings"

	"unwind/engine/model"
)

// neededByApps holds an AppProject, or a repository or cluster Secret, that an
// app which stays depends on. Apps that are being removed go first, whole.
func (p *planner) neededByApps(n *node) verdict {
	if n.ref.Namespace != p.Rules.ArgoNamespace || n.ref.GroupKind != model.KindAppProject && n.ref.GroupKind != model.KindSecret {
		return verdict{}
	}
	const question = "whether an app depends on it"
	uses, onlyWay, knowledge := p.servesApps(n)
	if uses == nil || !knowledge.Known {
		if knowledge.Known {
			return verdict{}
		}
		return cannotTell(knowledge, hold, model.ReasonNeeded, question)
	}
	var names []string
	for application := range p.each(&knowledge, n.ref.Cluster, model.Full, "", model.KindApplication) {
		spec := &application.Detail.App.Spec
		if !uses(spec) || !p.runsHere(application) {
			continue
		}
		if first := p.nodeOf(application); first != nil {
			p.link(ruleArgoConfig, first, n)
		} else if onlyWay(spec) && !p.justWent(application, n) {
			names = append(names, model.InstanceName(application.Ref, p.Rules.ArgoNamespace))
		}
	}
	if !knowledge.Known {
		return cannotTell(knowledge, hold, model.ReasonNeeded, question)
	}
	for _, app := range p.Inventory.Apps {
		if !p.appRemoved(app) && app.Home == n.ref.Cluster && !app.IsRoot() && uses(&app.Spec) && onlyWay(&app.Spec) {
			names = append(names, app.Name)
		}
	}
	p.linkAll(ruleArgoConfig, p.where(func(o *node) bool {
		return o != n && o.app.Home == n.ref.Cluster && !o.app.IsRoot() && uses(&o.app.Spec) &&
			(p.appRemoved(o.app) && o.app != n.app || o.ref.Cluster != n.ref.Cluster)
	}), []*node{n})
	return neededBy("these apps stay and depend on it", names)
}

// runsHere reports whether an Application may be this Argo CD's: one in another
// namespace is only if Git declares it or its project admits that namespace.
func (p *planner) runsHere(application *model.Object) bool {
	ref := application.Ref
	if ref.Namespace == p.Rules.ArgoNamespace || p.Inventory.Apps[model.ChildID(ref)] != nil {
		return true
	}
	ref.GroupKind, ref.Namespace, ref.Name = model.KindAppProject, p.Rules.ArgoNamespace, application.Detail.App.Spec.Project
	project, knowledge := p.get(ref, model.Full)
	return !knowledge.Known || project != nil && project.Detail.Project.PermitsAppsIn(application.Ref.Namespace)
}

type specTest func(*model.AppSpec) bool

// servesApps gives the tests for whether an app uses n, and has nothing else to
// use. The first is nil if n is not part of Argo CD's configuration.
func (p *planner) servesApps(n *node) (uses, onlyWay specTest, k model.Knowledge) {
	if n.ref.GroupKind == model.KindAppProject {
		return func(s *model.AppSpec) bool { return s.Project == n.ref.Name }, func(*model.AppSpec) bool { return true }, known
	}
	p.needs[model.Need{Cluster: n.ref.Cluster, Depth: model.Settings}] = true
	c := p.Live[n.ref.Cluster]
	at := slices.IndexFunc(c.Secrets, func(s model.ArgoSecret) bool { return s.Ref == n.ref })
	if !c.Settings.Known || at < 0 {
		return nil, nil, c.Settings
	}
	secret := c.Secrets[at]
	standIn := func(test func(model.ArgoSecret) bool) bool {
		return slices.ContainsFunc(c.Secrets, func(s model.ArgoSecret) bool {
			other := p.byRef[s.Ref]
			return (other == nil || other.stays()) && test(s)
		})
	}
	if secret.RepoURL == "" {
		return func(s *model.AppSpec) bool { return reaches(secret, s) },
			func(s *model.AppSpec) bool {
				return !standIn(func(other model.ArgoSecret) bool { return reaches(other, s) })
			}, known
	}
	uses = func(s *model.AppSpec) bool {
		return slices.ContainsFunc(s.Sources, func(source model.Source) bool { return opens(secret, source) })
	}
	return uses, func(s *model.AppSpec) bool {
		return slices.ContainsFunc(s.Sources, func(source model.Source) bool {
			return opens(secret, source) && !standIn(func(other model.ArgoSecret) bool { return opens(other, source) })
		})
	}, known
}

func reaches(cluster model.ArgoSecret, spec *model.AppSpec) bool {
	to := spec.Destination
	return to.Name != "" && to.Name == cluster.Name ||
		to.Server != "" && strings.TrimSuffix(to.Server, "/") == strings.TrimSuffix(cluster.Server, "/")
}

func opens(repo model.ArgoSecret, source model.Source) bool {
	theirs, wanted := model.RepoKey(repo.RepoURL), model.RepoKey(source.RepoURL)
	return repo.RepoURL != "" && (theirs == wanted || repo.Prefix && strings.HasPrefix(wanted, theirs))
}
