package facts

import (
	"cmp"
	"slices"

	"unwind/engine/argo"
	"unwind/engine/model"
)

// workloadBody covers all of model.WorkloadKinds; their fields do not collide.
type workloadBody struct {
	Metadata podMeta `json:"metadata"`
	Spec     struct {
		podSpec
		Replicas    *int64       `json:"replicas"`
		Template    *podTemplate `json:"template"`
		JobTemplate struct {
			Spec struct {
				Template *podTemplate `json:"template"`
			} `json:"spec"`
		} `json:"jobTemplate"`
		VolumeClaimTemplates []struct {
			Metadata named `json:"metadata"`
		} `json:"volumeClaimTemplates"`
	} `json:"spec"`
	Status struct {
		Phase      string      `json:"phase"`
		Conditions []condition `json:"conditions"`
	} `json:"status"`
}

type podMeta struct {
	Labels map[string]string `json:"labels"`
}

type podTemplate struct {
	Metadata podMeta `json:"metadata"`
	Spec     podSpec `json:"spec"`
}

type podSpec struct {
	NodeName            string      `json:"nodeName"`
	ServiceAccountName  string      `json:"serviceAccountName"`
	ServiceAccount      string      `json:"serviceAccount"`
	ImagePullSecrets    []named     `json:"imagePullSecrets"`
	Containers          []container `json:"containers"`
	InitContainers      []container `json:"initContainers"`
	EphemeralContainers []container `json:"ephemeralContainers"`
	Volumes             []volume    `json:"volumes"`
}

type container struct {
	Env []struct {
		ValueFrom struct {
			ConfigMap named `json:"configMapKeyRef"`
			Secret    named `json:"secretKeyRef"`
		} `json:"valueFrom"`
	} `json:"env"`
	EnvFrom []struct {
		ConfigMap named `json:"configMapRef"`
		Secret    named `json:"secretRef"`
	} `json:"envFrom"`
}

// secretUser is a volume source; each type has one of these ways to name a Secret.
type secretUser struct {
	SecretName           string `json:"secretName"`
	SecretRef            named  `json:"secretRef"`
	NodePublishSecretRef named  `json:"nodePublishSecretRef"`
}

type volume struct {
	Name      string `json:"name"`
	ConfigMap named  `json:"configMap"`
	Claim     struct {
		ClaimName string `json:"claimName"`
	} `json:"persistentVolumeClaim"`
	Ephemeral *struct{} `json:"ephemeral"`
	Projected struct {
		Sources []struct {
			ConfigMap named `json:"configMap"`
			Secret    named `json:"secret"`
		} `json:"sources"`
	} `json:"projected"`

	Secret    *secretUser `json:"secret"`
	CSI       *secretUser `json:"csi"`
	AzureFile *secretUser `json:"azureFile"`
	CephFS    *secretUser `json:"cephfs"`
	Cinder    *secretUser `json:"cinder"`
	Flex      *secretUser `json:"flexVolume"`
	ISCSI     *secretUser `json:"iscsi"`
	RBD       *secretUser `json:"rbd"`
	ScaleIO   *secretUser `json:"scaleIO"`
	StorageOS *secretUser `json:"storageos"`
}

func workloadOf(ref model.Ref, body []byte) *model.Workload {
	var doc workloadBody
	err := argo.Decode(body, &doc)
	w := &model.Workload{Idle: err == nil && doc.idle(ref.GroupKind)}
	pod := cmp.Or(doc.Spec.Template, doc.Spec.JobTemplate.Spec.Template)
	if ref.GroupKind == model.KindPod {
		pod = &podTemplate{doc.Metadata, doc.Spec.podSpec}
		w.Scheduled = pod.Spec.NodeName != ""
	}
	// A Rollout may borrow a Deployment's template and have none.
	if pod != nil {
		w.ServiceAccount = intern(pod.Spec.account())
		w.Uses = pod.Spec.uses(ref)
		w.PodLabels = internLabels(pod.Metadata.Labels)
	}
	for _, claim := range doc.Spec.VolumeClaimTemplates {
		w.ClaimTemplates = append(w.ClaimTemplates, intern(claim.Metadata.Name))
	}
	return w
}

func (b *workloadBody) idle(kind model.GroupKind) bool {
	switch kind {
	case model.KindPod:
		return podFinished(b.Status.Phase)
	case model.KindJob:
		return slices.ContainsFunc(b.Status.Conditions, func(c condition) bool {
			return c.Status == "True" && (c.Type == "Complete" || c.Type == "Failed")
		})
	case model.KindReplicaSet, model.KindReplicationController:
		return b.Spec.Replicas != nil && *b.Spec.Replicas == 0
	}
	return false
}

func podFinished(phase string) bool { return phase == "Succeeded" || phase == "Failed" }

func (s *podSpec) account() string { return cmp.Or(s.ServiceAccountName, s.ServiceAccount, "default") }

func (s *podSpec) uses(user model.Ref) []model.Ref {
	used := refSet{beside: user}
	used.add(model.KindServiceAccount, s.account())
	for _, secret := range s.ImagePullSecrets {
		used.add(model.KindSecret, secret.Name)
	}
	for _, c := range slices.Concat(s.Containers, s.InitContainers, s.EphemeralContainers) {
		for _, env := range c.Env {
			used.add(model.KindConfigMap, env.ValueFrom.ConfigMap.Name)
			used.add(model.KindSecret, env.ValueFrom.Secret.Name)
		}
		for _, from := range c.EnvFrom {
			used.add(model.KindConfigMap, from.ConfigMap.Name)
			used.add(model.KindSecret, from.Secret.Name)
		}
	}
	for i := range s.Volumes {
		s.Volumes[i].addUses(&used)
	}
	return used.list()
}

func (v *volume) addUses(used *refSet) {
	used.add(model.KindConfigMap, v.ConfigMap.Name)
	used.add(model.KindPVC, v.Claim.ClaimName)
	if v.Ephemeral != nil && used.beside.GroupKind == model.KindPod {
		used.add(model.KindPVC, used.beside.Name+"-"+v.Name)
	}
	for _, source := range v.Projected.Sources {
		used.add(model.KindConfigMap, source.ConfigMap.Name)
		used.add(model.KindSecret, source.Secret.Name)
	}
	if s := cmp.Or(v.Secret, v.CSI, v.AzureFile, v.CephFS, v.Cinder, v.Flex, v.ISCSI, v.RBD, v.ScaleIO, v.StorageOS); s != nil {
		used.add(model.KindSecret, cmp.Or(s.SecretName, s.SecretRef.Name, s.NodePublishSecretRef.Name))
	}
}

func internLabels(labels map[string]string) map[string]string {
	if len(labels) == 0 {
		return nil
	}
	shared := make(map[string]string, len(labels))
	for key, value := range labels {
		shared[intern(key)] = intern(value)
	}
	return shared
}
