package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"unwind/test/harness"
)

// tenant declares an app whose repository a team controls, and whose project
// confines it to the world's namespace. It gives another team's namespace too.
func tenant(w *world) (app object, repo *harness.Repo, elsewhere string) {
	repo, elsewhere = w.NewRepo("team"), w.Unique("other-team")
	w.Serve(repo)
	w.Apply(harness.Namespace(elsewhere),
		w.Project("team").Set("spec.destinations", `[{server: "*", namespace: %s}]`, w.NS).Set("spec.clusterResourceWhitelist", "null"))
	app = w.App("team").Set("spec.project", "team").Set("spec.source.repoURL", "%s", repo.URL)
	return w.Declare(app, w.ConfigMap("own")), repo, elsewhere
}

func TestDeclaringAnotherTeamsObjectDoesNotOwnIt(t *testing.T) {
	w := newWorld(t)
	team, _, elsewhere := tenant(w)
	kind, _ := ownKind(w)
	theirs := []object{
		w.Secret("unmarked"), w.Secret("theirs").In(elsewhere), harness.Namespace(elsewhere), harness.Definition(kind),
		w.Mark(team, w.Secret("marked-outside-the-project").In(elsewhere)),
	}
	w.Apply(theirs...)
	w.Settle()

	// Argo CD would refuse to sync this.
	w.Fill(team, with(theirs, w.ConfigMap("own"))...)
	w.Once(done)
	w.Fill(team, w.ConfigMap("own"))
	w.Once(done)
	w.RemoveApp("team")
	w.Once(done)
	w.ExpectDeleted(team, w.ConfigMap("own"))
	w.ExpectUntouched(theirs...)
}

func TestDeclaringAnotherTeamsApplicationDoesNotOwnIt(t *testing.T) {
	w := newWorld(t)
	team, _, elsewhere := tenant(w)
	ledger := w.Secret("ledger").In(elsewhere)
	bank := w.App("bank").Set("spec.destination.namespace", "%s", elsewhere)
	w.Fill(bank, ledger)
	w.Apply(bank)
	w.SyncApp(bank)
	w.Settle()

	w.Fill(team, w.ConfigMap("own"), bank)
	w.Try("run", "--once")
	w.Fill(team, w.ConfigMap("own"))
	w.Try("run", "--once")
	w.ExpectNoDeletes()
}

func TestRedeclaringAnApplicationCannotEmptyIt(t *testing.T) {
	w := newWorld(t)
	team, repo, elsewhere := tenant(w)
	ledger := w.Secret("ledger").In(elsewhere)
	bank := w.Declare(w.App("bank").Set("spec.destination.namespace", "%s", elsewhere), ledger)
	w.Settle()

	impostor := bank.Set("spec.source.repoURL", "%s", repo.URL).Set("spec.syncPolicy.automated.allowEmpty", "true")
	repo.Write("bank/README.md", "nothing here\n")
	w.Fill(team, w.ConfigMap("own"), impostor)
	w.Try("run", "--once")
	w.Fill(team, w.ConfigMap("own"))
	w.Once(done)
	w.ExpectNoDeletes()
}

func TestChildAppCannotReadALocalRepository(t *testing.T) {
	w := newWorld(t)
	private := w.NewRepo("private")
	private.Put("child/manifests.yaml", w.ConfigMap("private"))
	for _, url := range []string{private.Dir, "file://" + private.Dir, w.Repo.Dir + "/../private"} {
		w.Declare(w.App("child").Set("spec.source.repoURL", "%s", url))
		w.SyncExcept(w.App("child"))
		w.Once(failed).Says("child")
	}
}

func TestCredentialStaysWithItsHost(t *testing.T) {
	w := newWorld(t)
	home, away := w.NewRepo("home"), w.NewRepo("away")
	homeServer, awayServer := w.Serve(home), w.Serve(away)
	w.Apply(w.Object("v1", "Secret", "creds").In(w.ArgoNS).Labelled("argocd.argoproj.io/secret-type", "repo-creds").
		Set("stringData", "{url: %q, username: git, password: %s}", homeServer.URL, harness.SecretValue))
	var offered, leaked atomic.Bool
	homeServer.Inject(func(reply http.ResponseWriter, r *http.Request) bool {
		if _, password, _ := r.BasicAuth(); password != harness.SecretValue {
			return harness.Answer(http.StatusUnauthorized, "who?")(reply, r)
		}
		offered.Store(true)
		rest, moved := strings.CutPrefix(r.URL.RequestURI(), "/moved")
		if moved {
			http.Redirect(reply, r, away.URL+rest, http.StatusFound)
		}
		return moved
	})
	awayServer.Inject(func(_ http.ResponseWriter, r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		leaked.CompareAndSwap(false, password == harness.SecretValue)
		return false
	})
	settings := w.ConfigMap("settings")
	w.Declare(w.App("home").Set("spec.source.repoURL", "%s", home.URL), settings)
	w.Declare(w.App("away").Set("spec.source.repoURL", "%s", away.URL), w.ConfigMap("posts"))
	w.Settle()

	for _, url := range []string{homeServer.URL + "/moved", strings.Replace(away.URL, "http://", homeServer.URL+"@", 1)} {
		w.Declare(w.App("trick").Set("spec.source.repoURL", "%q", url))
		w.Try("run", "--once")
	}
	if !offered.Load() || leaked.Load() {
		t.Errorf("offered to its own server: %t; sent to the other: %t", offered.Load(), leaked.Load())
	}
}
