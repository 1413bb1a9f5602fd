package facts

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"unwind/engine/model"
)

var writeVerbs = []string{"*", "create", "update", "patch", "delete", "deletecollection"}

// grantsOf leaves out wildcard groups: a role that may write everything says
// nothing about whose operator its holder is.
func grantsOf(body []byte) []model.Grant {
	var doc struct {
		Rules []struct {
			Groups    []string `json:"apiGroups"`
			Resources []string `json:"resources"`
			Verbs     []string `json:"verbs"`
		} `json:"rules"`
	}
	salvage(body, &doc)
	byGroup := map[string][]string{}
	for _, rule := range doc.Rules {
		if !slices.ContainsFunc(rule.Verbs, func(verb string) bool { return slices.Contains(writeVerbs, verb) }) {
			continue
		}
		for _, group := range rule.Groups {
			if strings.Contains(group, "*") {
				continue
			}
			for _, name := range rule.Resources {
				resource, _, _ := strings.Cut(name, "/")
				byGroup[group] = append(byGroup[group], resource)
			}
		}
	}
	var grants []model.Grant
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		slices.Sort(byGroup[group])
		grants = append(grants, model.Grant{Group: intern(group), Resources: internAll(slices.Compact(byGroup[group]))})
	}
	return grants
}

func bindingOf(ref model.Ref, body []byte) *model.Binding {
	type subject struct {
		placed
		Kind string `json:"kind"`
	}
	var doc struct {
		RoleRef  subject   `json:"roleRef"`
		Subjects []subject `json:"subjects"`
	}
	salvage(body, &doc)
	role := placed{Name: doc.RoleRef.Name}.ref(ref.Cluster, model.KindClusterRole)
	if doc.RoleRef.Kind == model.KindRole.Kind {
		role = ref.Sibling(model.KindRole, doc.RoleRef.Name)
	}
	accounts := refSet{beside: ref}
	for _, s := range doc.Subjects {
		switch account, isAccount := strings.CutPrefix(s.Name, "system:serviceaccount:"); {
		case s.Kind == "ServiceAccount":
			accounts.addIn(cmp.Or(s.Namespace, ref.Namespace), model.KindServiceAccount, s.Name)
		case s.Kind == "User" && isAccount:
			namespace, name, _ := strings.Cut(account, ":")
			accounts.addIn(namespace, model.KindServiceAccount, name)
		}
	}
	return &model.Binding{Role: role, Accounts: accounts.list()}
}
