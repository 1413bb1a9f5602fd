package engine

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"unwind/engine/model"
)

// commit writes changes to the store and only then makes them in memory, so the
// inventory never runs ahead of the disk.
func (p *pass) commit(changes *model.Changes) error {
	if changes.Empty() {
		return nil
	}
	if p.dry {
		p.inventory.Apply(changes)
		return nil
	}
	e := p.engine
	err := failpoint("before-commit")
	if err == nil {
		err = e.store.Commit(changes)
	}
	if err == nil {
		p.inventory.Apply(changes)
		e.audit(changes)
		err = failpoint("after-commit")
	}
	if err != nil {
		p.fault, p.faultAt = fmt.Errorf("nothing is deleted while the state cannot be written: %w", err), time.Now()
		return p.fault
	}
	return nil
}

// audit logs what was journalled.
func (e *Engine) audit(changes *model.Changes) {
	if len(changes.Journal) == 0 {
		return
	}
	if e.options.OnJournal != nil {
		e.options.OnJournal(changes.Journal)
	}
	for _, event := range changes.Journal {
		level := slog.LevelInfo
		switch event.Type {
		case model.EventIntent:
			level = slog.LevelDebug
		case model.EventFailed:
			level = slog.LevelWarn
		default:
		}
		if e.log.Enabled(context.Background(), level) {
			e.log.LogAttrs(context.Background(), level, string(event.Type), e.attributes(event)...)
		}
	}
}

func (e *Engine) attributes(event model.Event) []slog.Attr {
	var attrs []slog.Attr
	add := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	if event.Ref.Cluster != "" {
		add("cluster", e.clusterName(event.Ref.Cluster))
	}
	add("group", event.Ref.Group)
	add("kind", event.Ref.Kind)
	add("namespace", event.Ref.Namespace)
	add("name", event.Ref.Name)
	add("uid", string(event.UID))
	add("app", event.App)
	add("id", string(event.Removal))
	if event.Commit != nil {
		add("commit", event.Commit.ID)
		add("author", event.Commit.Author)
	}
	add("by", event.By)
	add("detail", event.Detail)
	return attrs
}

func (e *Engine) clusterName(id model.ClusterID) string {
	var view model.Live
	if e.fleet != nil {
		view = e.fleet.View()
	}
	return model.ClusterName(id, view, e.main.inventory.Clusters)
}
