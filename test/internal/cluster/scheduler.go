//go:build linux

package cluster

import (
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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
		if object.GetKind() == "ValidatingWebhookConfiguration" {
			c.callOnLoopback(object)
		}
	}
	c.applyObjects(objects)
}

// Scheduler is one replica of the installed Deployment.
type Scheduler struct{ *Server }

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
	container, kubeconfig, port := deployment.Spec.Template.Spec.Containers[0], c.kubeconfigOf(deployment, options.Through), c.freePort()
	argv, env := commandOf(container, c.mountConfig(deployment, fmt.Sprint("mount-", port), kubeconfig, options.Stock))
	program := InCheckout(path.Join("bin", argv[0]))
	if options.Stock {
		program, argv[0] = InCheckout(stockScheduler), "kube-scheduler"
		argv = c.withFeatures(argv...)
	}
	argv = append(argv, "--bind-address=127.0.0.1", fmt.Sprint("--secure-port=", port),
		"--authentication-kubeconfig", kubeconfig, "--authorization-kubeconfig", kubeconfig)
	s := &Scheduler{&Server{c.runProgram(program, argv, env), fmt.Sprint("https://127.0.0.1:", port)}}
	s.waitForProbes(container)
	s.expectEnoughRights()
	return s
}

func (c *Cluster) kubeconfigOf(deployment *appsv1.Deployment, through *Proxy) string {
	server := c.admin.Host
	if through != nil {
		server = through.url
	}
	return c.kubeconfig(server, c.Token(Namespace, deployment.Spec.Template.Spec.ServiceAccountName))
}

// commandOf returns what a kubelet would run, if the ConfigMap were mounted at a folder.
func commandOf(container v1.Container, mount string) (argv, env []string) {
	argv = slices.Clone(container.Command)
	for _, arg := range container.Args {
		if strings.HasPrefix(arg, "--pod-name=") {
			continue // there is no pod to label
		}
		argv = append(argv, strings.NewReplacer(container.VolumeMounts[0].MountPath, mount, "$(POD_NAME)", "the-pod").Replace(arg))
	}
	for _, variable := range container.Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	return argv, env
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

// WaitToLead waits until the replica holds the leader lock.
func (s *Scheduler) WaitToLead() {
	s.cluster.Helper()
	s.cluster.WaitFor("the scheduler to lead", func() bool { return strings.Contains(strings.ToLower(s.Log()), "successfully acquired lease") })
}
