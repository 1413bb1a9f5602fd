package plan

import (
	"testing"

	"pgregory.net/rapid"
)

func TestOrderIsAcyclicAndDropsOnlyWhatWouldCloseACycle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		nodes := make([]*node, rapid.IntRange(2, 8).Draw(t, "nodes"))
		for i := range nodes {
			nodes[i] = &node{}
			nodes[i].vertex.node = nodes[i]
		}
		group := rapid.SliceOfNDistinct(rapid.IntRange(0, len(nodes)-1), 1, len(nodes), rapid.ID)
		draw := func(label string) (chosen []*node) {
			for _, i := range group.Draw(t, label) {
				chosen = append(chosen, nodes[i])
			}
			return chosen
		}
		var g graph
		for range rapid.IntRange(1, 12).Draw(t, "links") {
			first, then := draw("first"), draw("then")
			lost := map[[2]*node]bool{}
			g.add(ruleWave, first, then, func(a, b *node) { lost[[2]*node{a, b}] = true })
			for _, a := range first {
				for _, b := range then {
					if a != b && (precedes(a, b) == lost[[2]*node{a, b}] || precedes(a, b) == precedes(b, a)) {
						t.Fatalf("a pair is ordered %t, reversed %t, reported lost %t", precedes(a, b), precedes(b, a), lost[[2]*node{a, b}])
					}
				}
			}
		}
		for _, n := range nodes {
			if precedes(n, n) {
				t.Fatal("an object waits for itself")
			}
		}
	})
}

func precedes(a, b *node) bool {
	seen := map[*vertex]bool{}
	for todo := []*vertex{&b.vertex}; len(todo) > 0; todo = todo[1:] {
		for _, e := range todo[0].in {
			if !seen[e.from] {
				seen[e.from], todo = true, append(todo, e.from)
			}
		}
	}
	return seen[&a.vertex]
}
