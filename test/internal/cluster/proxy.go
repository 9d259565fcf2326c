//go:build linux

package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// Proxy stands between a scheduler and the API server, so that a test decides
// the order of a race and no test leaves it to timing.
type Proxy struct {
	// Bindings holds the scheduler's bindings on their way, and PodWatch the news of pods.
	Bindings, PodWatch Valve
	url                string

	mu       sync.Mutex
	bindings []v1.Binding
	failures int
}

// Valve stops a flow until it is opened. The zero value is open.
type Valve struct {
	mu     sync.Mutex
	opened chan struct{}
}

// Close stops the flow.
func (v *Valve) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.opened = make(chan struct{})
}

// Open lets through all that has waited. The valve must be closed.
func (v *Valve) Open() {
	v.mu.Lock()
	defer v.mu.Unlock()
	close(v.opened)
	v.opened = nil
}

func (v *Valve) pass(ctx context.Context) {
	v.mu.Lock()
	opened := v.opened
	v.mu.Unlock()
	if opened != nil {
		select {
		case <-opened:
		case <-ctx.Done():
		}
	}
}

// NewProxy starts a proxy that passes on each client's own credentials.
func (c *Cluster) NewProxy() *Proxy {
	p := &Proxy{}
	target, err := url.Parse(c.admin.Host)
	c.Must(err)
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(c.admin))
	c.Must(err)
	certificate, err := tls.LoadX509KeyPair(c.path("tls.crt"), c.path("tls.key"))
	c.Must(err)
	quiet := log.New(io.Discard, "", 0) // tests kill both ends
	forward := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, ModifyResponse: p.onResponse,
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
	}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasSuffix(r.URL.Path, "/binding") || p.onBinding(w, r) {
			forward.ServeHTTP(w, r)
		}
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, quiet
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	c.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *Proxy) onBinding(w http.ResponseWriter, r *http.Request) (forward bool) {
	var binding v1.Binding
	body, err := io.ReadAll(r.Body)
	if err == nil {
		err = runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), body, &binding)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	p.mu.Lock()
	p.bindings = append(p.bindings, binding)
	fail := p.failures > 0
	p.failures--
	p.mu.Unlock()
	if fail || err != nil {
		http.Error(w, "the test fails this binding", http.StatusForbidden)
		return false
	}
	p.Bindings.pass(r.Context())
	return r.Context().Err() == nil
}

// FailBindings refuses the next so many.
func (p *Proxy) FailBindings(count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failures = count
}

// Sent returns every binding that the scheduler has asked for.
func (p *Proxy) Sent() []v1.Binding {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.bindings)
}

func (p *Proxy) onResponse(response *http.Response) error {
	if request := response.Request; request.URL.Path == "/api/v1/pods" && request.URL.Query().Has("watch") {
		response.Body = valvedBody{response.Body, func() { p.PodWatch.pass(request.Context()) }}
	}
	return nil
}

type valvedBody struct {
	io.ReadCloser
	pass func()
}

func (b valvedBody) Read(data []byte) (int, error) {
	defer b.pass()
	return b.ReadCloser.Read(data)
}
