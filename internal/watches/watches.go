// Package watches adds to an informer factory the two watches that a ledger
// needs and a scheduler lacks. The simulator installs its own under the same keys.
package watches

import (
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
)

// FailedPodsKey is a type of its own because a factory has one informer for each type.
type FailedPodsKey struct{ v1.Pod }

// FailedPods watches the pods that a scheduler's own watch leaves out.
func FailedPods(factory informers.SharedInformerFactory) cache.SharedIndexInformer {
	return factory.InformerFor(&FailedPodsKey{}, func(client kubernetes.Interface, _ time.Duration) cache.SharedIndexInformer {
		return coreinformers.NewFilteredPodInformer(client, metav1.NamespaceAll, 0, nil, func(options *metav1.ListOptions) {
			options.FieldSelector = "status.phase=" + string(v1.PodFailed)
		})
	})
}
