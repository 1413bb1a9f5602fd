package facts

import (
	"strings"

	"unwind/engine/model"
)

func linksOf(meta *model.Meta) *model.Links {
	dependsOn := parseDependsOn(meta.Annotations["config.kubernetes.io/depends-on"], meta.Ref.Cluster)
	var certificate, tokenOf string
	if meta.Ref.GroupKind == model.KindSecret {
		certificate = meta.Annotations["cert-manager.io/certificate-name"]
		tokenOf = meta.Annotations["kubernetes.io/service-account.name"]
	}
	if dependsOn == nil && certificate == "" && tokenOf == "" {
		return nil
	}
	return &model.Links{DependsOn: dependsOn, Certificate: intern(certificate), TokenOf: intern(tokenOf)}
}

// parseDependsOn reads a list of GROUP/namespaces/NAMESPACE/KIND/NAME and
// GROUP/KIND/NAME. An item of another form names nothing.
func parseDependsOn(list string, cluster model.ClusterID) []model.Ref {
	if list == "" {
		return nil
	}
	var refs []model.Ref
	for item := range strings.SplitSeq(list, ",") {
		ref := model.Ref{Cluster: cluster}
		switch parts := strings.Split(strings.TrimSpace(item), "/"); {
		case len(parts) == 3:
			ref.Group, ref.Kind, ref.Name = parts[0], parts[1], parts[2]
		case len(parts) == 5 && parts[1] == "namespaces":
			ref.Group, ref.Namespace, ref.Kind, ref.Name = parts[0], parts[2], parts[3], parts[4]
		}
		if ref.Kind != "" && ref.Name != "" {
			ref.Name = intern(ref.Name)
			refs = append(refs, internRef(ref))
		}
	}
	return refs
}
