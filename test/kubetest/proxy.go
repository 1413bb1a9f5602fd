package kubetest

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
)

// Fault sees a request first. It answers it, or hands it to next.
type Fault func(w http.ResponseWriter, r *http.Request, next http.Handler)

// Proxy stands between a World's User and the API server.
type Proxy struct {
	*httptest.Server
	fault   atomic.Pointer[Fault]
	backend atomic.Pointer[httputil.ReverseProxy]
}

// Proxy sends the connections that User makes from now on through a proxy.
func (w *World) Proxy() *Proxy {
	w.t.Helper()
	p := &Proxy{}
	p.PointAt(w)
	p.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if fault := p.fault.Load(); fault != nil && *fault != nil {
			(*fault)(rw, r, p.backend.Load())
			return
		}
		p.backend.Load().ServeHTTP(rw, r)
	}))
	serving := w.Plane.ServingCert()
	certificate, err := tls.X509KeyPair(serving.Cert, serving.Key)
	w.Must(err)
	p.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	p.EnableHTTP2, p.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	p.StartTLS()
	w.t.Cleanup(func() {
		p.CloseClientConnections()
		p.Close()
	})
	w.User.Server = p.URL
	return p
}

// PointAt sends new requests to a world's cluster, as its User.
func (p *Proxy) PointAt(w *World) {
	w.t.Helper()
	address, err := url.Parse(w.Plane.URL)
	w.Must(err)
	backend := httputil.NewSingleHostReverseProxy(address)
	backend.Transport, err = rest.TransportFor(w.User.Config())
	w.Must(err)
	backend.FlushInterval, backend.ErrorLog = -1, log.New(io.Discard, "", 0)
	p.backend.Store(backend)
}

// Inject applies a fault to new requests, in place of any other; nil heals.
func (p *Proxy) Inject(fault Fault) { p.fault.Store(&fault) }

// Answer gives the requests that match one reply.
func Answer(match func(*http.Request) bool, code int, body string) Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if !match(r) {
			next.ServeHTTP(w, r)
			return
		}
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}
