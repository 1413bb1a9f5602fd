package live

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"unwind/engine/model"
	"unwind/test/kubetest"
)

func TestScanCoversEveryKindOnce(t *testing.T) {
	w := kubetest.New(t)
	widget := w.Create("{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}")
	l := start(t, configFor(w), nil)
	table, everything := l.need(model.KindConfigMap, ""), model.Need{Cluster: l.id, Depth: model.Everything, Namespace: w.Namespace}
	l.settle(table)
	l.settle(table, everything)
	view := l.View()[l.id]
	first := view.Scan(w.Namespace)
	for kind, served := range view.API.Kinds {
		want := served.Namespaced && !served.ReadOnly && kind != model.KindEvent && kind != model.KindConfigMap
		if got := first.Tables[kind]; want != (got != nil && got.Known) {
			t.Errorf("table for %s = %+v", kind, got)
		}
	}
	if first.Tables[kubetest.Widget].Objects[w.Namespace]["w"].UID != widget.UID {
		t.Error("the Widget is missing")
	}

	if l.Rescan(l.id, w.Namespace, first.Started.Add(-time.Second)); l.Busy() {
		t.Error("a scan that was new enough was repeated")
	}
	w.Delete(widget.Ref, "Background")
	after := time.Now()
	l.Rescan(l.id, w.Namespace, after)
	l.Rescan(l.id, w.Namespace, after)
	if !l.Busy() || view.Scan(w.Namespace) != first {
		t.Error("the old scan did not stay while the new one ran")
	}
	l.settle(table, everything)
	if second := view.Scan(w.Namespace); !second.Started.After(after) || len(second.Tables[kubetest.Widget].Objects) != 0 {
		t.Errorf("rescan = %+v", second)
	}
	if lists := w.Requests("list", "widgets"); len(lists) != 2 {
		t.Errorf("lists = %v", lists)
	}
}

func TestScansShareListsAndReportGaps(t *testing.T) {
	w := kubetest.New(t)
	w.Proxy().Inject(kubetest.Answer(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/widgets") }, http.StatusServiceUnavailable, ""))
	l := start(t, configFor(w), nil)
	l.settle()
	remove := w.DeadAPIService("dead.example.com")
	l.until("discovery shows it", func() bool { return l.View()[l.id].API.Failed["dead.example.com"] != "" })

	var needs []model.Need
	for _, namespace := range w.Namespaces(5) {
		w.ConfigMap(namespace.Ref.Name, "a")
		needs = append(needs, model.Need{Cluster: l.id, Depth: model.Everything, Namespace: namespace.Ref.Name})
	}
	l.settle(needs...)
	for _, need := range needs {
		scan := l.View()[l.id].Scan(need.Namespace)
		if objects := scan.Tables[model.KindConfigMap].Objects; len(objects) != 1 || objects[need.Namespace]["a"] == nil {
			t.Errorf("ConfigMaps of %s = %v", need.Namespace, objects)
		}
		if scan.Tables[kubetest.Widget].Known || scan.Unavailable["example.com"] == "" || !strings.Contains(scan.Unavailable["dead.example.com"], "APIService") {
			t.Errorf("unavailable = %v", scan.Unavailable)
		}
	}
	if lists := w.Requests("list", "configmaps"); len(lists) >= len(needs) {
		t.Errorf("lists = %v", lists)
	}
	remove()
	l.until("discovery recovers", func() bool { return len(l.View()[l.id].API.Failed) == 0 })
}

func TestAnUnownedScanAnswersForNoNamespace(t *testing.T) {
	w := kubetest.New(t)
	owner := w.ConfigMap(w.Namespace, "owner")
	w.Create("{apiVersion: v1, kind: ConfigMap, metadata: {name: owned, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: %s}]}}", owner.UID)
	l := start(t, configFor(w), nil)
	l.settle(model.Need{Cluster: l.id, Depth: model.Everything, Namespace: model.Unowned})
	view := l.View()[l.id]
	if found := view.Scan(model.Unowned).Tables[model.KindConfigMap].Objects[w.Namespace]; found["owner"] == nil || found["owned"] != nil {
		t.Errorf("ConfigMaps = %v", found)
	}
	// A guard that took it for a whole scan would see no dependents.
	if view.Scan(w.Namespace) != nil || view.Scan("") != nil {
		t.Error("it stands in for a scan of everything")
	}
}
