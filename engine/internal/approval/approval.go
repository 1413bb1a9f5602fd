// Package approval ties the id that a person approves to what was shown under it.
// It is pure.
//
// A removal's own id is a digest of its objects, and accepts the loss of those.
// When a guard finds more at stake, such as a volume's data or another team's
// Secret, the removal is shown under a longer id that is a digest of that too.
// The id then stays for as long as nothing is added to what it covers. While another wait
// hides some of that, readers get an id that covers less, and the former one stays valid.
package approval

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"unwind/engine/model"
	"unwind/engine/plan"
	"unwind/engine/track"
)

// maxDisclosures bounds how many former ids of one removal are remembered.
const maxDisclosures = 8

// isRisk reports whether approving an item accepts more than that an object which
// left Git is deleted. The other waits and holds only ask whether or when that happens.
func isRisk(item *model.Item) bool {
	switch item.Reason {
	case model.ReasonData, model.ReasonCollateral, model.ReasonNeeded, model.ReasonInUse, model.ReasonRecreated:
		return true
	case model.ReasonOrphan:
		return false
	default:
		return len(item.Covers) > 0
	}
}

// Disclose gives the changes that record what a plan is about to show. Once they
// are committed, Label puts the ids on its items. stored is the report in the
// store, which is all that is known of what a version without disclosures showed.
func Disclose(inventory *model.Inventory, p *plan.Plan, stored []model.Item) *model.Changes {
	changes := model.NewChanges()
	for id, items := range withStakes(inventory, p.Items) {
		removal := inventory.Removals[id]
		shown, now := latest(removal), describe(removal, items)
		older := removal.Disclosures[:max(len(removal.Disclosures)-1, 0)]
		grew := len(additions(shown, items)) > 0 || len(removal.Disclosures) == 0 && len(now.Kept) > 0
		switch {
		case grew && shown.ID == removal.ID && wasReported(removal.ID, items, stored):
			now.ID = removal.ID
		case grew || !p.Reading && hidesRisk(shown, items):
			older, now = replacement(removal, now, items)
		case p.Reading || len(removal.Disclosures) == 0:
			continue
		default:
			if now = narrow(shown, items); reflect.DeepEqual(now, shown) {
				continue
			}
		}
		edited := *removal
		edited.Disclosures = append(slices.Clone(older[max(len(older)-maxDisclosures+1, 0):]), now)
		changes.Removals[id] = &edited
	}
	return changes
}

// withStakes gives the items of each removal whose own id may not be enough.
func withStakes(inventory *model.Inventory, items []model.Item) map[model.RemovalID][]*model.Item {
	found := map[model.RemovalID][]*model.Item{}
	for i := range items {
		if r := inventory.Removals[items[i].ID]; r != nil && (isRisk(&items[i]) || len(r.Latches)+len(r.Disclosures) > 0) {
			found[r.ID] = nil
		}
	}
	for i := 0; i < len(items) && len(found) > 0; i++ {
		if others, wanted := found[items[i].ID]; wanted {
			found[items[i].ID] = append(others, &items[i])
		}
	}
	return found
}

func latest(removal *model.Removal) model.Disclosure {
	if len(removal.Disclosures) == 0 {
		return model.Disclosure{ID: removal.ID}
	}
	return removal.Disclosures[len(removal.Disclosures)-1]
}

// describe says what items put at stake. It leaves the id to the caller.
func describe(removal *model.Removal, items []*model.Item) (d model.Disclosure) {
	heldWhole := slices.ContainsFunc(items, func(item *model.Item) bool { return removal.HeldFor(item.Reason) })
	for _, item := range items {
		if isRisk(item) {
			if d.Risks == nil {
				d.Risks = map[model.UID]model.Risk{}
			}
			d.Risks[item.UID] = model.Risk{Reason: item.Reason, Covers: slices.Sorted(slices.Values(item.Covers))}
		} else if heldWhole && item.Action == model.Keep {
			d.Kept = append(d.Kept, item.UID)
		}
	}
	slices.Sort(d.Kept)
	return d
}

