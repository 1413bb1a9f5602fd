package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"unwind/engine/model"
)

const accessReviewPath = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"

// Allowed asks whether RBAC permits a verb. It works on a read-only client.
func (c *Client) Allowed(ctx context.Context, verb string, kind model.GroupKind, namespace string) (bool, error) {
	served, ok := c.API().Kinds[kind]
	if !ok {
		return false, fmt.Errorf("%s: %w", kind, ErrUnserved)
	}
	if !served.Namespaced {
		namespace = ""
	}
	review, err := json.Marshal(map[string]any{
		"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
		"spec": map[string]any{"resourceAttributes": map[string]string{
			"verb": verb, "group": kind.Group, "resource": served.Resource, "namespace": namespace,
		}},
	})
	if err != nil {
		return false, err
	}
	body, err := c.persist(ctx, request{method: http.MethodPost, path: accessReviewPath, body: review})
	if err != nil {
		return false, err
	}
	var answer struct{ Status struct{ Allowed bool } }
	if json.Unmarshal(body, &answer) != nil {
		return false, errNotAPI
	}
	return answer.Status.Allowed, nil
}
