package approval

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"unwind/engine/model"
)

// A removal in which one hold stands behind another also has a whole id, which approves every
// hold at once. It is a digest of exactly those holds, so it needs no record of what was shown.
const wholeMark = "-all-"

// IsWhole reports whether an id approves every hold of its removal.
func IsWhole(id model.RemovalID) bool { return strings.Contains(string(id), wholeMark) }

// Holds gives an item for each hold that these items show, first or further.
func Holds(items []model.Item) (holds []model.Item) {
	for _, item := range items {
		if item.Action == model.Hold && item.Reason != model.ReasonOrphan {
			holds = append(holds, item)
		}
		for _, further := range item.Further {
			item.Action, item.Reason, item.Detail, item.AlsoBehind = model.Hold, further.Reason, further.Detail, false
			item.Covers, item.Exposed, item.Exposes = further.Covers, further.Exposed, len(further.Covers)
			holds = append(holds, item)
		}
	}
	return holds
}

// ItemsOf gives the items of the removal that any of its ids names.
func ItemsOf(items []model.Item, id model.RemovalID) (own []model.Item) {
	for _, item := range items {
		if item.ID.Removal() == id.Removal() {
			own = append(own, item)
		}
	}
	return own
}

func wholeID(removal *model.Removal, holds []model.Item) model.RemovalID {
	var lines []string
	for _, hold := range holds {
		lines = append(lines, fmt.Sprint(hold.UID, hold.Reason, slices.Sorted(slices.Values(hold.Covers))))
	}
	for _, hold := range removal.Latches {
		lines = append(lines, string(hold.Reason))
	}
	slices.Sort(lines)
	sum := sha256.Sum256([]byte(strings.Join(lines, "\n")))
	return model.RemovalID(fmt.Sprintf("%s%s%x", removal.ID, wholeMark, sum[:4]))
}

// labelWhole gives the whole id to the held items of each removal that has one.
func labelWhole(inventory *model.Inventory, items []model.Item) {
	ids := map[model.RemovalID]model.RemovalID{}
	for i := range items {
		if removal := inventory.Removals[items[i].ID.Removal()]; len(items[i].Further) > 0 && removal != nil && ids[removal.ID] == "" {
			ids[removal.ID] = wholeID(removal, Holds(ItemsOf(items, removal.ID)))
		}
	}
	for i := 0; i < len(items) && len(ids) > 0; i++ {
		if item := &items[i]; item.Action == model.Hold || len(item.Further) > 0 {
			item.WholeID = ids[item.ID.Removal()]
		}
	}
}

// checkWhole says why a whole id approves nothing, or gives nil.
func checkWhole(inventory *model.Inventory, items []model.Item, id model.RemovalID) error {
	removal, holds := inventory.Removals[id.Removal()], Holds(ItemsOf(items, id))
	if removal == nil || len(holds) == 0 {
		return fmt.Errorf("nothing is held under %s; see `unwind status`", id)
	}
	now := wholeID(removal, holds)
	if now == id {
		return nil
	}
	var lines []string
	for _, hold := range holds {
		if line := fmt.Sprintf("%s (%s)", hold.Reason, hold.Detail); removal.HeldFor(hold.Reason) && !slices.Contains(lines, line) {
			lines = append(lines, line)
		} else if !removal.HeldFor(hold.Reason) {
			lines = append(lines, hold.Ref.String()+" for "+line)
		}
	}
	return fmt.Errorf("the holds are no longer those that were shown under %s, so nothing was approved. They are now: %s. To accept all of that, approve the new id %s",
		id, strings.Join(firstFew(lines), "; "), now)
}