// furtherRisk gives the hold of this reason that an item shows behind its own.
func furtherRisk(item *model.Item, reason model.Reason) (model.FurtherHold, bool) {
	if at := slices.IndexFunc(item.Further, func(h model.FurtherHold) bool { return h.Reason == reason }); at >= 0 {
		return item.Further[at], true
	}
	return model.FurtherHold{}, false
}

// hidesRisk reports whether an id covers a risk that someone who reads it now would not see.
func hidesRisk(d model.Disclosure, items []*model.Item) bool {
	return slices.ContainsFunc(items, func(item *model.Item) bool {
		risk, covered := d.Risks[item.UID]
		if _, further := furtherRisk(item, risk.Reason); !covered || further || isRisk(item) {
			return false
		}
		return item.Action == model.Keep || track.Approvable(*item) && item.Reason != model.ReasonGrace
	})
}

// replacement gives the disclosure that items are shown under from now on, and the others. It goes back
// to a former id that fits, so that a wait which comes and goes does not outdate an id that is in Git.
func replacement(removal *model.Removal, now model.Disclosure, items []*model.Item) (others []model.Disclosure, next model.Disclosure) {
	for i, former := range slices.Backward(removal.Disclosures) {
		if len(additions(former, items)) == 0 && !hidesRisk(former, items) {
			return slices.Delete(slices.Clone(removal.Disclosures), i, i+1), narrow(former, items)
		}
	}
	now.ID = unusedID(removal, now)
	return removal.Disclosures, now
}

// narrow drops what the id no longer shows, since whoever reads it from now on does not see that.
func narrow(shown model.Disclosure, items []*model.Item) model.Disclosure {
	shown.Risks = maps.Clone(shown.Risks)
	for _, item := range items {
		risk, covered := shown.Risks[item.UID]
		switch further, behind := furtherRisk(item, risk.Reason); {
		case !covered:
		case isRisk(item):
			shown.Risks[item.UID] = model.Risk{Reason: item.Reason, Covers: slices.Sorted(slices.Values(item.Covers))}
		case behind:
			still := slices.Sorted(slices.Values(further.Covers))
			risk.Covers = slices.DeleteFunc(slices.Clone(risk.Covers), func(uid model.UID) bool {
				_, found := slices.BinarySearch(still, uid)
				return !found
			})
			shown.Risks[item.UID] = risk
		case item.Action == model.Delete || item.Reason == model.ReasonGrace:
			delete(shown.Risks, item.UID)
		}
	}
	return shown
}

// digestID depends on nothing but what is at stake, so that a plan, which stores
// nothing, shows the id that the run after it will.
func digestID(removal, salt model.RemovalID, d model.Disclosure) model.RemovalID {
	sum := sha256.Sum256(fmt.Append(nil, salt, d.Risks, d.Kept)) // fmt sorts a map by key.
	return removal + "-" + model.RemovalID(hex.EncodeToString(sum[:4]))
}

func unusedID(removal *model.Removal, d model.Disclosure) model.RemovalID {
	id := digestID(removal.ID, "", d)
	for _, used := recorded(removal, id); used; _, used = recorded(removal, id) {
		id = digestID(removal.ID, id, d)
	}
	return id
}

func recorded(removal *model.Removal, id model.RemovalID) (model.Disclosure, bool) {
	if at := slices.IndexFunc(removal.Disclosures, func(d model.Disclosure) bool { return d.ID == id }); at >= 0 {
		return removal.Disclosures[at], true
	}
	return model.Disclosure{}, false
}

// wasReported reports whether a stored report showed all of these stakes under
// the removal's own id. It has only the count, and the first few names.
func wasReported(id model.RemovalID, items []*model.Item, stored []model.Item) bool {
	const namesInDetail = 5
	reported := map[model.UID]model.Item{}
	for _, was := range stored {
		if was.ID == id && (isRisk(&was) || was.Action == model.Hold || was.Action == model.Keep) {
			reported[was.UID] = was
		}
	}
	return len(reported) > 0 && !slices.ContainsFunc(items, func(item *model.Item) bool {
		was := reported[item.UID]
		unnamed := func(name string) bool { return was.Exposes <= namesInDetail && !strings.Contains(was.Detail, name) }
		return isRisk(item) && (was.Reason != item.Reason || was.Exposes < item.Exposes || slices.ContainsFunc(item.Exposed, unnamed)) ||
			was.Action == model.Keep && item.Action != model.Keep
	})
}

