package harness

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"unwind/test/controlplane"
)

// Fault sees a request first. If it returns false, the request goes on.
type Fault func(w http.ResponseWriter, r *http.Request) (answered bool)

// Answer is the fault of giving every request the same reply.
func Answer(code int, body string) Fault {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
		return true
	}
}

// Proxy stands before a Git server or an API server, and injects faults.
type Proxy struct {
	URL string

	next   http.Handler
	server *httptest.Server
	fault  atomic.Pointer[Fault]
}

// Inject applies a fault to new requests, in place of any other.
func (p *Proxy) Inject(fault Fault) { p.fault.Store(&fault) }

// Heal ends the fault.
func (p *Proxy) Heal() { p.fault.Store(nil) }

// Swallow passes a request on and drops the reply, for use in a Fault.
func (p *Proxy) Swallow(r *http.Request) { p.next.ServeHTTP(httptest.NewRecorder(), r) }

// Cut closes the open connections, and so ends every watch.
func (p *Proxy) Cut() { p.server.CloseClientConnections() }

func newProxy(t T, next http.Handler, cert *controlplane.KeyPair) *Proxy {
	t.Helper()
	p := &Proxy{next: next}
	p.server = serve(t, cert, func(w http.ResponseWriter, r *http.Request) {
		if fault := p.fault.Load(); fault == nil || !(*fault)(w, r) {
			next.ServeHTTP(w, r)
		}
	})
	p.URL = p.server.URL
	return p
}

// Proxy puts a proxy between the cluster's User and the API server. It counts
// for entries and cluster Secrets made from now on.
func (c *Cluster) Proxy() *Proxy {
	c.t.Helper()
	upstream, err := url.Parse(c.Plane.URL)
	must(c.t, err)
	transport, err := rest.TransportFor(c.User.Config())
	must(c.t, err)
	proxy := newProxy(c.t, &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(upstream) },
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
	}, new(c.Plane.ServingCert()))
	c.User.Server = proxy.URL
	return proxy
}

// ProxyAPI sends unwind's requests for the main cluster through a proxy.
func (w *World) ProxyAPI() *Proxy {
	w.t.Helper()
	proxy := w.Proxy()
	w.Config.Clusters[0].Kubeconfig = w.User.Kubeconfig()
	return proxy
}

var quiet = log.New(io.Discard, "", 0)

// serve serves on loopback until the test ends, with TLS if there is a cert.
func serve(t T, cert *controlplane.KeyPair, handler http.HandlerFunc) *httptest.Server {
	t.Helper()
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = quiet
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	if cert == nil {
		server.Start()
		return server
	}
	pair, err := tls.X509KeyPair(cert.Cert, cert.Key)
	must(t, err)
	server.TLS, server.EnableHTTP2 = &tls.Config{Certificates: []tls.Certificate{pair}}, true
	server.StartTLS()
	return server
}
