package reap

import (
	"context"
	"sync"

	"filippo.io/age"

	"unwind/engine/model"
	"unwind/kube"
)

// objectsPerGet is about how many listed objects cost the server what one GET does.
const objectsPerGet = 10

// CopyOptions governs Copies.
type CopyOptions struct {
	// Recipients, if any, let Secret values be read and sealed for them.
	Recipients []age.Recipient
	// Population gives how many objects a kind has in a namespace or, for "", in
	// the cluster. Less than the number wanted means that it is not known. It is
	// called only on the caller's goroutine.
	Population func(kind model.GroupKind, namespace string) int
}

// Copies reads a copy of each object, in as few requests as makes sense. An
// object that is absent or has another UID is in neither map.
func Copies(ctx context.Context, client *kube.Client, want []model.Instance, opts CopyOptions) (copies map[model.UID]model.Copy, failed map[model.UID]error) {
	c := &copier{client: client, CopyOptions: opts, copies: make(map[model.UID]model.Copy, len(want)), failed: map[model.UID]error{}}
	inParallel(client.Concurrency(), c.plan(want), func(b batch) { c.read(ctx, b) })
	return c.copies, c.failed
}

type copier struct {
	client *kube.Client
	CopyOptions

	mu     sync.Mutex
	copies map[model.UID]model.Copy
	failed map[model.UID]error
}

// batch is one list, or a GET if it wants one object.
type batch struct {
	kind      model.GroupKind
	namespace string
	want      []model.Instance
	// narrower does the same job if the list is forbidden.
	narrower []batch
}

func (c *copier) plan(want []model.Instance) []batch {
	byKind := map[model.GroupKind][]model.Instance{}
	for _, instance := range want {
		byKind[instance.Ref.GroupKind] = append(byKind[instance.Ref.GroupKind], instance)
	}
	var batches []batch
	for kind, instances := range byKind {
		byNamespace := map[string][]model.Instance{}
		for _, instance := range instances {
			byNamespace[instance.Ref.Namespace] = append(byNamespace[instance.Ref.Namespace], instance)
		}
		var narrow []batch
		for namespace, instances := range byNamespace {
			gets := make([]batch, len(instances))
			for i := range instances {
				gets[i] = batch{kind: kind, want: instances[i : i+1]}
			}
			narrow = append(narrow, c.cheaper(batch{kind: kind, namespace: namespace, want: instances, narrower: gets})...)
		}
		// Values are never read across namespaces.
		if len(byNamespace) > 1 && !c.readsValues(kind) {
			narrow = c.cheaper(batch{kind: kind, want: instances, narrower: narrow})
		}
		batches = append(batches, narrow...)
	}
	return batches
}

// cheaper chooses between a list and the narrower reads that it would replace.
func (c *copier) cheaper(list batch) []batch {
	population := 0
	if c.Population != nil {
		population = c.Population(list.kind, list.namespace)
	}
	wanted := len(list.want)
	var worthIt bool
	switch {
	case wanted == 1:
	case population < wanted:
		worthIt = list.namespace != "" && wanted >= objectsPerGet && !c.readsValues(list.kind)
	case c.readsValues(list.kind):
		worthIt = 2*wanted > population
	default:
		worthIt = population-wanted <= objectsPerGet*len(list.narrower)
	}
	if worthIt {
		return []batch{list}
	}
	return list.narrower
}

func (c *copier) readsValues(kind model.GroupKind) bool {
	return kind == model.KindSecret && len(c.Recipients) > 0
}

func (c *copier) read(ctx context.Context, b batch) {
	full := b.kind != model.KindSecret || c.readsValues(b.kind)
	if len(b.want) == 1 {
		object, found, err := c.client.Read(ctx, b.want[0].Ref, full)
		if err != nil {
			c.record(b.want[0].UID, model.Copy{}, err)
		} else if found && object.UID == b.want[0].UID {
			c.keep(object)
		}
		return
	}
	wanted := make(map[model.Instance]bool, len(b.want))
	for _, instance := range b.want {
		instance.Ref.Cluster = c.client.ID()
		wanted[instance] = true
	}
	var found []kube.Object
	_, err := c.client.Select(ctx, kube.Query{Kind: b.kind, Namespace: b.namespace, Full: full}, func(o kube.Object) error {
		if wanted[model.Instance{Ref: o.Ref, UID: o.UID}] {
			found = append(found, o)
		}
		return nil
	})
	switch {
	case err == nil:
		for _, object := range found {
			c.keep(object)
		}
	case kube.IsForbidden(err) || kube.IsUnserved(err):
		inParallel(c.client.Concurrency(), b.narrower, func(b batch) { c.read(ctx, b) })
	default:
		for _, instance := range b.want {
			c.record(instance.UID, model.Copy{}, err)
		}
	}
}

func (c *copier) keep(object kube.Object) {
	made, err := copyOf(object, c.Recipients)
	c.record(object.UID, made, err)
}

func (c *copier) record(uid model.UID, made model.Copy, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.failed[uid] = err
	} else {
		c.copies[uid] = made
	}
}
