package feed_test

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	st "k8s.io/kubernetes/pkg/scheduler/testing"
	"k8s.io/utils/clock"

	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/internal/feed"
	"github.com/preadmit/preadmit/pkg/internal/ledger"
)

func TestSlimAndWholeInformersKeepALedgerInStep(t *testing.T) {
	for _, slim := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			client := fake.NewClientset(st.MakeNode().Name("n").Capacity(map[v1.ResourceName]string{"cpu": "2", "pods": "110"}).Obj(),
				st.MakePod().Namespace("default").Name("first").UID("first").Req(map[v1.ResourceName]string{"cpu": "1500m"}).Node("n").Obj())
			factory, args := informers.NewSharedInformerFactory(client, 0), &config.KubeletAdmissionArgs{}
			args.SetDefaults()
			l, err := ledger.New(args)
			if slim {
				err = errors.Join(err, feed.Slim(factory))
			}
			f, feedErr := feed.New(factory, l, feed.Options{Clock: clock.RealClock{}})
			factory.Start(t.Context().Done())
			if err := errors.Join(err, feedErr, f.WaitForSync(t.Context())); err != nil {
				t.Fatal(err)
			}
			if bound := l.BoundTo("n"); !slices.Equal(bound, []types.UID{"first"}) {
				t.Errorf("slim %t: after the first list, the node has %v", slim, bound)
			}
			err = client.CoreV1().Pods("default").Delete(t.Context(), "first", metav1.DeleteOptions{})
			if synctest.Wait(); err != nil || len(l.BoundTo("n")) > 0 {
				t.Errorf("slim %t: after a deletion, the node has %v: %v", slim, l.BoundTo("n"), err)
			}
		})
	}
}
