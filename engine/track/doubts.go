package track

import (
	"fmt"
	"slices"

	"unwind/engine/model"
)

// doubts are the reasons not to take this read of an app at its word. They pass
// down to a child whose spec changed with them.
func (t *tracker) doubts(id model.AppID) []model.Latch {
	app, last := t.Tree.Apps[id], t.Inventory.Apps[id]
	if app == nil || last == nil {
		return nil
	}
	doubts := last.Doubts
	if app.Rewound != "" {
		doubts = addLatches(doubts, model.Latch{Reason: model.ReasonHistory, Detail: app.Rewound})
	}
	switch {
	case last.SpecDigest == app.SpecDigest || last.SpecDigest == "":
	case !app.IsRoot():
		doubts = addLatches(doubts, t.doubts(app.Parent)...)
	case app.State.Read():
		doubts = addLatches(doubts, model.Latch{
			Reason: model.ReasonConfig, Detail: fmt.Sprintf("the config entry of source %s changed", app.Name),
		})
	}
	return doubts
}

// latchesFor gives the holds on what a living app has just dropped.
func (t *tracker) latchesFor(id model.AppID, dropped model.Ref) []model.Latch {
	app := t.Tree.Apps[id]
	latches := t.doubts(id)
	if rewound := app.Retired[dropped].Rewound; rewound != "" {
		latches = addLatches(latches, model.Latch{Reason: model.ReasonHistory, Detail: rewound})
	}
	if app.State == model.Rendered && len(app.Objects) == 0 && !app.Spec.Options.AllowEmpty {
		latches = addLatches(latches, model.Latch{
			Reason: model.ReasonEmpty, Detail: fmt.Sprintf("app %s now renders to nothing and does not set allowEmpty", app.Name),
		})
	}
	return latches
}

// addLatches adds those with a new reason. It never writes to its first argument.
func addLatches(latches []model.Latch, more ...model.Latch) []model.Latch {
	for _, latch := range more {
		if !slices.ContainsFunc(latches, func(l model.Latch) bool { return l.Reason == latch.Reason }) {
			latches = append(slices.Clip(latches), latch)
		}
	}
	return latches
}
