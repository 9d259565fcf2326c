package reconcile

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"

	"github.com/preadmit/preadmit/internal/marks"
)

const (
	// SubjectAnnotation says what a Job is for. Of two Jobs with one subject, the older is left to run out.
	SubjectAnnotation = "preadmit.io/for"

	// relistInterval is how soon a Job that has gone is made again, and how long a failure pauses this work.
	relistInterval = 30 * time.Second
	// mostJobRequests bounds one round.
	mostJobRequests = 5
)

// jobs is what the writer knows of our Jobs.
type jobs struct {
	// subjects is by the Job's name. It is nil until the first list.
	subjects           map[string]string
	listedAt, failedAt time.Time
	drift              map[string]drift
	// requests counts those of this round, but for refused creations.
	requests int
}

// syncJobs pauses after a failure, so that a missing right does not slow the writes to pods.
func (w *Writer) syncJobs(ctx context.Context, wanted []StandIn, now time.Time) (again time.Time, _ error) {
	if w.Jobs == nil {
		return time.Time{}, nil
	}
	j := &w.jobs
	if retryAt := j.failedAt.Add(relistInterval); now.Before(retryAt) {
		return retryAt, nil
	}
	if j.subjects != nil && len(j.subjects)+len(wanted) == 0 {
		return time.Time{}, nil
	}
	j.requests = 0
	if err := w.matchJobs(ctx, wanted, now); err != nil {
		j.failedAt = now
		return now.Add(relistInterval), fmt.Errorf("requesting or keeping a node: %w", err)
	}
	if j.requests >= mostJobRequests {
		return now, nil
	}
	return j.listedAt.Add(relistInterval), nil
}

func (w *Writer) matchJobs(ctx context.Context, wanted []StandIn, now time.Time) error {
	j := &w.jobs
	if j.subjects == nil || !now.Before(j.listedAt.Add(relistInterval)) {
		err := w.listJobs(ctx, now)
		if apierrors.IsForbidden(err) && len(wanted) == 0 {
			j.subjects = map[string]string{} // without the right, we can have left nothing either
			return nil
		}
		if err != nil {
			return err
		}
	}
	wanted, err := w.withoutDrifted(ctx, wanted, now)
	if err != nil {
		return err
	}
	// Deletions come first, since they may free the quota that a creation needs.
	deleteErr := w.deleteUnwanted(ctx, wanted)
	return errors.Join(deleteErr, w.createMissing(ctx, wanted))
}

func (w *Writer) deleteUnwanted(ctx context.Context, wanted []StandIn) (err error) {
	subjects := sets.New[string]()
	for _, standIn := range wanted {
		subjects.Insert(standIn.Annotations[SubjectAnnotation])
	}
	for _, name := range slices.Sorted(maps.Keys(w.jobs.subjects)) {
		if !subjects.Has(w.jobs.subjects[name]) && w.jobs.requests < mostJobRequests {
			err = errors.Join(err, w.deleteJob(ctx, name))
		}
	}
	return err
}

// createMissing goes on after a Job that is refused, as by a policy that dislikes its tolerations.
func (w *Writer) createMissing(ctx context.Context, wanted []StandIn) (err error) {
	for _, standIn := range wanted {
		if _, exists := w.jobs.subjects[standIn.Name]; !exists && w.jobs.requests < mostJobRequests {
			err = errors.Join(err, w.createJob(ctx, standIn))
		}
	}
	return err
}

func (w *Writer) listJobs(ctx context.Context, now time.Time) error {
	list, err := w.Client.BatchV1().Jobs(w.Jobs.Namespace).List(ctx, metav1.ListOptions{LabelSelector: marks.StandInLabel})
	if err != nil {
		return err
	}
	w.jobs.subjects = map[string]string{}
	w.jobs.listedAt = now
	for _, job := range list.Items {
		w.jobs.subjects[job.Name] = job.Annotations[SubjectAnnotation]
	}
	return nil
}

func (w *Writer) createJob(ctx context.Context, standIn StandIn) error {
	job := standIn.DeepCopy()
	if w.Jobs.ServiceAccount != "" {
		owner, err := w.Client.CoreV1().ServiceAccounts(w.Jobs.Namespace).Get(ctx, w.Jobs.ServiceAccount, metav1.GetOptions{})
		if err != nil {
			return err
		}
		job.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1.SchemeGroupVersion.String(), Kind: "ServiceAccount", Name: owner.Name, UID: owner.UID}}
	}
	klog.FromContext(ctx).V(2).Info("Creating a Job", "job", klog.KObj(job), "for", job.Annotations[SubjectAnnotation])
	if _, err := w.Client.BatchV1().Jobs(w.Jobs.Namespace).Create(ctx, job, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	w.jobs.requests++
	w.jobs.subjects[job.Name] = job.Annotations[SubjectAnnotation]
	return nil
}

func (w *Writer) deleteJob(ctx context.Context, name string) error {
	w.jobs.requests++
	klog.FromContext(ctx).V(2).Info("Deleting a Job", "job", klog.KRef(w.Jobs.Namespace, name), "for", w.jobs.subjects[name])
	withItsPods := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	if err := w.Client.BatchV1().Jobs(w.Jobs.Namespace).Delete(ctx, name, withItsPods); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	delete(w.jobs.subjects, name)
	return nil
}
