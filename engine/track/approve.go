package track

import (
	"cmp"
	"slices"

	"unwind/engine/internal/lifecycle"
	"unwind/engine/model"
)

// Approvable reports whether a person can end what stops an item.
func Approvable(item model.Item) bool {
	switch item.Reason {
	case model.ReasonPaused, model.ReasonRetained, model.ReasonReading, model.ReasonUnreachable:
		return false
	case model.ReasonRecreated:
		return true
	default:
		return item.Action == model.Wait || item.Action == model.Hold
	}
}

// Approve ends the guard that each item shows, for the UID that it shows. The
// items must be Approvable. Orphans enter the inventory as a removal of their
// own, and then meet the same guards as any other.
func Approve(in Input, items []model.Item, act model.Act) *model.Changes {
	t := newTracker(in)
	for _, item := range items {
		var e *model.Entry
		// One object has several items when all its holds are approved at once.
		if old := cmp.Or(t.Changes.Entries[item.Ref], in.Inventory.Entries[item.Ref]); old != nil && old.UID == item.UID && old.State == model.Leaving {
			e = old.Edit()
		} else if e = t.adopt(item, old); e == nil {
			continue
		}
		reasons, scope := guardsShown(item, e.Exit, t.removal(e.Exit.Removal))
		for _, reason := range reasons {
			e.Exit.Approvals = append(slices.Clip(e.Exit.Approvals), model.Approval{Act: act, Reason: reason, Covers: item.Covers, Scope: scope})
		}
		t.Changes.Entries[e.Ref] = e
		t.journal(model.EventApproved, e, string(item.Reason)+": "+item.Detail)
		t.Changes.Journal[len(t.Changes.Journal)-1].By = act.By
	}
	return t.Changes
}

// guardsShown gives the guards that an item stands for. It shows every hold on its whole removal until those are approved.
func guardsShown(item model.Item, exit *model.Exit, removal *model.Removal) (reasons []model.Reason, scope model.ApprovalScope) {
	switch {
	case removal.HeldFor(item.Reason) && !exit.HoldApproved(item.Reason):
		for _, hold := range removal.Latches {
			reasons = append(reasons, hold.Reason)
		}
		return reasons, model.ScopeRemoval
	case item.AlsoBehind:
		return []model.Reason{item.Reason, model.ReasonArgoBehind}, model.ScopeObject
	}
	return []model.Reason{item.Reason}, model.ScopeObject
}

// adopt makes the entry of an approved orphan, or gives nil if it is not one.
func (t *tracker) adopt(item model.Item, old *model.Entry) *model.Entry {
	live, _ := t.Live.Get(item.Ref, model.Metadata)
	if item.Reason != model.ReasonOrphan || live == nil || live.UID != item.UID || old != nil && (old.State == model.Wanted || old.Intent != nil) {
		return nil
	}
	var e *model.Entry
	if old != nil && old.UID == item.UID {
		e = lifecycle.Apply(old.Edit(), lifecycle.Approved)
	} else {
		e = lifecycle.Start(item.Ref, lifecycle.Approved)
		e.UID, e.Marks, e.LivePolicy, e.App = item.UID, live.Marks, live.Policy, t.formerApp(item)
	}
	*e.Exit = model.Exit{Removal: item.ID, Commit: item.Commit}
	if t.removal(item.ID) == nil {
		removal := &model.Removal{ID: item.ID, Title: "orphans of " + item.App, At: t.Now, LastRead: t.Now}
		if app := t.Inventory.Apps[e.App]; app != nil {
			removal.Source = app.Source
		}
		// What cannot be read may well declare them.
		for _, app := range t.Tree.Order {
			if app.State == model.Unreadable {
				removal.Suspects = append(removal.Suspects, app.ID)
			}
		}
		t.Changes.Removals[item.ID] = removal
	}
	return e
}

// formerApp records the app that an orphan's marks name, with the options of
// any app that has that name now.
func (t *tracker) formerApp(item model.Item) model.AppID {
	record := &model.AppRecord{ID: model.AppID("orphans/" + item.App), Name: item.App, Home: item.Home, Cluster: item.Ref.Cluster, Fate: model.Removed}
	ref := model.ApplicationRef(item.Home, item.App, t.Rules.ArgoNamespace)
	if namesake := t.Inventory.Apps[model.ChildID(ref)]; namesake != nil {
		record.Spec.Options, record.LiveOptions = namesake.Spec.Options, namesake.LiveOptions
	}
	if application, _ := t.Live.Get(ref, model.Full); application != nil {
		record.LiveOptions = application.Detail.App.Spec.Options
	}
	t.Changes.Apps[record.ID] = record
	return record.ID
}
