package plan

import (
	"cmp"
	"slices"
	"strings"

	"unwind/engine/model"
)

// customKinds are the kinds that a cluster's CRDs define.
type customKinds struct {
	model.Knowledge
	byCRD   map[string]model.GroupKind
	byGroup map[string][]model.GroupKind
	// shipped gives the kinds whose CRD an app declares or declared.
	shipped map[model.AppID][]model.GroupKind
}

func (p *planner) customKindsOf(cluster model.ClusterID) *customKinds {
	return remember(&p.memo.custom, cluster, func() *customKinds {
		c := &customKinds{
			Knowledge: known, byCRD: map[string]model.GroupKind{},
			byGroup: map[string][]model.GroupKind{}, shipped: map[model.AppID][]model.GroupKind{},
		}
		crds := p.table(cluster, model.Metadata, model.KindCRD, "")
		if !crds.Known && !p.outOfScope(cluster, model.KindCRD, crds.Knowledge) {
			c.Knowledge = failedRead(model.KindCRD, crds.Knowledge)
			return c
		}
		for kind, served := range p.Live[cluster].API.Kinds {
			name := served.Resource + "." + kind.Group
			if crds.Objects[""][name] == nil && (crds.Known || isBuiltIn(kind.Group)) {
				continue
			}
			c.byCRD[name] = kind
			// Argo CD runs its own kinds, and is never removed.
			if kind.StartsApp() || kind == model.KindAppProject {
				continue
			}
			c.byGroup[kind.Group] = append(c.byGroup[kind.Group], kind)
			if e := p.Inventory.Entries[model.Ref{Cluster: cluster, GroupKind: model.KindCRD, Name: name}]; e != nil {
				for _, id := range append([]model.AppID{e.App}, e.Declarers...) {
					c.shipped[id] = append(c.shipped[id], kind)
				}
			}
		}
		return c
	})
}

func isBuiltIn(group string) bool {
	return !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")
}

// rbac is who may write what.
type rbac struct {
	model.Knowledge
	// grants gives a ServiceAccount's grants; served, a role's or binding's accounts.
	grants map[model.Ref][]grant
	served map[model.Ref][]model.Ref
}

// grant holds in one namespace, or everywhere for "".
type grant struct {
	model.Grant
	namespace string
}

func (p *planner) rbacOf(cluster model.ClusterID) *rbac {
	return remember(&p.memo.rbac, cluster, func() *rbac {
		r := &rbac{Knowledge: known, grants: map[model.Ref][]grant{}, served: map[model.Ref][]model.Ref{}}
		roles := map[model.Ref][]model.Grant{}
		for role := range p.each(&r.Knowledge, cluster, model.Full, "", model.KindRole, model.KindClusterRole) {
			roles[role.Ref] = role.Detail.Grants
		}
		for o := range p.each(&r.Knowledge, cluster, model.Full, "", model.KindRoleBinding, model.KindClusterRoleBinding) {
			binding := o.Detail.Binding
			if binding == nil {
				continue
			}
			r.served[o.Ref] = binding.Accounts
			r.served[binding.Role] = append(r.served[binding.Role], binding.Accounts...)
			for _, account := range binding.Accounts {
				for _, g := range roles[binding.Role] {
					r.grants[account] = append(r.grants[account], grant{g, o.Ref.Namespace})
				}
			}
		}
		return r
	})
}

// duty is a kind that a workload may be the operator of, in a namespace or everywhere.
type duty struct {
	kind      model.GroupKind
	namespace string
}

// dutiesOf gives the custom kinds that a ServiceAccount may write by name.
func (p *planner) dutiesOf(account model.Ref) []duty {
	var duties []duty
	api := p.Live[account.Cluster].API
	for _, g := range p.rbacOf(account.Cluster).grants[account] {
		for _, kind := range p.customKindsOf(account.Cluster).byGroup[g.Group] {
			served := api.Kinds[kind]
			if matches(g.Resources, served.Resource) && (served.Namespaced || g.namespace == "") {
				duties = append(duties, duty{kind, g.namespace})
			}
		}
	}
	return duties
}

func matches(patterns []string, value string) bool {
	return slices.Contains(patterns, "*") || slices.Contains(patterns, value)
}

func accountOf(workload model.Ref, detail *model.Detail) model.Ref {
	name := ""
	if detail.Workload != nil {
		name = detail.Workload.ServiceAccount
	}
	return workload.Sibling(model.KindServiceAccount, cmp.Or(name, "default"))
}
