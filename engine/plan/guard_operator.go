package plan

import (
	"slices"

	"unwind/engine/model"
)

// instances are the objects of one custom kind, split by whether they go.
type instances struct {
	model.Knowledge
	going   []*node
	staying []*model.Object
}

func (p *planner) instancesOf(cluster model.ClusterID, d duty) *instances {
	need := model.Need{Cluster: cluster, Kind: d.kind, Namespace: d.namespace}
	return remember(&p.memo.instances, need, func() *instances {
		found := &instances{Knowledge: known}
		for o := range p.each(&found.Knowledge, cluster, model.Metadata, d.namespace, d.kind) {
			if n := p.nodeOf(o); n != nil {
				found.going = append(found.going, n)
			} else {
				found.staying = append(found.staying, o)
			}
		}
		slices.SortFunc(found.going, func(a, b *node) int { return a.ref.Compare(b.ref) })
		return found
	})
}

// runs gives the workloads that stop when n is deleted: it, or those it owns.
func runs(n *node) []*node {
	if n.ref.IsWorkload() {
		return []*node{n}
	}
	var workloads []*node
	for _, d := range n.takes {
		if d.dependent && d.ref.IsWorkload() && d.ref.GroupKind != model.KindPod && d.ref.GroupKind != model.KindReplicaSet {
			workloads = append(workloads, d)
		}
	}
	return workloads
}

// neededAsOperator holds a workload while custom resources that it may be the
// operator of stay. Those that are being removed go first.
func (p *planner) neededAsOperator(n *node) verdict {
	const question = "whether it is an operator"
	var names []string
	var covers []model.UID
	for _, workload := range runs(n) {
		duties, knowledge := p.duties(workload)
		if !knowledge.Known {
			return cannotTell(knowledge, hold, model.ReasonNeeded, question)
		}
		for _, d := range duties {
			found := p.instancesOf(n.ref.Cluster, d)
			if !found.Known {
				return cannotTell(found.Knowledge, hold, model.ReasonNeeded, question)
			}
			p.linkAll(ruleOperator, found.going, []*node{n})
			workload.serves = workload.serves || len(found.going)+len(found.staying) > 0
			if len(found.staying) == 0 || p.hasSuccessor(n, d) {
				continue
			}
			for _, o := range found.staying {
				names, covers = append(names, o.Ref.String()), append(covers, o.UID)
			}
		}
	}
	if len(names) == 0 {
		return verdict{}
	}
	v := hold(model.ReasonNeeded, "it may be the operator of what stays: %s", listed(names))
	v.covers = covers
	return v
}

// duties gives the kinds that a workload's RBAC lets it write by name, and those
// whose CRD it shipped with.
func (p *planner) duties(n *node) ([]duty, model.Knowledge) {
	custom := p.customKindsOf(n.ref.Cluster)
	if !custom.Known || len(custom.byGroup) == 0 {
		return nil, custom.Knowledge
	}
	detail, knowledge := p.detail(n.live)
	if knowledge = worse(knowledge, p.rbacOf(n.ref.Cluster).Knowledge); !knowledge.Known {
		return nil, knowledge
	}
	duties := p.dutiesOf(accountOf(n.ref, detail))
	if !n.dependent {
		for _, kind := range custom.shipped[n.app.ID] {
			duties = append(duties, duty{kind: kind})
		}
	}
	return duties, known
}

// hasSuccessor reports whether the operator was renamed: a workload of its kind
// that stays, made after it, in its namespace, has the same duty by its RBAC and
// either its ServiceAccount or its Pod labels' name.
func (p *planner) hasSuccessor(n *node, d duty) bool {
	detail, _ := p.detail(n.live)
	if !n.ref.IsWorkload() || detail == nil || detail.Workload == nil {
		return false
	}
	u := p.usersIn(n.ref.Cluster, n.ref.Namespace)
	n.reading = n.reading || u.Pending()
	const nameLabel = "app.kubernetes.io/name"
	name, account := detail.Workload.PodLabels[nameLabel], accountOf(n.ref, detail)
	return slices.ContainsFunc(u.all, func(o *model.Object) bool {
		if o.Ref.GroupKind != n.ref.GroupKind || len(p.Tree.Declared[o.Ref]) == 0 {
			return false
		}
		theirs := accountOf(o.Ref, o.Detail)
		same := theirs == account && account.Name != "default" || name != "" && o.Detail.Workload.PodLabels[nameLabel] == name
		return same && o.Created.After(n.live.Created) && slices.Contains(p.dutiesOf(theirs), d)
	})
}
