package plan

import (
	"slices"
)

// vertex is a node in the order graph or, with no node, a barrier that lets many
// objects wait for many without an edge for each pair.
type vertex struct {
	node  *node
	in    []edge
	out   []*vertex
	visit int
	depth int
}

type edge struct {
	from *vertex
	rule rule
}

// graph stays acyclic: rules are added strongest first, and a pair that would
// close a cycle is left out.
type graph struct {
	visit int
}

func connect(from, to *vertex, r rule) {
	from.out = append(from.out, to)
	to.in = append(to.in, edge{from, r})
}

// add makes each of then wait for each of first, and calls lost for the pairs
// that a stronger rule has put the other way round.
func (g *graph) add(r rule, first, then []*node, lost func(first, then *node)) {
	g.markBelow(then)
	var free, tangled []*node
	for _, n := range first {
		if n.vertex.visit == g.visit {
			tangled = append(tangled, n)
		} else {
			free = append(free, n)
		}
	}
	switch {
	case len(free) > 1 && len(then) > 1:
		barrier := &vertex{}
		for _, n := range free {
			connect(&n.vertex, barrier, r)
		}
		for _, n := range then {
			connect(barrier, &n.vertex, r)
		}
	default:
		for _, from := range free {
			for _, to := range then {
				connect(&from.vertex, &to.vertex, r)
			}
		}
	}
	for _, from := range tangled {
		g.markAbove(from)
		for _, to := range then {
			if to.vertex.visit != g.visit {
				connect(&from.vertex, &to.vertex, r)
			} else if to != from {
				lost(from, to)
			}
		}
	}
}

// markBelow marks these nodes and all that wait for them.
func (g *graph) markBelow(nodes []*node) {
	g.visit++
	var walk func(v *vertex)
	walk = func(v *vertex) {
		if v.visit != g.visit {
			v.visit = g.visit
			for _, next := range v.out {
				walk(next)
			}
		}
	}
	for _, n := range nodes {
		walk(&n.vertex)
	}
}

// markAbove marks a node and all that it waits for.
func (g *graph) markAbove(n *node) {
	g.visit++
	var walk func(v *vertex)
	walk = func(v *vertex) {
		if v.visit != g.visit {
			v.visit = g.visit
			for _, e := range v.in {
				walk(e.from)
			}
		}
	}
	walk(&n.vertex)
}

// level is the number of steps, from 1, after which the vertex can go.
// Barriers and dependents take no step of their own.
func (v *vertex) level() int {
	if v.depth == 0 {
		v.depth = 1
		for _, e := range v.in {
			step := 1
			if e.from.node == nil || e.from.node.dependent && !e.from.node.lingering() {
				step = 0
			}
			v.depth = max(v.depth, e.from.level()+step)
		}
	}
	return v.depth
}

// blocker is an object that must be gone first, and the rule that says so.
type blocker struct {
	*node
	rule rule
}

// blockers gives up to limit of the objects that n still waits for.
func (p *planner) blockers(n *node, limit int) []blocker {
	var found []blocker
	var collect func(v *vertex)
	collect = func(v *vertex) {
		for _, e := range v.in {
			switch first := e.from.node; {
			case len(found) == limit:
				return
			case first == nil:
				collect(e.from)
			case e.rule == ruleApp && p.hasLetGo(first):
			case !slices.ContainsFunc(found, func(b blocker) bool { return b.node == first }):
				found = append(found, blocker{first, e.rule})
			}
		}
	}
	collect(&n.vertex)
	return found
}

// waitingFor gives the inventory's objects that cannot go before n has.
func (p *planner) waitingFor(n *node) []*node {
	var waiting []*node
	seen := map[*vertex]bool{}
	var walk func(v *vertex)
	walk = func(v *vertex) {
		for _, next := range v.out {
			blocks := func(e edge) bool { return e.from == v && (e.rule != ruleApp || !p.hasLetGo(v.node)) }
			if seen[next] || v.node != nil && v.node.ref.StartsApp() && !slices.ContainsFunc(next.in, blocks) {
				continue
			}
			seen[next] = true
			if next.node != nil && !next.node.dependent {
				waiting = append(waiting, next.node)
			}
			walk(next)
		}
	}
	walk(&n.vertex)
	return waiting
}
