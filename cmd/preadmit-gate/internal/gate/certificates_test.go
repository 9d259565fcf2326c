package gate

import (
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

func TestTheServedCertificateIsTrustedThroughARenewal(t *testing.T) {
	const host = "preadmit-gate.ns.svc"
	var c certificates
	var published []byte
	served := map[*tls.Certificate]bool{}
	for _, after := range []time.Duration{0, time.Hour, renewAfter, renewAfter + time.Second, renewAfter + trustDelay, renewAfter + time.Hour} {
		now := time.Now().Add(after)
		bundle, err := c.renew(host, now)
		if err != nil {
			t.Fatal(err)
		}
		// An API server may have either the last bundle or this one.
		for _, known := range [][]byte{published, bundle} {
			roots := x509.NewCertPool()
			if _, err := c.serving.Load().Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: now}); err == nil {
				t.Fatal("it is trusted with no CA")
			}
			if roots.AppendCertsFromPEM(known) {
				if _, err := c.serving.Load().Leaf.Verify(x509.VerifyOptions{DNSName: host, Roots: roots, CurrentTime: now}); err != nil {
					t.Errorf("after %v: %v", after, err)
				}
			}
		}
		published, served[c.serving.Load()] = bundle, true
		c.published(now)
	}
	if len(served) != 2 {
		t.Errorf("%d certificates were served, want 2", len(served))
	}
}

func TestWithMTLSOnlyTheNamedClientGetsIn(t *testing.T) {
	folder := t.TempDir()
	serving, servingKey, err := certutil.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	must(t, err)
	newClient := func(name string) (tls.Certificate, []byte) {
		keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
		must(t, err)
		key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
		must(t, err)
		cert, err := certutil.NewSelfSignedCACert(certutil.Config{CommonName: name}, key.(crypto.Signer))
		must(t, err)
		pem, err := certutil.EncodeCertificates(cert)
		must(t, err)
		return tls.Certificate{Certificate: [][]byte{cert.Raw}, PrivateKey: key}, pem
	}
	apiServer, apiServerCA := newClient("apiserver")
	neighbour, neighbourCA := newClient("neighbour")
	impostor, _ := newClient("apiserver")
	for name, content := range map[string][]byte{"tls.crt": serving, "tls.key": servingKey, "ca.crt": append(apiServerCA, neighbourCA...)} {
		must(t, os.WriteFile(filepath.Join(folder, name), content, 0o600))
	}
	r := &registration{settings: &settings{certFolder: folder, clientCA: filepath.Join(folder, "ca.crt"), clientCN: "apiserver"}}
	config, err := r.tlsConfig()
	must(t, err)
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Listener, server.Config.ErrorLog = tls.NewListener(server.Listener, config), log.New(io.Discard, "", 0)
	server.Start()
	defer server.Close()

	roots, err := certutil.NewPoolFromBytes(serving)
	must(t, err)
	for name, certificate := range map[string][]tls.Certificate{"the API server": {apiServer}, "a neighbour": {neighbour}, "an impostor": {impostor}, "nobody": nil} {
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: certificate}}}
		response, err := client.Get("https://" + server.Listener.Addr().String())
		if err == nil {
			must(t, response.Body.Close())
		}
		if (err == nil) != (name == "the API server") {
			t.Errorf("%s got %v", name, err)
		}
	}
}
