package converge

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"unwind/engine/model"
	"unwind/kube"
)

// pass is one walk over the agenda.
type pass struct {
	*agenda
	Status
	view    model.Live
	client  func(model.ClusterID) *kube.Client
	now     time.Time
	writing bool

	checks, writes []task
	// laying has the clusters where a Namespace or CRD is being worked on. Other
	// writes there wait, since any app may depend on it.
	laying map[model.ClusterID]bool
	// listed keeps an object that two apps want from being reported or written twice.
	listed map[model.Ref]bool
	// failing has the apps whose first failure is in Errors.
	failing map[model.AppID]bool
	wakeAt  time.Time
}

// task is a read or write of an object, prompted by a version in its table.
type task struct {
	*object
	prompt string
}

// gate is what earlier steps mean for later ones.
type gate struct {
	// unfinished means that an earlier step has yet to be tried.
	unfinished bool
	// failed names what failed in an earlier wave.
	failed string
}

func (g gate) and(other gate) gate {
	return gate{g.unfinished || other.unfinished, cmp.Or(g.failed, other.failed)}
}

// visit walks an app and its children, and gives their combined state. A later
// phase waits until earlier ones have been tried; a later wave, until earlier
// ones have succeeded.
func (p *pass) visit(app *appAgenda, outer gate) gate {
	if app.refusal != "" {
		p.Blocked[app.ID] = "it is not applied: " + app.refusal
	}
	var all gate
	before := outer
	for i, s := range app.steps {
		if i > 0 {
			previous := app.steps[i-1]
			if s.wave != previous.wave && previous.wave == foundationWave {
				all.failed = ""
			}
			if s.wave != previous.wave {
				before = before.and(all)
			} else if s.phase != previous.phase {
				before.unfinished = before.unfinished || all.unfinished
			}
		}
		if s.child != nil {
			all = all.and(p.visit(s.child, before))
		} else {
			all = all.and(p.consider(app, s, before))
		}
	}
	return all
}

func (p *pass) wakeBy(t time.Time) {
	if p.wakeAt.IsZero() || t.Before(p.wakeAt) {
		p.wakeAt = t
	}
}

func (p *pass) writable() []task {
	return slices.DeleteFunc(p.writes, func(t task) bool {
		return p.laying[t.ref.Cluster] && phaseOf(t.ref.GroupKind) != foundations
	})
}

// report lists an object that is not as declared, and blocks its app's removals.
func (p *pass) report(app *appAgenda, o *object, action model.Action, reason model.Reason, detail string) {
	if action == model.Stuck && !p.failing[app.ID] {
		p.failing[app.ID], p.Blocked[app.ID] = true, "applying "+o.ref.String()+" failed"
		p.Errors = append(p.Errors, fmt.Sprintf("app %s: %s: %s", app.Name, p.Blocked[app.ID], detail))
	}
	p.block(app, o)
	if p.listed[o.ref] {
		return
	}
	p.listed[o.ref] = true
	var cluster string
	if c := p.view[o.ref.Cluster]; c != nil {
		cluster = c.Name
	}
	item := model.NewItem(o.ref, cluster)
	item.App, item.Action, item.Reason, item.Detail = app.Name, action, reason, detail
	p.Items = append(p.Items, item)
}

func (p *pass) block(app *appAgenda, o *object) {
	if p.Blocked[app.ID] == "" {
		p.Blocked[app.ID] = o.ref.String() + " has not been applied yet"
	}
}

func (p *pass) stuck(app *appAgenda, o *object, reason model.Reason, detail string) gate {
	p.report(app, o, model.Stuck, reason, detail)
	return gate{failed: o.ref.String()}
}

// await is for an object whose state is about to be known.
func (p *pass) await(app *appAgenda, s step) gate {
	p.block(app, s.object)
	p.work(s)
	return gate{unfinished: true}
}

func (p *pass) work(s step) {
	p.Busy = true
	if s.phase == foundations {
		p.laying[s.object.ref.Cluster] = true
	}
}
