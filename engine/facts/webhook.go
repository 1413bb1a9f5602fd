package facts

import (
	"cmp"

	"unwind/engine/model"
)

type admissionRule struct {
	Operations []string `json:"operations"`
	Groups     []string `json:"apiGroups"`
	Resources  []string `json:"resources"`
}

func webhookRules(rules []admissionRule) []model.WebhookRule {
	var neutral []model.WebhookRule
	for _, rule := range rules {
		resources := internAll(rule.Resources)
		for i, resource := range resources {
			if resource == "*/*" {
				resources[i] = "*"
			}
		}
		neutral = append(neutral, model.WebhookRule{
			Operations: internAll(rule.Operations), Groups: internAll(rule.Groups), Resources: resources,
		})
	}
	return neutral
}

func failsClosed(failurePolicy string) bool { return failurePolicy != "Ignore" }

func webhooksOf(ref model.Ref, body []byte) []model.Webhook {
	var doc struct {
		Webhooks []struct {
			Name          string          `json:"name"`
			FailurePolicy string          `json:"failurePolicy"`
			Rules         []admissionRule `json:"rules"`
			ClientConfig  struct {
				Service placed `json:"service"`
			} `json:"clientConfig"`
		} `json:"webhooks"`
	}
	salvage(body, &doc)
	var webhooks []model.Webhook
	for _, w := range doc.Webhooks {
		webhooks = append(webhooks, model.Webhook{
			Name: w.Name, Service: w.ClientConfig.Service.ref(ref.Cluster, model.KindService),
			FailClosed: failsClosed(w.FailurePolicy), Rules: webhookRules(w.Rules),
		})
	}
	return webhooks
}

func admissionPolicyOf(ref model.Ref, body []byte) []model.Webhook {
	var doc struct {
		Spec struct {
			FailurePolicy    string `json:"failurePolicy"`
			MatchConstraints struct {
				Rules []admissionRule `json:"resourceRules"`
			} `json:"matchConstraints"`
		} `json:"spec"`
	}
	salvage(body, &doc)
	return []model.Webhook{{
		Name: ref.Name, FailClosed: failsClosed(doc.Spec.FailurePolicy), Rules: webhookRules(doc.Spec.MatchConstraints.Rules),
	}}
}

// apiServiceOf gives no backend for a group that the API server serves itself.
func apiServiceOf(ref model.Ref, body []byte) (backend []model.Webhook, unavailable string) {
	var doc struct {
		Spec struct {
			Group   string `json:"group"`
			Service placed `json:"service"`
		} `json:"spec"`
		Status struct {
			Conditions []condition `json:"conditions"`
		} `json:"status"`
	}
	salvage(body, &doc)
	if doc.Spec.Service.Name != "" {
		backend = []model.Webhook{{
			Name: ref.Name, Service: doc.Spec.Service.ref(ref.Cluster, model.KindService), FailClosed: true,
			Rules: []model.WebhookRule{{Operations: []string{"*"}, Groups: []string{doc.Spec.Group}, Resources: []string{"*"}}},
		}}
	}
	for _, c := range doc.Status.Conditions {
		if c.Type == "Available" && c.Status != "True" {
			unavailable = cmp.Or(c.Message, c.Reason, "not available")
		}
	}
	return backend, unavailable
}
