package ledger_test

import (
	"fmt"
	"log"
	"time"

	v1 "k8s.io/api/core/v1"
	st "k8s.io/kubernetes/pkg/scheduler/testing"

	"github.com/preadmit/preadmit/pkg/admission"
	"github.com/preadmit/preadmit/pkg/apis/config"
	"github.com/preadmit/preadmit/pkg/internal/ledger"
)

func ExampleLedger_Reserve() {
	args := &config.KubeletAdmissionArgs{}
	args.SetDefaults()
	l, err := ledger.New(args)
	if err != nil {
		log.Fatal(err)
	}
	now := time.Now()
	l.SetNode(st.MakeNode().Name("n").Capacity(map[v1.ResourceName]string{"cpu": "2", "pods": "110"}).Obj(), now.Add(-time.Hour))
	l.SetPod(st.MakePod().Namespace("default").Name("first").UID("first").Req(map[v1.ResourceName]string{"cpu": "1500m"}).Node("n").Obj(), now.Add(-time.Hour))

	pod := st.MakePod().Namespace("default").Name("second").UID("second").Req(map[v1.ResourceName]string{"cpu": "1"}).Obj()
	_, refusal := l.Reserve(l.Begin(pod, admission.NewPod(pod), now), pod, "n", now)
	fmt.Println(refusal.Cause, refusal.Rejection.Reason)
	// Output: Occupied OutOfcpu
}
