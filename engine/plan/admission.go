package plan

import (
	"slices"

	"unwind/engine/model"
)

const stickyFix = "make it match CREATE only, or skip objects that have a deletionTimestamp"

// whoPutsItBack names what keeps the cascade finalizer on, and the fix.
func (p *planner) whoPutsItBack(n *node) string {
	answer := ""
	if failure := n.entry.Exit.Failure; failure != nil && failure.Message != "" {
		answer = failure.Message + "; "
	}
	if suspects := p.mutatorsOf(n.ref); len(suspects) > 0 {
		return answer + "admission puts it back on update, by " + listed(suspects) + ": " + stickyFix
	}
	return answer + "no mutating webhook or policy matches, so a controller or a validating policy is the cause"
}

// mutatorsOf names the mutating webhooks and policies that see updates of an object.
func (p *planner) mutatorsOf(ref model.Ref) []string {
	var names []string
	knowledge := known
	for config := range p.each(&knowledge, ref.Cluster, model.Full, "", model.KindMutatingWebhook, model.KindMutatingPolicy) {
		for _, webhook := range config.Detail.Webhooks {
			if !p.seesUpdates(webhook, ref) {
				continue
			}
			name := config.Ref.String()
			if config.Ref.GroupKind == model.KindMutatingWebhook {
				name += " (webhook " + webhook.Name + ")"
			}
			names = append(names, name)
		}
	}
	p.awaiting(knowledge)
	return names
}

func (p *planner) seesUpdates(webhook model.Webhook, ref model.Ref) bool {
	resource := p.Live[ref.Cluster].API.Kinds[ref.GroupKind].Resource
	return slices.ContainsFunc(webhook.Rules, func(r model.WebhookRule) bool {
		return matches(r.Operations, "UPDATE") && matches(r.Groups, ref.Group) &&
			(matches(r.Resources, resource) || slices.Contains(r.Resources, "*/*"))
	})
}

// deadWebhooks names the fail-closed webhooks with no Service that refuse the
// update by which a finalizer would be cleared.
func (p *planner) deadWebhooks(n *node) []string {
	if len(n.live.Finalizers) == 0 {
		return nil
	}
	var causes []string
	b := p.backendsOf(n.ref.Cluster)
	p.awaiting(b.Knowledge)
	for _, config := range b.configs {
		for _, webhook := range config.Detail.Webhooks {
			if !webhook.FailClosed || webhook.Service.Name == "" || !p.seesUpdates(webhook, n.ref) {
				continue
			}
			service, knowledge := p.get(webhook.Service, model.Metadata)
			if p.awaiting(knowledge); knowledge.Known && service == nil {
				causes = append(causes, "webhook "+webhook.Name+" of "+config.Ref.String()+" refuses every update, as its "+
					webhook.Service.String()+" is gone: restore that, or delete the configuration")
			}
		}
	}
	return causes
}
