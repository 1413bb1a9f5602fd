package plan_test

import (
	"testing"

	"unwind/test/sim"
)

func TestASyncOfAnEarlierChangeToTheSpecIsNoAgreement(t *testing.T) {
	// The objects name their namespace, so the app's new destination moves neither.
	kept, dropped := stays.In("web"), cfg.In("web")
	changeSpec := unseen(dirs{"root": {anchor, shop.To("db")}})
	syncAndThenFail := all(changeSpec, syncApp(shop), func(w *sim.World) { w.Argo.Rejects = "stays" })
	check(t, map[string]scenario{
		"both commits arrive in one read": {
			before: onlyIn(shop, kept, dropped), then: all(syncAndThenFail, commit(dirs{"shop": {kept.With(`"data":{"new":"value"}`)}})),
			want: verdicts{"ConfigMap cfg": "wait argocd-behind"}, says: "is still out of sync",
		},
	})
}
