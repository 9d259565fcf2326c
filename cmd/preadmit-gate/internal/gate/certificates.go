package gate

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	certutil "k8s.io/client-go/util/cert"
)

const (
	lifetime   = 365 * 24 * time.Hour
	renewAfter = 30 * 24 * time.Hour
	// clockSkew is how far an API server's clock may be behind ours.
	clockSkew = time.Hour
	// trustDelay lets every API server learn a new CA before its certificate is served.
	trustDelay = time.Minute
)

// certificates is the serving certificate. Its key never leaves memory. Only
// serving is read from more than one goroutine.
type certificates struct {
	serving         atomic.Pointer[tls.Certificate]
	current, coming *selfSigned
}

type selfSigned struct {
	pair tls.Certificate
	// pem is the certificate, which is its own CA.
	pem                 []byte
	host                string
	madeAt, publishedAt time.Time
}

// renew returns the CA bundle that the API server should have now.
func (c *certificates) renew(host string, now time.Time) (bundle []byte, err error) {
	if c.coming != nil && !c.coming.publishedAt.IsZero() && now.Sub(c.coming.publishedAt) >= trustDelay {
		// The old CA stays in the bundle for this one round, for handshakes under way.
		bundle = c.current.pem
		c.current = c.coming
		c.coming = nil
	}
	switch {
	case c.current == nil || c.current.host != host:
		c.coming = nil
		c.current, err = newSelfSigned(host, now)
	case c.coming == nil && now.Sub(c.current.madeAt) >= renewAfter:
		c.coming, err = newSelfSigned(host, now)
	}
	if err != nil {
		return nil, err
	}
	c.serving.Store(&c.current.pair)
	if c.coming != nil {
		bundle = c.coming.pem
	}
	return slices.Concat(c.current.pem, bundle), nil
}

// published records that the API server has the last bundle.
func (c *certificates) published(now time.Time) {
	if c.coming != nil && c.coming.publishedAt.IsZero() {
		c.coming.publishedAt = now
	}
}

// newSelfSigned makes an ECDSA key. An API server keeps only 25 idle connections to a webhook, so a burst
// of bindings opens many more, and signing those handshakes with RSA would cost more than the reviews.
func newSelfSigned(host string, now time.Time) (*selfSigned, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "preadmit-gate"},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(signed)
	if err != nil {
		return nil, err
	}
	pem, err := certutil.EncodeCertificates(leaf)
	pair := tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key, Leaf: leaf}
	return &selfSigned{pair: pair, pem: pem, host: host, madeAt: now}, err
}

// load takes a certificate that someone else makes and renews.
func (c *certificates) load(folder string) error {
	pair, err := tls.LoadX509KeyPair(filepath.Join(folder, "tls.crt"), filepath.Join(folder, "tls.key"))
	if err == nil {
		c.serving.Store(&pair)
	}
	return err
}

func (r *registration) tlsConfig() (_ *tls.Config, err error) {
	// The API server speaks only HTTP/1.1 to a Service, so loopback gets no better.
	config := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		if pair := r.certificates.serving.Load(); pair != nil {
			return pair, nil
		}
		return nil, errors.New("there is no certificate yet")
	}
	if r.clientCA != "" {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		config.ClientCAs, err = certutil.NewPool(r.clientCA)
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if name := state.PeerCertificates[0].Subject.CommonName; r.clientCN != "" && name != r.clientCN {
				return fmt.Errorf("the client is %q, not %q", name, r.clientCN)
			}
			return nil
		}
	}
	if r.certFolder != "" {
		err = errors.Join(err, r.certificates.load(r.certFolder))
	}
	return config, err
}
