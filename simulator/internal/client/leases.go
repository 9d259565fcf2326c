package client

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

type coordination struct {
	coordinationclient.CoordinationV1Interface
	client *clientset
}

func (c coordination) Leases(string) coordinationclient.LeaseInterface {
	return leases{client: c.client}
}

type leases struct {
	coordinationclient.LeaseInterface
	client *clientset
}

func (l leases) Get(ctx context.Context, name string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	return call(ctx, l.client, read("leases", "", name), func() (*coordinationv1.Lease, error) {
		if lease := l.client.api.Lease(name); lease != nil {
			return lease, nil
		}
		return nil, apierrors.NewNotFound(coordinationv1.Resource("leases"), name)
	})
}

func (l leases) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return l.Update(ctx, lease, metav1.UpdateOptions{})
}

func (l leases) Update(ctx context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	stored := lease.DeepCopy()
	return call(ctx, l.client, write("leases", "", lease.Name), func() (*coordinationv1.Lease, error) {
		return stored, l.client.api.PutLease(stored)
	})
}
