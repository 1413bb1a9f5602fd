package engine

import (
	"fmt"

	"unwind/engine/live"
	"unwind/engine/model"
)

// incomplete reports whether more of a cluster could make more of the tree readable.
func incomplete(tree *model.Tree) bool {
	for _, app := range tree.Order {
		if app.State != model.Rendered && app.State != model.Unreadable {
			return true
		}
	}
	return false
}

// noticeNews asks for a look when something that the tree is built from has
// changed in a cluster, or an Application was refreshed.
func (p *pass) noticeNews(delta live.Delta) {
	tree := p.tree
	if p.untracked != nil {
		tree = p.untracked.tree
	}
	if tree == nil && !p.looking {
		return
	}
	relevant := delta.Layout || delta.Tables && (tree == nil || incomplete(tree))
	for _, ref := range delta.Refs {
		switch ref.GroupKind {
		case model.KindApplication:
			relevant = p.applicationChanged(ref, tree) || relevant
		case model.KindApplicationSet, model.KindAppProject:
			relevant = true
		}
	}
	// A probe answers for one moment, so it looks again only to complete its tree.
	if relevant && (p.polling || p.completions < maxCompletions && (tree == nil || incomplete(tree))) {
		p.stale = true
		p.askLook(p.soon())
	}
}

func (p *pass) applicationChanged(ref model.Ref, tree *model.Tree) bool {
	o, _ := p.engine.fleet.View().Get(ref, model.Full)
	var app *model.App
	if tree != nil {
		app = tree.Apps[model.ChildID(ref)]
	}
	summary := ""
	if o != nil {
		live := o.Detail.App
		if live.Refresh || len(live.Compared) > 0 || len(o.Owners) > 0 || live.Plugin {
			summary = fmt.Sprint(live.Refresh, live.Compared, o.Owners, live.Plugin)
		}
		if app != nil && (app.Generated || app.State == model.Observed) {
			summary += o.Version
		}
	}
	was := p.applications[ref]
	if p.applications == nil {
		p.applications = map[model.Ref]string{}
	}
	if p.applications[ref] = summary; summary == "" {
		delete(p.applications, ref)
	}
	return summary != was || o == nil && app != nil && app.Generated
}
