package plan

import (
	"slices"

	"unwind/engine/model"
)

// users are the workloads of one namespace, and what each refers to.
type users struct {
	model.Knowledge
	all []*model.Object
	of  map[model.Ref][]*model.Object
}

func (p *planner) usersIn(cluster model.ClusterID, namespace string) *users {
	return remember(&p.memo.users, model.Need{Cluster: cluster, Namespace: namespace}, func() *users {
		u := &users{Knowledge: known, of: map[model.Ref][]*model.Object{}}
		for o := range p.each(&u.Knowledge, cluster, model.Full, namespace, model.WorkloadKinds...) {
			if o.Detail.Workload == nil {
				continue
			}
			u.all = append(u.all, o)
			for _, ref := range o.Detail.Workload.Uses {
				u.of[ref] = append(u.of[ref], o)
			}
		}
		return u
	})
}

var usable = []model.GroupKind{model.KindConfigMap, model.KindSecret, model.KindPVC, model.KindServiceAccount}

// inUse waits while a workload that is not being removed refers to the object.
// Workloads that are being removed go first.
func (p *planner) inUse(n *node) verdict {
	if n.ref.IsRBAC() {
		return p.orderAfterAccounts(n)
	}
	if !slices.Contains(usable, n.ref.GroupKind) {
		return verdict{}
	}
	u := p.usersIn(n.ref.Cluster, n.ref.Namespace)
	if !u.Known {
		return cannotTell(u.Knowledge, wait, model.ReasonInUse, "whether a workload uses it")
	}
	var names []string
	var covers []model.UID
	for _, user := range u.of[n.ref] {
		if first := p.nodeOf(user); first != nil {
			p.link(ruleUses, first, n)
		} else if !user.Detail.Workload.Idle && !p.justWent(user, n) {
			names = append(names, user.Ref.Kind+" "+user.Ref.Name)
			if len(user.Owners) == 0 {
				covers = append(covers, user.UID)
			}
		}
	}
	if len(names) == 0 {
		return p.leftoverInUse(n, u)
	}
	v := wait(model.ReasonInUse, "%s still uses it; this ends when nothing does", listed(names))
	v.covers = covers
	return v
}

// orderAfterAccounts puts a role or binding after the workloads that it serves.
// It stops nothing else: taking a permission from a workload that stays is a
// change that people mean.
func (p *planner) orderAfterAccounts(n *node) verdict {
	r := p.rbacOf(n.ref.Cluster)
	if r.Pending() {
		return cannotTell(r.Knowledge, wait, model.ReasonInUse, "which workloads it serves")
	}
	for _, account := range r.served[n.ref] {
		if !p.removesWorkloadsIn(account) {
			continue
		}
		u := p.usersIn(account.Cluster, account.Namespace)
		if u.Pending() {
			return cannotTell(u.Knowledge, wait, model.ReasonInUse, "which workloads it serves")
		}
		for _, user := range u.of[account] {
			if first := p.nodeOf(user); first != nil {
				p.link(ruleUses, first, n)
			}
		}
	}
	return verdict{}
}

func (p *planner) removesWorkloadsIn(place model.Ref) bool {
	if p.memo.workloadsGo == nil {
		p.memo.workloadsGo = map[model.Need]bool{}
		for _, n := range p.where(func(n *node) bool { return n.ref.IsWorkload() }) {
			p.memo.workloadsGo[model.Need{Cluster: n.ref.Cluster, Namespace: n.ref.Namespace}] = true
		}
	}
	return p.memo.workloadsGo[model.Need{Cluster: place.Cluster, Namespace: place.Namespace}]
}
