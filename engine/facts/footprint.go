package facts

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"unwind/engine/model"
)

// amounts are resource quantities, which may be written as strings or numbers.
type amounts struct {
	CPU     json.RawMessage `json:"cpu"`
	Memory  json.RawMessage `json:"memory"`
	Storage json.RawMessage `json:"storage"`
}

type requester struct {
	RestartPolicy string `json:"restartPolicy"`
	Resources     struct {
		Requests amounts `json:"requests"`
		Limits   amounts `json:"limits"`
	} `json:"resources"`
}

type podRequests struct {
	Containers     []requester `json:"containers"`
	InitContainers []requester `json:"initContainers"`
}

type footprintBody struct {
	Spec struct {
		podRequests
		requester
		Type     string  `json:"type"`
		Capacity amounts `json:"capacity"`
		Replicas *int64  `json:"replicas"`
		Template struct {
			Spec podRequests `json:"spec"`
		} `json:"template"`
		VolumeClaimTemplates []struct {
			Spec requester `json:"spec"`
		} `json:"volumeClaimTemplates"`
	} `json:"spec"`
	Status struct {
		Phase    string  `json:"phase"`
		Capacity amounts `json:"capacity"`
		// Active is a count for a Job, and a list for a CronJob.
		Active  int64 `json:"active"`
		Desired int64 `json:"desiredNumberScheduled"`
	} `json:"status"`
}

// Footprint gives what an object holds on to. A bound volume counts as its
// claim, and a StatefulSet includes the claims of its replicas.
func Footprint(kind model.GroupKind, body []byte) model.Footprint {
	var doc footprintBody
	salvage(body, &doc)
	var f model.Footprint
	switch {
	case kind == model.KindService && doc.Spec.Type == "LoadBalancer":
		f.LoadBalancers = 1
	case kind == model.KindPVC:
		f.StorageBytes = cmp.Or(amount(doc.Status.Capacity.Storage, 0), amount(doc.Spec.Resources.Requests.Storage, 0))
	case kind == model.KindPV && doc.Status.Phase != "Bound":
		f.StorageBytes = amount(doc.Spec.Capacity.Storage, 0)
	case kind.IsWorkload():
		pod := doc.Spec.Template.Spec
		if kind == model.KindPod {
			pod = doc.Spec.podRequests
		}
		f.Replicas = doc.replicas(kind)
		f.MilliCPU = f.Replicas * pod.total(func(a amounts) int64 { return amount(a.CPU, resource.Milli) })
		f.MemoryBytes = f.Replicas * pod.total(func(a amounts) int64 { return amount(a.Memory, 0) })
		for _, claim := range doc.Spec.VolumeClaimTemplates {
			f.StorageBytes += f.Replicas * amount(claim.Spec.Resources.Requests.Storage, 0)
		}
	}
	return f
}

func (b *footprintBody) replicas(kind model.GroupKind) int64 {
	switch {
	case kind == model.KindDaemonSet:
		return b.Status.Desired
	case kind == model.KindJob:
		return b.Status.Active
	case kind == model.KindCronJob, kind == model.KindPod && podFinished(b.Status.Phase):
		return 0
	case b.Spec.Replicas != nil:
		return *b.Spec.Replicas
	}
	return 1
}

// total is what the scheduler reserves for one Pod: its containers and sidecars
// together, or its largest init container if that is more. A missing request
// defaults to the limit.
func (p podRequests) total(pick func(amounts) int64) int64 {
	request := func(c requester) int64 { return cmp.Or(pick(c.Resources.Requests), pick(c.Resources.Limits)) }
	var running, starting int64
	for _, c := range p.InitContainers {
		if c.RestartPolicy == "Always" {
			running += request(c)
		} else {
			starting = max(starting, running+request(c))
		}
	}
	for _, c := range p.Containers {
		running += request(c)
	}
	return max(running, starting)
}

// hugeExponent matches quantities such as 1e999999999, which take minutes to parse.
var hugeExponent = regexp.MustCompile(`[eE][-+]?\d{3}`)

func amount(written json.RawMessage, scale resource.Scale) int64 {
	if len(written) == 0 || hugeExponent.Match(written) {
		return 0
	}
	quantity, err := resource.ParseQuantity(strings.Trim(string(written), `"`))
	if err != nil {
		return 0
	}
	return quantity.ScaledValue(scale)
}
