//go:build bench

package bench

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

const recordedToken = "recorded-"

// recording stands in front of the API server and makes its cluster look bigger.
// A list of a kind's metadata across the cluster starts with pages that repeat
// one real app's under other apps' names. All else goes to the real server.
type recording struct {
	apps     []string
	template string
	// objects has the real app's metadata, by the path of its kind.
	objects map[string][]metav1.PartialObjectMetadata
	real    http.Handler
}

// pretend makes contenders see these apps too, as copies of the site's first.
func (s *site) pretend(apps []string) {
	r := &recording{apps: apps, template: s.apps[0], objects: map[string][]metav1.PartialObjectMetadata{}}
	for _, k := range slices.Concat(declaredKinds, derivedKinds) {
		list, err := s.resource(k).Namespace(r.template).List(s.t.Context(), metav1.ListOptions{})
		must(s.t, err)
		r.objects[k.path("")] = list.Items
	}
	target, err := url.Parse(s.plane.URL)
	must(s.t, err)
	transport, err := rest.TransportFor(s.plane.Admin(unwind.user).Config())
	must(s.t, err)
	r.real = &httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) { p.SetURL(target) }, Transport: transport, FlushInterval: -1,
		ErrorLog: log.New(io.Discard, "", 0),
	}
	pair := s.plane.ServingCert()
	cert, err := tls.X509KeyPair(pair.Cert, pair.Key)
	must(s.t, err)
	server := httptest.NewUnstartedServer(r)
	server.EnableHTTP2, server.TLS = true, &tls.Config{Certificates: []tls.Certificate{cert}}
	server.StartTLS()
	s.t.Cleanup(server.Close)
	s.server = server.URL
}

func (r *recording) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	query, objects := req.URL.Query(), r.objects[req.URL.Path]
	token, ours := strings.CutPrefix(query.Get("continue"), recordedToken)
	if objects == nil || query.Has("watch") || token != "" && !ours {
		r.real.ServeHTTP(w, req)
		return
	}
	limit, _ := strconv.Atoi(query.Get("limit"))
	if limit == 0 || query.Has("labelSelector") || !strings.Contains(req.Header.Get("Accept"), "PartialObjectMetadataList") {
		http.Error(w, "only paged lists of all metadata are recorded", http.StatusNotImplemented)
		return
	}
	next, _ := strconv.Atoi(token)
	if next == len(r.apps) {
		query.Del("continue")
		req.URL.RawQuery = query.Encode()
		r.real.ServeHTTP(w, req)
		return
	}
	var page metav1.PartialObjectMetadataList
	for ; next < len(r.apps) && len(page.Items) < limit; next++ {
		for _, o := range objects {
			page.Items = append(page.Items, r.copyFor(next, o))
		}
	}
	left := int64((len(r.apps) - next) * len(objects))
	page.Continue, page.RemainingItemCount = fmt.Sprint(recordedToken, next), &left
	// Neither can fail for messages that were just decoded.
	raw, _ := page.Marshal()
	envelope, _ := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadataList"}, Raw: raw}).Marshal()
	w.Header().Set("Content-Type", runtime.ContentTypeProtobuf)
	_, _ = w.Write(append([]byte("k8s\x00"), envelope...))
}

func (r *recording) copyFor(app int, original metav1.PartialObjectMetadata) metav1.PartialObjectMetadata {
	uid := func(uid types.UID) types.UID { return types.UID(fmt.Sprintf("%08x", app)) + uid[8:] }
	o := *original.DeepCopy()
	o.Namespace, o.UID = r.apps[app], uid(o.UID)
	for key, value := range o.Annotations {
		o.Annotations[key] = strings.ReplaceAll(value, r.template, o.Namespace)
	}
	for i := range o.OwnerReferences {
		o.OwnerReferences[i].UID = uid(o.OwnerReferences[i].UID)
	}
	return o
}
