package watches

import (
	"context"
	"time"

	topologyv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

// Topology is a node's report of its NUMA zones.
type Topology = topologyv1alpha2.NodeResourceTopology

// lookAgainAfter is how soon a CRD that is installed later is noticed.
const lookAgainAfter = 30 * time.Second

// Topologies watches NodeResourceTopology objects. Without the CRD, the right to
// list them or a config, it syncs as if there were none.
func Topologies(factory informers.SharedInformerFactory, config *rest.Config) (cache.SharedIndexInformer, error) {
	source := &optionalSource{absent: true}
	if config != nil {
		client, err := topologyClient(config)
		if err != nil {
			return nil, err
		}
		source.real = cache.NewFilteredListWatchFromClient(client, "noderesourcetopologies", "", func(*metav1.ListOptions) {})
	}
	return factory.InformerFor(&Topology{}, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
		return cache.NewSharedIndexInformer(cache.ToListWatcherWithWatchListSemantics(
			&cache.ListWatch{ListWithContextFunc: source.list, WatchFuncWithContext: source.watch}, source), &Topology{}, 0, nil)
	}), nil
}

func topologyClient(config *rest.Config) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	if err := topologyv1alpha2.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath = "/apis"
	config.ContentConfig = rest.ContentConfig{
		GroupVersion: &topologyv1alpha2.SchemeGroupVersion, NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}
	return rest.RESTClientFor(config)
}

// optionalSource is used from the informer's one goroutine.
type optionalSource struct {
	real           *cache.ListWatch
	absent, warned bool
}

// IsWatchListSemanticsUnSupported makes the informer list before it watches. Only a list shows that the resource
// is absent.
func (*optionalSource) IsWatchListSemanticsUnSupported() bool { return true }

func (s *optionalSource) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	if s.real != nil {
		list, err := s.real.ListWithContext(ctx, options)
		s.absent = apierrors.IsNotFound(err) || apierrors.IsForbidden(err)
		if !s.absent {
			return list, err
		}
		if apierrors.IsForbidden(err) && !s.warned {
			s.warned = true
			klog.FromContext(ctx).Info("NUMA alignment is not predicted without the right to list and watch noderesourcetopologies.topology.node.k8s.io")
		}
	}
	return &topologyv1alpha2.NodeResourceTopologyList{}, nil
}

func (s *optionalSource) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if !s.absent {
		return s.real.WatchWithContext(ctx, options)
	}
	select {
	case <-ctx.Done():
	case <-time.After(lookAgainAfter):
	}
	// An informer answers this by listing again, and logs nothing.
	return nil, apierrors.NewResourceExpired("there was nothing to watch")
}
