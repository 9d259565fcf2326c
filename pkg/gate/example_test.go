package gate_test

import (
	"context"
	"fmt"
	"log"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes/fake"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/gate"
)

func ExampleGate_Bind() {
	first := st.MakePod().Namespace("default").Name("first").UID("first").Req(map[v1.ResourceName]string{"cpu": "1"}).Obj()
	large := st.MakePod().Namespace("default").Name("large").UID("large").Req(map[v1.ResourceName]string{"cpu": "1500m"}).Obj()
	node := st.MakeNode().Name("n").Capacity(map[v1.ResourceName]string{"cpu": "2", "pods": "110"}).Obj()
	factory := informers.NewSharedInformerFactory(fake.NewClientset(node, first, large), 0)
	args := &config.KubeletAdmissionArgs{}
	args.SetDefaults()
	g, err := gate.New(factory, gate.Options{Args: args})
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()
	factory.Start(ctx.Done())
	_ = wait.PollUntilContextCancel(ctx, time.Millisecond, true, func(context.Context) (bool, error) { return g.Synced(), nil })

	// The second binding is denied, although the first has not been stored yet.
	fmt.Println(g.Bind(first, "n", true, nil).Denied, g.Bind(large, "n", true, nil).Denied)
	// Output: false true
}
