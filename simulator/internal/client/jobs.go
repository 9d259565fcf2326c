package client

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	batchclient "k8s.io/client-go/kubernetes/typed/batch/v1"
	batchdefaults "k8s.io/kubernetes/pkg/apis/batch/v1"
)

type batch struct {
	batchclient.BatchV1Interface
	client *clientset
}

func (b batch) Jobs(namespace string) batchclient.JobInterface {
	return jobs{client: b.client, namespace: namespace}
}

type jobs struct {
	batchclient.JobInterface
	client    *clientset
	namespace string
}

func (j jobs) List(ctx context.Context, options metav1.ListOptions) (*batchv1.JobList, error) {
	selector, err := labels.Parse(options.LabelSelector)
	if err != nil {
		return nil, err
	}
	return call(ctx, j.client, read("jobs", j.namespace, ""), func() (*batchv1.JobList, error) {
		list := &batchv1.JobList{}
		for _, job := range j.client.api.Jobs.List() {
			if job.Namespace == j.namespace && selector.Matches(labels.Set(job.Labels)) {
				list.Items = append(list.Items, *job)
			}
		}
		return list, nil
	})
}

func (j jobs) Create(ctx context.Context, job *batchv1.Job, _ metav1.CreateOptions) (*batchv1.Job, error) {
	request := write("jobs", j.namespace, job.Name)
	stored := job.DeepCopy()
	return call(ctx, j.client, request, func() (*batchv1.Job, error) {
		if j.client.api.Jobs.Get(request.Object) != nil {
			return nil, apierrors.NewAlreadyExists(batchv1.Resource("jobs"), job.Name)
		}
		batchdefaults.SetObjectDefaults_Job(stored)
		return stored, j.client.api.Apply(stored)
	})
}

func (j jobs) Delete(ctx context.Context, name string, _ metav1.DeleteOptions) error {
	request := write("jobs", j.namespace, name)
	return j.client.process.Call(ctx, request, func() error {
		j.client.api.Jobs.Remove(request.Object)
		return nil
	})
}
