//go:build linux

package cluster

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"
)

// Where the shipped manifests put the scheduler.
const (
	Namespace     = "preadmit-system"
	SchedulerName = "preadmit-scheduler"
)

// Install applies manifests with no replicas, because a fake runtime cannot run
// them. StartScheduler runs one on the host instead.
func (c *Cluster) Install(manifests string) {
	c.Helper()
	objects := c.decode(manifests)
	for _, object := range objects {
		if object.GetKind() == "Deployment" {
			c.Must(unstructured.SetNestedField(object.Object, int64(0), "spec", "replicas"))
		}
	}
	c.applyObjects(objects)
}

// Scheduler is one replica of the installed Deployment.
type Scheduler struct {
	*Process
	url string
}

// SchedulerOptions say how a replica differs from what is installed.
type SchedulerOptions struct {
	// Stock runs upstream's kube-scheduler, with the plugin taken out of the configuration.
	Stock bool
	// Through is its way to the API server, if not the direct one.
	Through *Proxy
}

// StartScheduler runs the installed command, with its environment, ConfigMap
// and ServiceAccount, and waits for its probes. Outside a pod it needs only a
// kubeconfig, for the ServiceAccount's token, and an address on loopback.
func (c *Cluster) StartScheduler(options SchedulerOptions) *Scheduler {
	c.Helper()
	deployment, err := c.Client.AppsV1().Deployments(Namespace).Get(c.Context(), SchedulerName, metav1.GetOptions{})
	c.Must(err)
	container, server := deployment.Spec.Template.Spec.Containers[0], c.admin.Host
	if options.Through != nil {
		server = options.Through.url
	}
	kubeconfig, port := c.kubeconfig(server, c.Token(Namespace, deployment.Spec.Template.Spec.ServiceAccountName)), c.freePort()
	mount := c.mountConfig(deployment, fmt.Sprint("mount-", port), kubeconfig, options.Stock)

	program, argv := InCheckout(path.Join("bin", container.Command[0])), slices.Clone(container.Command)
	if options.Stock {
		program, argv = InCheckout(stockScheduler), c.emulating("kube-scheduler")
	}
	for _, arg := range container.Args {
		argv = append(argv, strings.Replace(arg, container.VolumeMounts[0].MountPath, mount, 1))
	}
	argv = append(argv, "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port),
		"--authentication-kubeconfig", kubeconfig, "--authorization-kubeconfig", kubeconfig)
	var env []string
	for _, variable := range container.Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	s := &Scheduler{c.runProgram(program, argv, env), fmt.Sprint("https://127.0.0.1:", port)}
	for _, probe := range []*v1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		c.WaitFor("the scheduler's "+probe.HTTPGet.Path, func() bool {
			if s.Exited() {
				c.Fatal("the scheduler exited:\n", s.Log())
			}
			return s.Get(probe.HTTPGet.Path, "", func(*http.Response) {}) == http.StatusOK
		})
	}
	c.Cleanup(func() {
		for line := range strings.Lines(s.Log()) {
			// An API server that is starting denies everyone for a moment.
			if strings.Contains(line, "is forbidden: User") && c.APIServer.starts == 1 {
				c.Error("the shipped RBAC is not enough:", line)
			}
		}
	})
	return s
}

func (c *Cluster) mountConfig(deployment *appsv1.Deployment, folder, kubeconfig string, stock bool) string {
	configMap, err := c.Client.CoreV1().ConfigMaps(Namespace).Get(c.Context(), deployment.Spec.Template.Spec.Volumes[0].ConfigMap.Name, metav1.GetOptions{})
	c.Must(err)
	for name, text := range configMap.Data {
		text = strings.Replace(text, "clientConnection:\n", "clientConnection:\n  kubeconfig: "+kubeconfig+"\n", 1)
		if stock {
			var config configv1.KubeSchedulerConfiguration
			c.Must(yaml.UnmarshalStrict([]byte(text), &config))
			for i := range config.Profiles {
				config.Profiles[i].Plugins = nil // upstream ignores the arguments of a plugin that is off
			}
			data, err := yaml.Marshal(config)
			c.Must(err)
			text = string(data)
		}
		c.Write(path.Join(folder, name), text)
	}
	return c.path(folder)
}

// Token returns a ServiceAccount's token.
func (c *Cluster) Token(namespace, serviceAccount string) string {
	c.Helper()
	request, err := c.Client.CoreV1().ServiceAccounts(namespace).CreateToken(c.Context(), serviceAccount, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	c.Must(err)
	return request.Status.Token
}

// Get asks the scheduler's own server, and returns the status, or 0 if it does not answer.
func (s *Scheduler) Get(path, token string, read func(*http.Response)) int {
	// Its certificate is made in memory. A kubelet's probes do not check it either.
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
func (s *Scheduler) Metric(name string, labels ...string) (sum float64, ok bool) {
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
func (s *Scheduler) WaitForMetric(want float64, name string, labels ...string) {
	s.cluster.Helper()
	s.cluster.WaitFor(fmt.Sprintf("%s%v to be %v", name, labels, want), func() bool {
		got, ok := s.Metric(name, labels...)
		return ok && got == want
	})
}

// WaitToLead waits until the replica holds the leader lock.
func (s *Scheduler) WaitToLead() {
	s.cluster.Helper()
	s.cluster.WaitFor("the scheduler to lead", func() bool { return strings.Contains(strings.ToLower(s.Log()), "successfully acquired lease") })
}
