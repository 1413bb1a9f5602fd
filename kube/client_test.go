package kube_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"unwind/engine/model"
	"unwind/kube"
	"unwind/test/kubetest"
)

func TestMain(m *testing.M) { kubetest.Main(m) }

func TestConnectDiscoversInAFewRequests(t *testing.T) {
	w := kubetest.New(t)
	client := w.Connect(kube.Target{})
	system, _ := w.Find(w.Ref(model.KindNamespace, "kube-system"))
	if string(client.ID()) != string(system.UID) {
		t.Errorf("identity = %s, want kube-system's UID %s", client.ID(), system.UID)
	}
	api := client.API()
	want := model.APIKind{Resource: "deployments", Version: "v1", Namespaced: true, ShortNames: []string{"deploy"}}
	if got := api.Kinds[model.KindDeployment]; !reflect.DeepEqual(got, want) {
		t.Errorf("Deployment = %+v", got)
	}
	if !api.Kinds[model.GroupKind{Kind: "ComponentStatus"}].ReadOnly || !slices.Contains(api.Versions, "example.com/v1/Widget") || api.Version == "" {
		t.Errorf("incomplete discovery: %+v", api)
	}
	for kind := range api.Kinds {
		if kind != kind.Canonical() || kind.Kind == "TokenReview" {
			t.Errorf("discovery has %s", kind)
		}
	}
	if requests := w.Requests("", ""); len(requests) > 5 {
		t.Errorf("connecting took %d requests: %v", len(requests), requests)
	}
	if w.Must(client.Rediscover(t.Context())); client.API() != api {
		t.Error("an unchanged discovery made a new API")
	}
}

func TestUnaggregatedDiscoveryGivesTheSameKinds(t *testing.T) {
	w := kubetest.New(t)
	want := w.Connect(kube.Target{}).API()
	w.Proxy().Inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if !strings.HasPrefix(r.UserAgent(), "unwind/") {
			t.Errorf("User-Agent = %q", r.UserAgent())
		}
		r.Header.Set("Accept", "application/json")
		next.ServeHTTP(rw, r)
	})
	if got := w.Connect(kube.Target{}).API(); !reflect.DeepEqual(got.Kinds, want.Kinds) {
		t.Errorf("kinds = %v, want %v", got.Kinds, want.Kinds)
	}
}

func TestFailedGroupIsUnknownNotAbsent(t *testing.T) {
	w := kubetest.New(t)
	defer w.DeadAPIService("dead.example.com")()
	client := w.Connect(kube.Target{})
	_, found, err := client.Get(t.Context(), w.Ref(model.GroupKind{Group: "dead.example.com", Kind: "Thing"}, "x"))
	if found || err == nil || !strings.Contains(err.Error(), "APIService v1.dead.example.com") {
		t.Errorf("Get = %v, %v", found, err)
	}
}

func TestStartingServerIsNotTrusted(t *testing.T) {
	w := kubetest.New(t)
	w.Proxy().Inject(kubetest.Answer(func(r *http.Request) bool { return r.URL.Path == "/readyz" },
		http.StatusInternalServerError, "[+]ping ok\n[-]poststarthook/crd-informer-synced failed: reason withheld\n"))
	if _, err := kube.Connect(t.Context(), kube.Target{Kubeconfig: w.User.Kubeconfig()}); err == nil || !strings.Contains(err.Error(), "starting") {
		t.Errorf("Connect = %v", err)
	}
}

func TestReadOnlyClientSendsNoWrite(t *testing.T) {
	w := kubetest.New(t)
	existing := w.ConfigMap(w.Namespace, "there")
	client := w.Connect(kube.Target{ReadOnly: true})
	ref, body := w.Parse("{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}")
	_, createErr := client.Create(t.Context(), ref, body)
	_, deleteErr := client.Write(t.Context(), kube.Write{Method: http.MethodDelete, Ref: existing.Ref})
	for _, err := range []error{createErr, deleteErr, client.Event(t.Context(), model.Instance{Ref: existing.Ref}, false, "Tried", "")} {
		if !errors.Is(err, kube.ErrReadOnly) {
			t.Errorf("error = %v", err)
		}
	}
	if allowed, err := client.Allowed(t.Context(), "delete", model.KindSecret, ""); !allowed || err != nil {
		t.Errorf("Allowed = %v, %v", allowed, err)
	}
	if writes := w.Requests("create", "configmaps"); len(writes)+len(w.Requests("delete", ""))+len(w.Requests("", "events")) > 0 {
		t.Errorf("writes reached the server: %v", w.Requests("", ""))
	}
}

func TestIdentityFallsBackAndKeepsItsForm(t *testing.T) {
	w := kubetest.New(t)
	admin := w.User.Kubeconfig()
	w.Tenant(w.Namespace)
	own, _ := w.Find(w.Ref(model.KindNamespace, w.Namespace))
	scoped := w.Connect(kube.Target{Namespaces: []string{w.Namespace}})
	if !strings.HasSuffix(string(scoped.ID()), string(own.UID)) || scoped.KnownByAddress() {
		t.Errorf("identity = %s", scoped.ID())
	}
	bare := w.Connect(kube.Target{})
	if !bare.KnownByAddress() {
		t.Errorf("identity = %s", bare.ID())
	}
	for _, pin := range []model.ClusterID{scoped.ID(), bare.ID()} {
		if promoted := w.Connect(kube.Target{Kubeconfig: admin, Pin: pin}); promoted.Verify(t.Context()) != nil {
			t.Errorf("more rights broke the pin %s", pin)
		}
	}
	if _, err := kube.Connect(t.Context(), kube.Target{Kubeconfig: w.User.Kubeconfig(), Pin: w.ID()}); err == nil {
		t.Error("a pin that could not be checked was accepted")
	}
	_, err := kube.Connect(t.Context(), kube.Target{Kubeconfig: admin, Pin: "another"})
	if replaced, ok := errors.AsType[*kube.ReplacedError](err); !ok || replaced.Got != w.ID() {
		t.Errorf("Connect with a wrong pin = %v", err)
	}
}

