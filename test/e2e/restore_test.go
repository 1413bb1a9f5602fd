package e2e

import (
	"bytes"
	"encoding/base64"
	"slices"
	"testing"
	"time"

	"filippo.io/age"

	"unwind/test/harness"
)

var encodedSecret = base64.StdEncoding.EncodeToString([]byte(harness.SecretValue))

func expectNoSecretInStore(t *testing.T, w *world) {
	t.Helper()
	store := readFile(t, storeFile(t, w))
	if bytes.Contains(store, []byte(harness.SecretValue)) || bytes.Contains(store, []byte(encodedSecret)) {
		t.Error("the store holds a Secret's value in the clear")
	}
}

func TestRestoreBringsARemovalBack(t *testing.T) {
	w := newWorld(t)
	namespace, settings, login := harness.Namespace(w.NS), w.ConfigMap("settings"), w.Secret("login")
	web, service := w.Deployment("web").Using(settings), w.Service("web")
	shop := w.AddApp("shop", namespace, settings, login, web, service)
	w.Settle()
	w.Patch(settings, "data: {edited: live}")
	w.RemoveApp("shop")
	w.Once(done)
	id := w.Report("history").Expect("deleted", settings).ID
	expectNoSecretInStore(t, w)

	w.Try("restore", string(id)).Says("login")
	w.ExpectGone(login)
	if got := w.Get(settings).Field("data.edited"); got != "live" {
		t.Errorf("the copy is not of the live object: edited is %q", got)
	}
	writes := w.Writes()
	created := func(resource string) int {
		return slices.IndexFunc(writes, func(r request) bool { return r.Resource == resource && r.Code == 201 })
	}
	if order := []int{0, created("namespaces"), created("configmaps"), created("deployments"), created("applications")}; !slices.IsSorted(order) {
		t.Errorf("not restored in the reverse order of deletion: %q", writes)
	}

	// Git still lacks it, and yet it stays.
	deletes := len(w.Deletes())
	w.Once(done)
	if again := w.Deletes()[deletes:]; len(again) > 0 {
		t.Errorf("what was restored went again: %q", again)
	}
	w.Get(service)
	w.Report("orphans").ExpectAbsent(shop, settings, web, service)
	expectJournalled(t, w, "restored")
}

func TestRestoreDecryptsSecretsAndNeverOverwrites(t *testing.T) {
	w := newWorld(t)
	identity, err := age.GenerateX25519Identity()
	check(t, err)
	w.Config.Extra = "copies: {ageRecipients: [" + identity.Recipient().String() + "]}\n"
	// kubectl apply repeats a Secret's values in an annotation.
	login := w.Secret("login").Annotated("kubectl.kubernetes.io/last-applied-configuration", `{"data":{"password":"`+encodedSecret+`"}}`)
	settings := w.ConfigMap("settings")
	w.AddApp("shop", login, settings)
	w.Settle()
	w.RemoveApp("shop")
	daemon := w.Start()
	daemon.AwaitIdle()
	id := w.Report("history").Expect("deleted", login).ID
	expectNoSecretInStore(t, w)

	w.Apply(settings.Set("data.key", "newer"))
	w.Try("restore", string(id), "--identity", w.File("age.key", identity.String())).Says("settings")
	if got := w.Get(login).Field("data.password"); got != encodedSecret {
		t.Errorf("the Secret came back as %q", got)
	}
	if got := w.Get(settings).Field("data.key"); got != "newer" {
		t.Errorf("a live object was overwritten with %q", got)
	}
}

func TestRestoreWarnsThatVolumesDoNotComeBack(t *testing.T) {
	w := newWorld(t)
	w.Config.Safety.DeleteData = true
	data := w.Claim("data")
	w.AddApp("shop", data)
	w.Settle()
	w.RemoveApp("shop")
	w.Once(done)

	w.Run("restore", string(w.Report("history").Expect("deleted", data).ID)).Says("olume")
	w.Get(data)
}

func TestCopiesExpireBeforeTheHistory(t *testing.T) {
	w := newWorld(t)
	settings := w.ConfigMap("settings")
	w.AddApp("shop", settings)
	w.Settle()
	w.RemoveApp("shop")
	w.Once(done)

	w.Config.Extra = "copies: {retention: 1s}\n"
	time.Sleep(time.Second)
	w.Once(done)
	w.Try("restore", string(w.Report("history").Expect("deleted", settings).ID)).Exits(failed).Says("cop")
	w.ExpectGone(settings)
}
