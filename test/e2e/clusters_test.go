package e2e

import (
	"net/http"
	"testing"

	"unwind/test/harness"
)

func twoClusters(t *testing.T) (*world, *harness.Cluster) {
	w, edge := harness.TwoClusters(t)
	return withBystander(t, w), edge
}

func onEdge(w *world, name string) object {
	return w.App(name).Set("spec.destination", "{name: %s, namespace: %s}", w.Unique("edge"), w.NS)
}

func TestAppChangesCluster(t *testing.T) {
	w, edge := twoClusters(t)
	w.Config.Clusters = append(w.Config.Clusters, edge.Entry())
	objects := []object{w.ConfigMap("settings"), w.Service("web")}
	w.AddApp("shop", objects...)
	w.Settle()

	w.Declare(onEdge(w, "shop"))
	blocked(w).ExpectOnly("wait/replacement", objects...)
	w.ExpectNoDeletes()

	w.Settle()
	w.ExpectDeleted(objects...)
	edge.ExpectUntouched(objects...)
	edge.ExpectNoDeletes()
}

// edgeBySecret declares a cluster Secret for the edge, and an app there.
func edgeBySecret(w *world, edge *harness.Cluster) (secret, app, remote object) {
	secret, remote = w.ClusterSecret(edge), w.ConfigMap("remote")
	w.Repo.Put("apps/edge.yaml", secret)
	app = w.Declare(onEdge(w, "shop"), remote)
	w.Settle()
	return secret, app, remote
}

func TestClusterSecretGoesLast(t *testing.T) {
	w, edge := twoClusters(t)
	secret, app, remote := edgeBySecret(w, edge)

	w.RemoveApp("shop", "edge")
	w.Once(done)
	w.ExpectDeleted(app, secret)
	edge.ExpectDeleted(remote)
	if w.Deletion(secret).Received.Before(edge.Deletion(remote).Received) {
		t.Error("the cluster Secret went before the objects that it leads to")
	}
}

func TestClusterThatIsDownDelaysNoOther(t *testing.T) {
	w, edge := twoClusters(t)
	api := edge.Proxy()
	posts := w.ConfigMap("posts")
	blog := w.AddApp("blog", posts)
	secret, app, remote := edgeBySecret(w, edge)

	api.Inject(harness.Answer(http.StatusUnauthorized, "the token has expired"))
	w.RemoveApp("shop", "edge")
	daemon := impatient(w)
	daemon.AwaitItem("stuck/unreachable", remote).Says("edge")
	w.Report("history").ExpectAbsent(remote)
	w.ExpectUntouched(secret)

	// Worse than a refusal is a cluster that never answers.
	api.Inject(func(_ http.ResponseWriter, r *http.Request) bool {
		<-r.Context().Done()
		return true
	})
	w.RemoveApp("blog")
	w.Commit()
	w.AwaitGone(blog, posts)

	api.Heal()
	api.Cut()
	daemon.AwaitIdle()
	w.ExpectDeleted(blog, posts, app, secret)
	edge.ExpectDeleted(remote)
}

func TestNewClusterAtTheOldAddress(t *testing.T) {
	w, edge := twoClusters(t)
	secret, _, remote := edgeBySecret(w, edge)

	check(t, edge.Plane.Replace())
	edge.Apply(harness.Namespace(w.NS), w.Mark(onEdge(w, "shop"), remote))
	w.RemoveApp("shop", "edge")
	w.Config.Safety.StuckAfter = "1s"
	w.Once(failed).Says("edge", "kube-system")
	w.Report("history").ExpectAbsent(remote)
	w.ExpectUntouched(secret)

	w.Run("forget", edge.Name)
	w.Config.Safety.StuckAfter = ""
	w.Once(done)
	w.ExpectGone(secret)
	edge.ExpectNoDeletes()
	expectJournalled(t, w, "forgotten")
}

func TestTwoNamesForOneClusterShareClaims(t *testing.T) {
	w := newWorld(t)
	w.Config.Clusters = append(w.Config.Clusters, harness.ClusterEntry{Name: "alias", Kubeconfig: w.User.Kubeconfig()})
	shared := w.ConfigMap("shared")
	w.Declare(w.App("blog").Set("spec.destination", "{name: alias, namespace: %s}", w.NS), shared)
	shop := w.AddApp("shop", shared)
	w.Settle()

	w.RemoveApp("shop")
	w.Once(done)
	w.ExpectDeleted(shop)
}

func TestAppBoundElsewhereCondemnsNothing(t *testing.T) {
	w := newWorld(t)
	namesake := w.ConfigMap("settings")
	shop := w.Declare(onEdge(w, "shop"), namesake) // the stand-in puts it on the main cluster
	w.Settle()
	harness.ExpectText(t, w.Status().String(), "shop", "edge")

	w.RemoveApp("shop")
	w.Once(done)
	w.ExpectUntouched(namesake, shop)
	harness.ExpectText(t, w.Status().String(), "claimed", "not ours")
}
