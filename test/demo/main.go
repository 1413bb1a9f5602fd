// Command demo removes an app from Git and shows what unwind does about it, on a
// throwaway control plane. Its argument is the unwind binary.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"unwind/test/controlplane"
	"unwind/test/harness"
)

func main() {
	s := &stage{}
	if len(os.Args) != 2 {
		s.Fatal("usage: demo PATH-TO-UNWIND")
	}
	binary, err := filepath.Abs(os.Args[1])
	if err != nil {
		s.Fatal(err)
	}
	s.scene("Starting etcd, kube-apiserver and kube-controller-manager on loopback")
	plane, err := controlplane.Start()
	if err != nil {
		s.Fatal(err)
	}
	s.Cleanup(plane.Stop)
	w := harness.Sole(s, plane)
	w.Binary = binary
	play(s, w)
	s.exit()
}

func play(s *stage, w *harness.World) {
	s.scene("An app-of-apps repository with two apps, applied as Argo CD would")
	login := w.Secret("login")
	shop := declare(w, "shop", w.Deployment("web").Using(login), w.Service("web"), w.Ingress("web"), login)
	blog := declare(w, "blog", w.Deployment("blog"), w.Service("blog"), w.ConfigMap("posts"))
	w.Repo.Commit("Add the shop and the blog")
	w.Settle()
	s.command("git ls-files", w.Repo.Git("ls-files"))
	fmt.Println()
	showCluster(w, slices.Concat(shop, blog))

	s.scene("A commit removes the shop. With no cascade finalizer, Argo CD would leave its objects behind")
	w.RemoveApp("shop")
	w.Repo.Commit("Close the shop")
	s.command("git show --stat --oneline", w.Repo.Git("show", "--stat", "--oneline"))

	s.scene("unwind says what would go, in what order, and why")
	s.command("unwind plan", w.Run("plan").Stdout)

	s.scene("It deletes just that (here with `mode: enforce` and no grace period)")
	s.command("unwind run --once", w.Once(harness.Done).Stdout)
	w.ExpectDeleted(shop...)

	s.scene("The shop is gone, and the blog has the UIDs that it had")
	w.ExpectUntouched(blog...)
	showCluster(w, slices.Concat(shop, blog))

	s.scene("Each deletion is on record, and `unwind restore ID` can undo the removal")
	s.command("unwind history", w.Run("history").Stdout)
}

// declare adds an app with a Namespace of its own, and gives all that it consists of.
func declare(w *harness.World, name string, objects ...harness.Object) []harness.Object {
	for i, o := range objects {
		objects[i] = o.In(name)
	}
	objects = append(objects, harness.Namespace(name))
	app := w.App(name).Set("spec.destination.namespace", "%s", name)
	return append([]harness.Object{w.Declare(app, objects...)}, objects...)
}

func showCluster(w *harness.World, objects []harness.Object) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, indent+"KIND\tNAME\tUID IN THE CLUSTER")
	for _, o := range objects {
		state := "(gone)"
		if live, found := w.Find(o); found {
			state = string(live.GetUID())
		}
		fmt.Fprintf(table, "%s%s\t%s\n", indent, strings.Replace(o.String(), " ", "\t", 1), state)
	}
	table.Flush()
}
