package track

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"

	"unwind/engine/model"
)

// recordApps stores what this read found of each app, and forgets the apps that
// nothing refers to any more.
func (t *tracker) recordApps() {
	for _, app := range t.Tree.Order {
		last := t.Inventory.Apps[app.ID]
		record := app.AppRecord
		switch {
		case app.State.Read():
			record.Fate, record.Doubts, record.Claims = model.Living, nil, t.unownedDeclarations(app)
		case last != nil:
			// The next good read is compared with the last good one.
			record = *last
			record.Source, record.Parent, record.Unread = app.Source, app.Parent, app.Unread
			record.Fate, record.Doubts = model.Frozen, t.pendingHolds(app.ID)
		default:
			record.Fate, record.Revisions, record.Inputs = model.Frozen, nil, ""
		}
		record.Elsewhere = app.State == model.Elsewhere || record.Elsewhere && app.Cluster == ""
		if last != nil {
			record.LiveOptions, record.Created, record.Reconciled = last.LiveOptions, last.Created, last.Reconciled
			record.PreDelete, record.Syncing, record.SkipReconcile = last.PreDelete, last.Syncing, last.SkipReconcile
		}
		if app.State == model.Rendered {
			record.PreDelete.Declared = slices.ContainsFunc(app.Objects, func(d model.Declared) bool { return d.Policy.Hook == model.HookDelete })
		}
		t.store(record)
	}
	needed := t.neededApps()
	for id, fate := range t.fates {
		if !needed[id] {
			t.Changes.Apps[id] = nil
			continue
		}
		record := *t.Inventory.Apps[id]
		record.Fate = fate
		t.store(record)
	}
}

// unownedDeclarations gives what an app declares without being on record as a declarer.
func (t *tracker) unownedDeclarations(app *model.App) (refs []model.Ref) {
	if t.isEstablished(app) {
		return nil
	}
	for i := range app.Objects {
		ref := app.Objects[i].Ref
		if e := t.entry(ref); app.Permits(ref) && (e == nil || !slices.Contains(e.Declarers, app.ID)) {
			refs = append(refs, ref)
		}
	}
	return refs
}

// refreshLiveOptions remembers a live Application's options, which still count
// once it is gone.
func (t *tracker) refreshLiveOptions(id model.AppID) {
	if last := t.Inventory.Apps[id]; last != nil {
		t.store(*last)
	}
}

func (t *tracker) store(record model.AppRecord) {
	if record.Object.GroupKind == model.KindApplication {
		if live, _ := t.Live.Get(record.Object, model.Full); live != nil && live.Detail.App != nil && live.Detail.App.Invalid == "" {
			record.LiveOptions, record.Reconciled = live.Detail.App.Spec.Options, record.Reconciled || live.Detail.App.HasStatus()
			record.Syncing, record.SkipReconcile = live.Detail.App.Syncing, live.Detail.App.SkipReconcile
			if record.Created.IsZero() {
				record.Created = live.Created
			}
		}
		t.observePreDeleteHooks(&record.PreDelete, record.Object)
	}
	if last := t.Inventory.Apps[record.ID]; last == nil || !sameStored(last, &record) {
		t.Changes.Apps[record.ID] = &record
	}
}

func (t *tracker) observePreDeleteHooks(hooks *model.PreDeleteHooks, application model.Ref) {
	table := t.Live.Table(model.Need{Cluster: application.Cluster, Depth: model.Full, Kind: application.GroupKind, Namespace: application.Namespace})
	hooks.Ran = hooks.Ran || table.RanPreDeleteHooks[application]
	live, _ := t.Live.Get(application, model.Full)
	if live == nil || live.Detail.App == nil || live.Detail.App.Invalid != "" {
		return
	}
	armed := live.Detail.App.PreDelete
	hooks.Armed = hooks.Armed || armed
	if live.Terminating() {
		hooks.Ran = hooks.Ran || live.RanPreDeleteHooks()
	} else {
		hooks.Lost, hooks.Ran = hooks.Armed && !armed, false
	}
}

// sameStored compares records as the store keeps them, so that one that was
// loaded equals one that was just rendered.
func sameStored(a, b *model.AppRecord) bool {
	// Any commit moves the revisions of every app in its repository.
	if !slices.Equal(a.Revisions, b.Revisions) || a.Fate != b.Fate {
		return false
	}
	if reflect.DeepEqual(a, b) {
		return true
	}
	first, errFirst := json.Marshal(a)
	second, errSecond := json.Marshal(b)
	return errFirst == nil && errSecond == nil && bytes.Equal(first, second)
}

// neededApps are the apps outside the tree that an entry or a removal refers
// to, and their ancestors.
func (t *tracker) neededApps() map[model.AppID]bool {
	needed := map[model.AppID]bool{}
	if len(t.fates) == 0 {
		return needed
	}
	need := func(ids ...model.AppID) {
		for _, id := range ids {
			for _, outside := t.fates[id]; outside && !needed[id]; _, outside = t.fates[id] {
				needed[id] = true
				id = t.Inventory.Apps[id].Parent
			}
		}
	}
	for ref := range t.Inventory.Entries {
		e := t.entry(ref)
		if e == nil {
			continue
		}
		// An app that contains itself must not be its own reason to be remembered.
		if e.State == model.Unproven && ref.StartsApp() && e.App == model.ChildID(ref) && !t.exists(e) {
			continue
		}
		need(e.App)
		need(e.Declarers...)
		if ref.StartsApp() && (e.State != model.Unproven || t.exists(e)) {
			need(model.ChildID(ref))
		}
	}
	for _, removals := range []map[model.RemovalID]*model.Removal{t.Inventory.Removals, t.Changes.Removals} {
		for id := range removals {
			if r := t.removal(id); r != nil {
				need(r.From...)
				need(r.Apps...)
			}
		}
	}
	return needed
}

func (t *tracker) exists(e *model.Entry) bool {
	live, knowledge := t.Live.Get(e.Ref, model.Metadata)
	return !knowledge.Known || live != nil && live.UID == e.UID
}
