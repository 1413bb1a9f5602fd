package reap

import (
	"context"
	"errors"
	"slices"
	"time"

	"unwind/engine/model"
	"unwind/kube"
)

const (
	maxRelists = 4
	// listingLifetime is how long a DELETE may wait for its turn after a listing.
	listingLifetime = 3 * time.Second
)

var errListingOld = errors.New("the cluster was too busy to delete it straight after listing what it holds")

// runNamespaces shares one listing among as many Namespaces as can be deleted
// at once, so that none waits long between its listing and its DELETE.
func (r *runner) runNamespaces(ctx context.Context, steps []model.Step) {
	for batch := range slices.Chunk(steps, r.client.Concurrency()) {
		objections := r.relistNamespaces(ctx, batch)
		inParallel(len(batch), batch, func(step model.Step) {
			r.report(step, r.checkAndWrite(ctx, step, objections[step.Ref.Name]))
		})
	}
}

// checkAndWrite writes unless the listing objected. Being told to come back
// later, or a long wait for a turn, makes the listing old, so it is then repeated.
func (r *runner) checkAndWrite(ctx context.Context, step model.Step, objection error) verdict {
	for try := 1; objection == nil; try++ {
		err := r.writeSoon(ctx, step)
		if !kube.IsThrottled(err) && !errors.Is(err, errListingOld) || try == maxRelists {
			return r.judge(ctx, step, err)
		}
		objection = r.relist(ctx, step)
	}
	if ctx.Err() != nil {
		return verdict{outcome: model.Withdrawn}
	}
	return r.judge(ctx, step, objection)
}

// writeSoon sends nothing once the listing that has just ended is old.
func (r *runner) writeSoon(ctx context.Context, step model.Step) error {
	listed, old := time.Now(), false
	hurried := runner{client: r.client, allowed: func(step model.Step) bool {
		allowed := r.allowed(step)
		old = allowed && time.Since(listed) > listingLifetime
		return allowed && !old
	}}
	if err := hurried.write(ctx, step); !old {
		return err
	}
	return errListingOld
}

func (r *runner) relist(ctx context.Context, step model.Step) error {
	if step.Ref.GroupKind == model.KindNamespace {
		return r.relistNamespaces(ctx, []model.Step{step})[step.Ref.Name]
	}
	return r.relistInstances(ctx, step)
}

// relistNamespaces gives, by name, why a Namespace must not be deleted now.
func (r *runner) relistNamespaces(ctx context.Context, steps []model.Step) map[string]error {
	objections := map[string]error{}
	expected := map[string]*model.Contents{}
	survey := kube.Survey{Each: func(o kube.Object) {
		if contents := expected[o.Ref.Namespace]; contents != nil && objections[o.Ref.Namespace] == nil {
			objections[o.Ref.Namespace] = unexpected(contents, o)
		}
	}}
	for _, step := range steps {
		expected[step.Ref.Name] = step.Contents
		survey.Namespaces = append(survey.Namespaces, step.Ref.Name)
	}
	discoveryErr := r.client.Rediscover(ctx)
	coverage := r.client.Survey(ctx, survey)
	for name, contents := range expected {
		gap := coverage.Gap(name)
		if discoveryErr != nil {
			gap = discoveryErr.Error()
		}
		if gap != "" && objections[name] == nil && !contents.Blind {
			objections[name] = &stop{model.Failed, "cannot list all that the Namespace holds: " + gap}
		}
	}
	return objections
}

func (r *runner) relistInstances(ctx context.Context, step model.Step) error {
	list := func() error {
		_, err := r.client.Select(ctx, kube.Query{Kind: step.Contents.Kind}, func(o kube.Object) error {
			return unexpected(step.Contents, o)
		})
		return err
	}
	err := list()
	if kube.IsUnserved(err) && r.client.Rediscover(ctx) == nil {
		err = list()
	}
	if _, changed := errors.AsType[*stop](err); changed || err == nil {
		return err
	}
	// A CRD that serves no version can still have objects in storage.
	if step.Contents.Blind {
		return nil
	}
	if _, err := r.current(ctx, step); err != nil {
		return err
	}
	return &stop{model.Failed, "cannot list the CRD's objects: " + err.Error()}
}

func unexpected(contents *model.Contents, o kube.Object) error {
	version, known := contents.Versions[o.UID]
	switch {
	case !known:
		return &stop{model.Changed, o.Ref.String() + " has appeared since the plan"}
	case version != "" && version != o.Version:
		return &stop{model.Changed, o.Ref.String() + " has changed since the plan"}
	}
	return nil
}
