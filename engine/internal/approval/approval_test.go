package approval

import (
	"slices"
	"strings"
	"testing"

	"unwind/engine/model"
	"unwind/engine/plan"
)

const own model.RemovalID = "0123456789"

func item(name string, action model.Action, reason model.Reason, covers ...string) model.Item {
	item := model.NewItem(model.Ref{GroupKind: model.KindNamespace, Name: name}, "main")
	item.ID, item.UID, item.Action, item.Reason = own, model.UID(name), action, reason
	item.Exposed, item.Exposes, item.Detail = covers, len(covers), strings.Join(covers, ", ")
	for _, name := range covers {
		item.Covers = append(item.Covers, model.UID(name))
	}
	return item
}

func TestWhatAnIDCovers(t *testing.T) {
	type items = []model.Item
	taking := func(covers ...string) items { return items{item("ns", model.Hold, model.ReasonCollateral, covers...)} }
	showing := func(action model.Action, reason model.Reason) items { return items{item("ns", action, reason)} }
	inUse, syncing := items{item("ns", model.Wait, model.ReasonInUse, "a")}, showing(model.Wait, model.ReasonArgoBehind)
	syncingThenTaking := func(covers ...model.UID) items {
		waits := slices.Clone(syncing)
		waits[0].Further = []model.FurtherHold{{Reason: model.ReasonCollateral, Covers: covers}}
		return waits
	}
	heldWhole := item("cfg", model.Hold, model.ReasonConfirm)
	for name, c := range map[string]struct {
		// stored is an earlier version's report. The id is read from it or else from plans[read].
		stored items
		plans  []items
		read   int
		// refusal is part of the refusal; with none, the id must be the same at the end.
		refusal string
	}{
		"nothing changes":                       {plans: []items{taking("a"), taking("a")}},
		"less is at stake":                      {plans: []items{taking("a", "b"), taking("a")}},
		"more is at stake":                      {plans: []items{taking("a"), taking("a", "pvc")}, refusal: "pvc"},
		"as many, but others":                   {plans: []items{taking("a"), taking("pvc")}, refusal: "pvc"},
		"an outage hides the hold":              {plans: []items{taking("a"), showing(model.Wait, model.ReasonUnreachable), taking("a")}},
		"what was no longer shown is back":      {plans: []items{taking("a", "pvc"), taking("a"), taking("a", "pvc")}, read: 1, refusal: "pvc"},
		"a wait comes and goes":                 {plans: []items{inUse, syncing, inUse, syncing, inUse}},
		"it was read while a wait hid the risk": {plans: []items{inUse, syncing, inUse}, read: 1, refusal: "in-use"},
		"it was read while the object was kept": {plans: []items{taking("a"), showing(model.Keep, model.ReasonProtected), taking("a")}, read: 1, refusal: "collateral"},
		"the hold was shown behind a wait":      {plans: []items{taking("a"), syncingThenTaking("a"), taking("a")}, read: 1},
		"less was shown behind a wait":          {plans: []items{taking("a", "pvc"), syncingThenTaking("a"), taking("a", "pvc")}, read: 1, refusal: "pvc"},
		"one wait follows another":              {plans: []items{showing(model.Wait, model.ReasonArgoBehind), showing(model.Wait, model.ReasonGrace)}},
		"a wait becomes a loss of data":         {plans: []items{showing(model.Wait, model.ReasonGrace), showing(model.Hold, model.ReasonData)}, refusal: "data"},
		"the next hold":                         {plans: []items{showing(model.Hold, model.ReasonConfirm), showing(model.Hold, model.ReasonData)}, refusal: "data"},
		"a kept object joins a held removal": {
			plans:   []items{append(showing(model.Keep, model.ReasonProtected), heldWhole), append(showing(model.Hold, model.ReasonConfirm), heldWhole)},
			refusal: "no longer kept",
		},
		"an earlier version's id":           {stored: taking("a"), plans: []items{taking("a"), taking("a")}},
		"an earlier version showed less":    {stored: taking("a"), plans: []items{taking("a", "pvc")}, refusal: "pvc"},
		"an earlier version showed another": {stored: taking("a"), plans: []items{taking("pvc")}, refusal: "pvc"},
		"more appears after the upgrade":    {stored: taking("a"), plans: []items{taking("a"), taking("a", "pvc")}, refusal: "pvc"},
	} {
		t.Run(name, func(t *testing.T) {
			inventory, id := model.NewInventory(), own
			inventory.Removals[own] = &model.Removal{ID: own, Latches: []model.RemovalHold{{Reason: model.ReasonConfirm}}}
			var p *plan.Plan
			for i, planned := range c.plans {
				p = &plan.Plan{Items: slices.Clone(planned)}
				inventory.Apply(Disclose(inventory, p, c.stored))
				if again := Disclose(inventory, p, c.stored); !again.Empty() {
					t.Fatalf("plan %d is recorded twice", i)
				}
				if Label(inventory, p.Items); i == c.read && c.stored == nil {
					id = p.Items[0].ID
				}
			}
			now, err := p.Items[0].ID, Check(inventory, p, id, p.Items)
			switch {
			case c.refusal == "" && (err != nil || now != id):
				t.Errorf("%s became %s, and approving it gave %v", id, now, err)
			case c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal) || !strings.Contains(err.Error(), string(now))):
				t.Errorf("want a refusal with %q and the id %s, but got %v", c.refusal, now, err)
			}
			if err := Check(inventory, p, now, p.Items); err != nil {
				t.Errorf("the id that is shown was refused: %v", err)
			}
		})
	}
}
