//go:build peers

package peers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// repeatRacedSyncs makes up for races within Argo CD, which only one twin may lose. Argo CD does not try
// the same commit again after any of them. It is still Argo CD that decides what the repeated sync deletes.
func (p *play) repeatRacedSyncs(apps []live) {
	for _, t := range []twin{p.argo, p.unwind} {
		objects := t.snapshot(apps, p.workloads.list()).standing()
		for _, app := range t.snapshot(apps) {
			if app.Operation != nil {
				continue
			}
			if failedOnClearedCondition(app) {
				p.t.Logf("repeating the sync of %s, which failed on a condition that was already cleared", app.GetName())
				p.apps.patch(app.Object, `{"status":{"operationState":null}}`)
			} else if sign := cmp.Or(p.overlookedBySync(t, app, objects), p.failedOnDeletedObject(app)); sign != "" {
				p.t.Logf("repeating the sync of %s, since Argo CD's cache was behind: %s", app.GetName(), sign)
				last, _, _ := unstructured.NestedMap(app.Object.Object, "status", "operationState", "operation")
				operation, _ := json.Marshal(last)
				p.apps.patch(app.Object, fmt.Sprintf(`{"operation":%s,"status":{"operationState":null}}`, operation))
			} else {
				continue
			}
			p.repeated++
			p.refresh(app)
		}
	}
}

// failedOnClearedCondition reports whether an automated sync failed on a condition that its own comparison had just cleared.
func failedOnClearedCondition(app live) bool {
	last := app.Status.OperationState
	return last.Operation.InitiatedBy.Automated && strings.HasPrefix(last.Message, "InvalidSpecError") && !app.has("InvalidSpecError")
}

// failedOnDeletedObject gives the message of this step's sync, if that failed on an object which only Argo CD's cache still had.
func (p *play) failedOnDeletedObject(app live) string {
	if last := app.Status.OperationState; last.Phase == "Failed" && last.SyncResult.Revision == p.commits[len(p.commits)-1] && strings.HasSuffix(last.Message, `" not found`) {
		return last.Message
	}
	return ""
}

// overlookedBySync names an object that this step's sync passed over only because Argo CD's cache of the cluster
// did not have it yet. A whole sync has a task for each object that requires pruning, even for one that it spares.
func (p *play) overlookedBySync(t twin, app live, objects snapshot) string {
	last := app.Status.OperationState
	if last.Phase != "Succeeded" || len(last.Operation.Sync.Resources) > 0 || last.SyncResult.Revision != p.commits[len(p.commits)-1] {
		return ""
	}
	started, err := time.Parse(time.RFC3339, last.StartedAt)
	must(p.t, err)
	missed := slices.IndexFunc(app.Status.Resources, func(r resourceStatus) bool {
		name := strings.TrimPrefix(r.Name, t.prefix())
		o, stands := objects[name]
		// An object that has moved may have had another app's tracking during the sync.
		wasItsOwn := stands && !o.GetCreationTimestamp().After(started) && !p.history.PastOf(name, len(p.commits)).Moved
		return r.RequiresPruning && !r.Hook && wasItsOwn && !app.lastSyncHad(r.Name)
	})
	if missed < 0 {
		return ""
	}
	return app.Status.Resources[missed].Name + " had no task"
}
