package plan

import (
	"slices"

	"unwind/engine/model"
)

// data holds a claim or a volume, or what would take one, unless the volume is
// known to be retained.
func (p *planner) data(n *node) verdict {
	if n.ref.GroupKind == model.KindPV {
		p.orderAfterClaim(n)
	}
	if n.safety.DeleteData {
		return verdict{}
	}
	result := p.losesData(n.live)
	if result.reason == model.ReasonReading {
		return result
	}
	for _, d := range n.takes {
		if !d.dependent || d.terminating() {
			continue
		}
		switch v := p.losesData(d.live); {
		case v.reason == model.ReasonReading:
			return v
		case v.stops():
			if !result.stops() {
				result = hold(model.ReasonData, "it would take %s: %s", d.ref, v.detail)
			} else if len(result.covers) == 0 {
				result.detail += "; it would also take " + d.ref.String()
			}
			result.covers = append(result.covers, d.live.UID)
		}
	}
	return result
}

func (p *planner) losesData(o *model.Object) verdict {
	if o.Ref.GroupKind != model.KindPVC && o.Ref.GroupKind != model.KindPV {
		return verdict{}
	}
	const question = "whether its volume is retained"
	detail, knowledge := p.detail(o)
	if !knowledge.Known {
		return cannotTell(knowledge, hold, model.ReasonData, question)
	}
	name, volume := o.Ref.Name, detail.Volume
	if o.Ref.GroupKind == model.KindPVC {
		if volume == nil || volume.Bound.Name == "" {
			return hold(model.ReasonData, "it is a volume claim, and no retained volume is bound to it")
		}
		pv, knowledge := p.get(volume.Bound, model.Full)
		if !knowledge.Known {
			return cannotTell(knowledge, hold, model.ReasonData, question)
		}
		if pv == nil || pv.Detail.Volume == nil || pv.Detail.Volume.Bound.Name != "" && pv.Detail.Volume.Bound != o.Ref {
			return hold(model.ReasonData, "it is a volume claim, and no retained volume is bound to it")
		}
		name, volume = pv.Ref.Name, pv.Detail.Volume
	}
	if volume != nil && volume.Retained {
		return verdict{}
	}
	return hold(model.ReasonData, "volume %s is not set to Retain, so its data would be destroyed", name)
}

func (p *planner) orderAfterClaim(n *node) {
	detail, knowledge := p.detail(n.live)
	n.reading = n.reading || knowledge.Pending()
	if detail != nil && detail.Volume != nil {
		if claim := p.byRef[detail.Volume.Bound]; claim != nil && !claim.stays() {
			p.link(ruleUses, claim, n)
		}
	}
	// A claim can name its volume before the volume is bound to it.
	for _, claim := range slices.Concat(p.nodes, p.dependents) {
		if claim.ref.GroupKind != model.KindPVC || claim.live == nil || claim.stays() {
			continue
		}
		detail, knowledge := p.detail(claim.live)
		n.reading = n.reading || knowledge.Pending()
		if detail != nil && detail.Volume != nil && detail.Volume.Bound == n.ref {
			p.link(ruleUses, claim, n)
		}
	}
}
