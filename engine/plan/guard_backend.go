package plan

import (
	"slices"

	"unwind/engine/model"
)

// backends gives, by Service, the webhook configurations and APIServices behind
// which it stands.
type backends struct {
	model.Knowledge
	configs []*model.Object
	of      map[model.Ref][]*model.Object
}

func (p *planner) backendsOf(cluster model.ClusterID) *backends {
	return remember(&p.memo.backends, cluster, func() *backends {
		b := &backends{Knowledge: known, of: map[model.Ref][]*model.Object{}}
		b.configs = slices.SortedFunc(
			p.each(&b.Knowledge, cluster, model.Full, "", model.KindMutatingWebhook, model.KindValidatingWebhook, model.KindAPIService),
			func(a, b *model.Object) int { return a.Ref.Compare(b.Ref) })
		for _, config := range b.configs {
			for _, webhook := range config.Detail.Webhooks {
				if webhook.Service.Name != "" && !slices.Contains(b.of[webhook.Service], config) {
					b.of[webhook.Service] = append(b.of[webhook.Service], config)
				}
			}
		}
		return b
	})
}

// neededAsBackend holds the Service and workload behind a webhook or APIService
// that stays. One that is being removed goes first.
func (p *planner) neededAsBackend(n *node) verdict {
	if n.ref.GroupKind == model.KindMutatingWebhook || n.ref.GroupKind == model.KindValidatingWebhook {
		p.orderAfterServed(n)
	}
	var names []string
	var covers []model.UID
	for _, part := range append([]*node{n}, n.takes...) {
		isService := part.ref.GroupKind == model.KindService
		if !isService && !slices.Contains(runs(n), part) {
			continue
		}
		b := p.backendsOf(n.ref.Cluster)
		configs, knowledge := b.of[part.ref], b.Knowledge
		if !isService && knowledge.Known {
			configs, knowledge = p.configsServedBy(part, b)
		}
		if !knowledge.Known {
			return cannotTell(knowledge, hold, model.ReasonNeeded, "whether a webhook depends on it")
		}
		part.serves = part.serves || len(configs) > 0
		for _, config := range configs {
			if first := p.nodeOf(config); first != nil {
				p.link(ruleBackend, first, n)
			} else if !p.justWent(config, n) && (isService || !p.othersServe(part, config)) {
				names, covers = append(names, describeConfig(config)), append(covers, config.UID)
			}
		}
	}
	if len(names) == 0 {
		return verdict{}
	}
	v := hold(model.ReasonNeeded, "it is the backend of %s, which stays; delete that first", listed(names))
	v.covers = covers
	return v
}

func describeConfig(config *model.Object) string {
	if hooks := config.Detail.Webhooks; config.Ref.GroupKind != model.KindAPIService && len(hooks) > 0 {
		return config.Ref.String() + " (webhook " + hooks[0].Name + ")"
	}
	return config.Ref.String()
}

// configsServedBy gives the configurations whose Service selects a workload's Pods.
func (p *planner) configsServedBy(workload *node, b *backends) ([]*model.Object, model.Knowledge) {
	var configs []*model.Object
	for ref, theirs := range b.of {
		if ref.Namespace != workload.ref.Namespace {
			continue
		}
		service, knowledge := p.get(ref, model.Full)
		detail, own := p.detail(workload.live)
		if knowledge = worse(knowledge, own); !knowledge.Known {
			return nil, knowledge
		}
		if selects(service, detail) {
			configs = append(configs, theirs...)
		}
	}
	return configs, known
}

func selects(service *model.Object, workload *model.Detail) bool {
	if service == nil || len(service.Detail.Selector) == 0 || workload.Workload == nil {
		return false
	}
	for key, value := range service.Detail.Selector {
		if label, ok := workload.Workload.PodLabels[key]; !ok || label != value {
			return false
		}
	}
	return true
}

// othersServe reports whether a declared workload stands behind each of a
// configuration's Services that this one does.
func (p *planner) othersServe(workload *node, config *model.Object) bool {
	u := p.usersIn(workload.ref.Cluster, workload.ref.Namespace)
	workload.reading = workload.reading || u.Pending()
	detail, _ := p.detail(workload.live)
	for _, webhook := range config.Detail.Webhooks {
		if webhook.Service.Namespace != workload.ref.Namespace {
			continue
		}
		service, _ := p.get(webhook.Service, model.Full)
		stays := func(o *model.Object) bool { return len(p.Tree.Declared[o.Ref]) > 0 && selects(service, o.Detail) }
		if selects(service, detail) && !slices.ContainsFunc(u.all, stays) {
			return false
		}
	}
	return true
}

// orderAfterServed puts a webhook configuration after the custom resources whose
// group it names.
func (p *planner) orderAfterServed(n *node) {
	detail, knowledge := p.detail(n.live)
	custom := p.customKindsOf(n.ref.Cluster)
	n.reading = n.reading || knowledge.Pending() || custom.Pending()
	if detail == nil {
		return
	}
	groups := map[string]bool{}
	for _, webhook := range detail.Webhooks {
		for _, rule := range webhook.Rules {
			for _, group := range rule.Groups {
				groups[group] = len(custom.byGroup[group]) > 0
			}
		}
	}
	for _, kind := range custom.shipped[n.app.ID] {
		groups[kind.Group] = true
	}
	p.linkAll(ruleOperator, p.where(func(o *node) bool { return groups[o.ref.Group] && o.ref.Cluster == n.ref.Cluster }), []*node{n})
}
