package gate

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// leadWhenPossible arbitrates whenever this process holds the lock. Two arbiters
// would each hand out the same room, and so be no better than none.
func (s *server) leadWhenPossible(ctx context.Context) error {
	identity := cmp.Or(s.identity, rand.Text())
	for ctx.Err() == nil {
		if err := s.leadOnce(ctx, identity); err != nil {
			return err
		}
	}
	return nil
}

// leadOnce keeps the lock until its own clean-up is done, so that it cannot undo a successor's work.
func (s *server) leadOnce(ctx context.Context, identity string) error {
	terms := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: s.namespace, Name: s.name},
			Client:     s.client.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
		},
		LeaseDuration: 10 * time.Second, RenewDeadline: 7 * time.Second, RetryPeriod: time.Second, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(term context.Context) { terms <- term }, OnStoppedLeading: func() {}},
	})
	if err != nil {
		return err
	}
	election, resign := context.WithCancel(context.WithoutCancel(ctx))
	over := make(chan struct{})
	go func() {
		elector.Run(election)
		close(over)
	}()
	select {
	case <-ctx.Done():
	case term := <-terms:
		term, end := context.WithCancel(term)
		defer context.AfterFunc(ctx, end)()
		s.arbitrate(term)
	}
	resign()
	<-over
	return nil
}