// Label gives items the id that their removal is shown under.
func Label(inventory *model.Inventory, items []model.Item) {
	labelWhole(inventory, items)
	for i := range items {
		item := &items[i]
		if r := inventory.Removals[item.ID]; r != nil {
			item.ID = r.ShownID()
		}
		// The command may be for an object of another removal, which this one would take.
		if rest, approves := strings.CutPrefix(item.Next, "unwind approve "); approves {
			id, _, _ := strings.Cut(rest, " ")
			if r := inventory.Removals[model.RemovalID(id)]; r != nil && len(r.Disclosures) > 0 {
				item.Next = strings.Replace(item.Next, id, string(r.ShownID()), 1)
			}
		}
	}
}

// additions says what approving items would accept that was not shown.
func additions(shown model.Disclosure, items []*model.Item) (added []string) {
	for _, item := range items {
		risk, known := shown.Risks[item.UID]
		_, kept := slices.BinarySearch(shown.Kept, item.UID)
		switch {
		case !track.Approvable(*item):
		case isRisk(item) && (!known || risk.Reason != item.Reason):
			added = append(added, fmt.Sprintf("%s is now stopped for %s (%s)", item.Ref, item.Reason, item.Detail))
		case isRisk(item):
			var names []string
			for i, uid := range item.Covers {
				if _, covered := slices.BinarySearch(risk.Covers, uid); !covered {
					names = append(names, item.Exposed[i])
				}
			}
			if len(names) > 0 {
				added = append(added, fmt.Sprintf("deleting %s now also affects %s", item.Ref, model.Some(names, 20)))
			}
		case kept && item.Action == model.Hold:
			added = append(added, fmt.Sprintf("%s is no longer kept", item.Ref))
		}
	}
	return added
}

// Check says why id does not approve the chosen items of a labelled plan, or
// gives nil if its author was shown all that they put at stake.
func Check(inventory *model.Inventory, p *plan.Plan, id model.RemovalID, chosen []model.Item) error {
	if IsWhole(id) {
		return checkWhole(inventory, p.Items, id)
	}
	removal := inventory.Removals[id.Removal()]
	if removal == nil {
		return nil // The id of a group of orphans is a digest of exactly those.
	}
	shown, known := recorded(removal, id)
	if !known {
		var all []*model.Item
		for i := range p.Items {
			if p.Items[i].ID == removal.ShownID() {
				all = append(all, &p.Items[i])
			}
		}
		now := describe(removal, all)
		switch id {
		case digestID(removal.ID, "", now):
			return nil
		case removal.ID:
			if len(removal.Disclosures) > 0 {
				shown.Kept = removal.Disclosures[0].Kept
			}
		default:
			// A plan showed it, and stored nothing to compare with.
			at := additions(model.Disclosure{}, all)
			return fmt.Errorf("what %s stood for has changed, so nothing was approved: %s. Check `unwind plan`; the id is now %s",
				id, strings.Join(firstFew(append(at, "the removal is of "+removal.Title)), "; "), removal.ShownID())
		}
	}
	items := make([]*model.Item, len(chosen))
	for i := range chosen {
		items[i] = &chosen[i]
	}
	if added := additions(shown, items); len(added) > 0 {
		return fmt.Errorf("more would be lost than was shown under %s, so nothing was approved: %s. To accept that too, approve the new id %s",
			id, strings.Join(firstFew(added), "; "), removal.ShownID())
	}
	return nil
}

func firstFew(lines []string) []string {
	const most = 10
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most:most], fmt.Sprintf("and %d more", len(lines)-most))
}
