package e2e

import (
	"testing"

	"unwind/test/harness"
)

func TestRenamedAppKeepsItsObjects(t *testing.T) {
	w := newWorld(t)
	objects := []object{w.Deployment("web"), w.Service("web"), w.Secret("login")}
	shop := w.AddApp("shop", objects...)
	w.Settle()

	w.RemoveApp("shop")
	store := w.AddApp("store", objects...)
	w.Settle()
	w.ExpectDeleted(shop)
	w.ExpectUntouched(with(objects, store)...)

	w.RemoveApp("store")
	w.Once(done)
	w.ExpectDeleted(with(objects, shop, store)...)
}

func TestObjectMovesBetweenApps(t *testing.T) {
	w := newWorld(t)
	web, left, right := w.Service("web"), w.ConfigMap("left"), w.ConfigMap("right")
	a, b := w.AddApp("a", left, web), w.AddApp("b", right)
	w.Settle()

	w.Fill(a, left)
	w.Fill(b, right, web)
	w.Once(done) // before Argo CD has marked it as b's
	w.Settle()
	w.RemoveApp("a")
	w.Once(done)
	w.ExpectDeleted(a, left)
	w.ExpectUntouched(web)
}

func TestObjectMovesInTwoCommitsWithinGrace(t *testing.T) {
	w := newWorld(t)
	w.Config.Safety.Grace = "1h"
	web, left, right := w.Service("web"), w.ConfigMap("left"), w.ConfigMap("right")
	a, b := w.AddApp("a", left, web), w.AddApp("b", right)
	w.Settle()

	w.Fill(a, left)
	blocked(w).ExpectOnly("wait/grace", web)
	w.Fill(b, right, web)
	w.Config.Safety.Grace = "0s"
	w.Once(done)
	w.ExpectNoDeletes()
	w.ExpectUntouched(web)
}

func TestAPIVersionIsNotIdentity(t *testing.T) {
	w := newWorld(t)
	scaler := w.Object("autoscaling/v1", "HorizontalPodAutoscaler", "web").
		Set("spec", "{maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}")
	shop := w.AddApp("shop", scaler)
	w.Settle()

	w.Fill(shop, scaler.Set("apiVersion", "autoscaling/v2"))
	w.Settle()
	w.ExpectNoDeletes()
	w.ExpectUntouched(scaler)
}

func TestIngressMovesToItsNewGroup(t *testing.T) {
	w := newWorld(t)
	ingress := w.Ingress("web")
	shop := w.AddApp("shop", ingress.Set("apiVersion", "extensions/v1beta1"))
	w.Renders(shop, ingress)
	w.Settle()

	w.Fill(shop, ingress)
	w.Settle()
	w.ExpectNoDeletes()
	w.ExpectUntouched(ingress)
}

func TestAppRenamedWithItsObjects(t *testing.T) {
	w := newWorld(t)
	old := []object{w.Deployment("shop"), w.ConfigMap("shop")}
	renamed := []object{w.Deployment("store"), w.ConfigMap("store")}
	shop := w.AddApp("shop", old...)
	w.Settle()

	w.RemoveApp("shop")
	store := w.AddApp("store", renamed...)
	blocked(w).Expect("wait/replacement", old...)
	w.ExpectUntouched(old...)

	w.Settle()
	w.ExpectDeleted(with(old, shop)...)
	w.ExpectUntouched(with(renamed, store)...)
}

func TestAppAndItsClusterAreRenamed(t *testing.T) {
	w := newWorld(t)
	to := func(name, cluster string) object {
		return w.App(name).Finalized(harness.Cascade).Set("spec.destination", "{name: %s, namespace: %s}", cluster, w.NS)
	}
	named := func(name string) harness.ClusterEntry {
		return harness.ClusterEntry{Name: name, Kubeconfig: w.Config.Clusters[0].Kubeconfig}
	}
	objects := []object{w.Deployment("db"), w.Claim("db")}
	w.Config.Clusters = append(w.Config.Clusters, named("east"))
	old := w.Declare(to("east-db", "east"), objects...)
	w.Settle()

	w.Config.Clusters[1] = named("east1")
	w.RemoveApp("east-db")
	w.Declare(to("east1-db", "east1"), objects...)
	w.Settle()
	// No Argo CD runs here, so the Application is gone only if its finalizer came off.
	w.ExpectDeleted(old)
	w.ExpectUntouched(objects...)
}
