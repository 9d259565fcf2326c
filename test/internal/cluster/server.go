//go:build linux

package cluster

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	authenticationv1 "k8s.io/api/authentication/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

// Server is one of our programs, which serves probes and metrics.
type Server struct {
	*Process
	url string
}

func (s *Server) waitForProbes(container v1.Container) {
	c := s.cluster
	for _, probe := range []*v1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		c.WaitFor(container.Name+"'s "+probe.HTTPGet.Path, func() bool {
			if s.Exited() {
				c.Fatal(container.Name, " exited:\n", s.Log())
			}
			return s.Get(probe.HTTPGet.Path, "", func(*http.Response) {}) == http.StatusOK
		})
	}
}

// expectEnoughRights fails the test at its end if the API server ever denied the program.
func (s *Server) expectEnoughRights() {
	c := s.cluster
	c.Cleanup(func() {
		for line := range strings.Lines(s.Log()) {
			// An API server that is starting denies everyone for a moment.
			if strings.Contains(line, "is forbidden: User") && c.APIServer.starts == 1 {
				c.Error("the shipped RBAC is not enough:", line)
			}
		}
	})
}

// KubeconfigFor returns the path of a ServiceAccount's kubeconfig.
func (c *Cluster) KubeconfigFor(namespace, serviceAccount string) string {
	return c.kubeconfig(c.admin.Host, c.Token(namespace, serviceAccount))
}

// RunCLI starts the preadmit command.
func (c *Cluster) RunCLI(args ...string) *Process {
	return c.runProgram(InCheckout("bin/preadmit"), append([]string{"preadmit"}, args...), nil)
}

// Token returns a ServiceAccount's token.
func (c *Cluster) Token(namespace, serviceAccount string) string {
	c.Helper()
	request, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(c.Context(), serviceAccount, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	c.Must(err)
	return request.Status.Token
}

// Get asks the program's own server, and returns the status, or 0 if it does not answer.
func (s *Server) Get(path, token string, read func(*http.Response)) int {
	// A scheduler's certificate is made in memory. A kubelet's probes do not check it either.
	client, err := rest.HTTPClientFor(&rest.Config{BearerToken: token, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	s.cluster.Must(err)
	response, err := client.Get(s.url + path)
	if err != nil {
		return 0
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusOK {
		read(response)
	}
	return response.StatusCode
}

// Metric returns the sum of the samples of a name that have all the labels, each
// written key="value". ok is false if there is none.
func (s *Server) Metric(name string, labels ...string) (sum float64, ok bool) {
	s.Get("/metrics", s.cluster.tokens["admin"], func(response *http.Response) {
		decoder := expfmt.SampleDecoder{Dec: expfmt.NewDecoder(response.Body, expfmt.ResponseFormat(response.Header)), Opts: &expfmt.DecodeOptions{}}
		for samples := (model.Vector{}); decoder.Decode(&samples) == nil; {
			for _, sample := range samples {
				lacks := func(label string) bool { return !strings.Contains(sample.Metric.String(), label) }
				if string(sample.Metric[model.MetricNameLabel]) == name && !slices.ContainsFunc(labels, lacks) {
					sum, ok = sum+float64(sample.Value), true
				}
			}
		}
	})
	return sum, ok
}

// WaitForMetric waits until Metric has a value.
func (s *Server) WaitForMetric(want float64, name string, labels ...string) {
	s.cluster.Helper()
	s.cluster.WaitFor(fmt.Sprintf("%s%v to be %v", name, labels, want), func() bool {
		got, ok := s.Metric(name, labels...)
		return ok && got == want
	})
}
