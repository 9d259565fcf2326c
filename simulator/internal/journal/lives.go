package journal

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/engine"
)

// lives keeps what is needed to explain a rejection afterwards.
type lives struct {
	api *apiserver.Server
	// byName is not keyed by UID, because a static pod shares only its name with its mirror pod.
	byName map[types.NamespacedName]*life
}

// life is the times in one pod's life, since the start of the run.
type life struct {
	created, bound, resized time.Duration
	// scheduled is false for a pod that was created with its nodeName.
	scheduled bool
	// view is kept from the choice of a node until the pod runs or is rejected.
	view         *view
	beforeResize *v1.Pod
}

// view is a scheduler's picture of a node when it chose that node.
type view struct {
	at   time.Duration
	pods []*v1.Pod
	// infos is the scheduler's own list. Few views are ever read, so only takeView copies it into pods.
	infos []fwk.PodInfo
	// estimated is set for a recorded scheduler, whose lag is only known roughly.
	estimated bool
}

func newLives(api *apiserver.Server) *lives {
	return &lives{api: api, byName: map[types.NamespacedName]*life{}}
}

func (l *lives) of(key types.NamespacedName) *life {
	if l.byName[key] == nil {
		l.byName[key] = &life{}
	}
	return l.byName[key]
}

// takeView returns and forgets what the pod's scheduler saw. It returns nil if no scheduler chose the node.
func (l *lives) takeView(pod *v1.Pod) *view {
	life := l.of(engine.KeyOf(pod))
	saw := life.view
	if saw == nil {
		return nil
	}
	life.view = nil
	for _, info := range saw.infos {
		saw.pods = append(saw.pods, info.GetPod())
	}
	return saw
}
