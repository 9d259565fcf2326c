// Package client is the clientset of a shipped program in the simulator. Each request
// crosses the simulated network, and blocks the task that makes it.
//
// It has just the requests that the gate and the plugin make. Any other gets an empty answer.
package client

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/fake"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/process"
)

// OwnPods stands for a program's own pods, which the API server's tables do not hold.
type OwnPods interface {
	// Labelled returns the names of those that have the leader's label.
	Labelled() []string
	// Label adds that label or removes it, and returns the pod's new resource version.
	Label(pod string, isLeader bool) string
}

type clientset struct {
	kubernetes.Interface
	api     *apiserver.Server
	process *process.Process
	own     OwnPods
}

// New returns a process's client. own may be nil.
func New(api *apiserver.Server, p *process.Process, own OwnPods) kubernetes.Interface {
	return &clientset{Interface: &fake.Clientset{}, api: api, process: p, own: own}
}

func (c *clientset) CoreV1() coreclient.CoreV1Interface {
	return core{CoreV1Interface: c.Interface.CoreV1(), client: c}
}

func (c *clientset) BatchV1() batchclient.BatchV1Interface { return batch{client: c} }

func (c *clientset) CoordinationV1() coordinationclient.CoordinationV1Interface {
	return coordination{client: c}
}

// call runs serve in the API server.
func call[T any](ctx context.Context, c *clientset, request process.Request, serve func() (*T, error)) (*T, error) {
	var answer *T
	err := c.process.Call(ctx, request, func() (err error) {
		answer, err = serve()
		return err
	})
	if err != nil {
		return nil, err
	}
	return answer, nil
}

func read(resource, namespace, name string) process.Request {
	return process.Request{Resource: resource, Object: types.NamespacedName{Namespace: namespace, Name: name}}
}

func write(resource, namespace, name string) process.Request {
	request := read(resource, namespace, name)
	request.IsWrite = true
	return request
}
