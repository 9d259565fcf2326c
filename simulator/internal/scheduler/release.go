package scheduler

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	internalcache "k8s.io/kubernetes/pkg/scheduler/backend/cache"

	"github.com/preadmit/preadmit/simulator/internal/apiserver"
	"github.com/preadmit/preadmit/simulator/internal/release"
)

// releaseCache has stock filters count bound pods as the cluster's own release
// does. The plugin's informer still gets them as the API shows them.
type releaseCache struct {
	internalcache.Cache
	release.Minor
}

func (c releaseCache) restate(pod *v1.Pod) *v1.Pod {
	if apiserver.CostsItsSpec(pod) {
		return pod
	}
	return c.Restate(pod)
}

func (c releaseCache) AddPod(logger klog.Logger, pod *v1.Pod) error {
	return c.Cache.AddPod(logger, c.restate(pod))
}

func (c releaseCache) UpdatePod(logger klog.Logger, old, pod *v1.Pod) error {
	return c.Cache.UpdatePod(logger, c.restate(old), c.restate(pod))
}