func TestCredentialPluginAndToken(t *testing.T) {
	w := kubetest.New(t)
	plugin := &model.ExecAuth{
		APIVersion: "client.authentication.k8s.io/v1", Command: "/bin/sh", Args: []string{"-c", `echo "$ANSWER"`},
		Env: map[string]string{"ANSWER": fmt.Sprintf(`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":%q}}`, w.Plane.Token())},
	}
	if client := w.Connect(kube.Target{Remote: &model.Remote{Server: w.Plane.URL, CA: w.Plane.CA(), Exec: plugin}}); client.ID() != w.ID() {
		t.Errorf("identity = %s", client.ID())
	}
	client := w.Connect(kube.Target{Kubeconfig: w.Plane.TokenKubeconfig(w.Plane.Token())})
	if client.ID() != w.ID() || client.Outdated() {
		t.Errorf("identity = %s, outdated = %v", client.ID(), client.Outdated())
	}
}

func TestErrorsHoldNoCredential(t *testing.T) {
	const secret = "hunter2"
	w := kubetest.New(t)
	file := func(content string) kube.Target {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		w.Must(os.WriteFile(path, []byte(content), 0o600))
		return kube.Target{Kubeconfig: path}
	}
	remote := func(r model.Remote) kube.Target {
		r.Server, r.CA = w.Plane.URL, w.Plane.CA()
		return kube.Target{Remote: &r}
	}
	for want, target := range map[string]kube.Target{
		"no such file":           {Kubeconfig: filepath.Join(t.TempDir(), "missing")},
		"line 2":                 file("users:\n- token: " + secret + ": x\n"),
		"not a valid kubeconfig": file("kind: " + secret + "\n"),
		"names no cluster":       file(""),
		"proxy-url": file("current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\n" +
			"clusters: [{name: c, cluster: {server: '" + w.Plane.URL + "', proxy-url: 'ftp://me:" + secret + "@127.0.0.1'}}]"),
		"rejected the credentials": remote(model.Remote{BearerToken: secret}),
		"proxyUrl":                 remote(model.Remote{Proxy: "://me:" + secret}),
		"did not print": remote(model.Remote{Exec: &model.ExecAuth{
			APIVersion: "client.authentication.k8s.io/v1", Command: "/bin/sh", Args: []string{"-c", "echo " + secret},
		}}),
	} {
		_, err := kube.Connect(t.Context(), target)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("want %q without the credential, got %v", want, err)
		}
	}
}

func TestConcurrencyIsBounded(t *testing.T) {
	w := kubetest.New(t)
	ref := w.ConfigMap(w.Namespace, "a").Ref
	proxy := w.Proxy()
	client := w.Connect(kube.Target{Concurrency: 2})
	var inFlight atomic.Int32
	proxy.Inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if n := inFlight.Add(1); n > 2 {
			t.Errorf("%d requests in flight", n)
		}
		time.Sleep(10 * time.Millisecond)
		inFlight.Add(-1)
		next.ServeHTTP(rw, r)
	})
	var wg sync.WaitGroup
	for range 12 {
		wg.Go(func() {
			if _, found, err := client.Get(t.Context(), ref); !found {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

func TestRateIsBoundedButABacklogIsNoOutage(t *testing.T) {
	w := kubetest.New(t)
	ref := w.ConfigMap(w.Namespace, "a").Ref
	proxy := w.Proxy()
	began := time.Now()
	client := w.Connect(kube.Target{Concurrency: 1, QPS: 10})
	for range 20 {
		_, _, err := client.Get(t.Context(), ref)
		w.Must(err)
	}
	if time.Since(began) < time.Second {
		t.Errorf("20 requests at 10 a second took %v", time.Since(began))
	}
	held := make(chan struct{})
	proxy.Inject(func(rw http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.Contains(r.URL.Path, "/configmaps/") {
			close(held)
			<-r.Context().Done()
		}
		next.ServeHTTP(rw, r)
	})
	go func() { _, _, _ = client.Get(t.Context(), ref) }()
	<-held
	w.Must(client.Verify(t.Context()))
}

func TestRetryAfterHoldsBackOtherRequests(t *testing.T) {
	w := kubetest.New(t)
	ref := w.ConfigMap(w.Namespace, "a").Ref
	proxy := w.Proxy()
	client := w.Connect(kube.Target{})
	proxy.Inject(func(rw http.ResponseWriter, _ *http.Request, _ http.Handler) {
		rw.Header().Set("Retry-After", "1")
		rw.WriteHeader(http.StatusTooManyRequests)
	})
	began := time.Now()
	if _, err := client.Write(t.Context(), kube.Write{Method: http.MethodDelete, Ref: ref, Once: true}); !kube.IsThrottled(err) {
		t.Fatalf("Write = %v", err)
	}
	proxy.Inject(nil)
	if _, found, err := client.Get(t.Context(), ref); !found || time.Since(began) < time.Second {
		t.Errorf("Get = %v, %v after %v", found, err, time.Since(began))
	}
}
