package gate

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/component-base/metrics"
	"k8s.io/klog/v2"

	"github.com/preadmit/preadmit/pkg/gate"
)

// server is one gate process.
type server struct {
	*settings
	client       kubernetes.Interface
	gate         *gate.Gate
	nodes        corelisters.NodeLister
	namespaces   corelisters.NamespaceLister
	metrics      *instruments
	events       events.EventRecorder
	registration *registration
	freshness    *freshness
	parking      *parkingHook
	// slots bounds the reviews in progress, and so the memory that they take.
	slots   chan struct{}
	leading atomic.Bool
	// leaseEnds is the earliest that another process can take the Lease.
	leaseEnds atomic.Pointer[time.Time]
	bookings  bookings
}

func newServer(s *settings, restConfig *rest.Config, client kubernetes.Interface, factory informers.SharedInformerFactory) (_ *server, err error) {
	srv := &server{settings: s, client: client, metrics: newInstruments(), events: &events.FakeRecorder{}, slots: make(chan struct{}, mostReviews)}
	srv.bookings.byPod = map[types.UID]booking{}
	srv.registration = &registration{settings: s, configurations: client.AdmissionregistrationV1().ValidatingWebhookConfigurations()}
	srv.parking = &parkingHook{settings: s, client: client}
	pods, nodes := watchLivePods(factory), factory.Core().V1().Nodes()
	srv.nodes, srv.namespaces = nodes.Lister(), factory.Core().V1().Namespaces().Lister()
	srv.gate, err = gate.New(factory, gate.Options{
		Args: s.args, DenyNodeName: s.denyNodeName, NoSteering: !s.steer, Schedulers: s.schedulers, AuditSchedulers: s.auditSchedulers,
		Config: restConfig, Client: client, Namespace: s.namespace, Logger: klog.Background(),
		Covers: srv.covers, Unreviewed: srv.noteUnreviewed, Record: srv.record, ShowCreations: srv.parking.show,
	})
	srv.freshness = &freshness{client: client, boundTo: srv.gate.BoundTo, podVersion: pods.LastSyncResourceVersion, nodeVersion: nodes.Informer().LastSyncResourceVersion}
	return srv, err
}

func serve(ctx context.Context, s *settings, restConfig *rest.Config) error {
	// A review may have to fetch its pod, and must not queue to do so.
	restConfig.QPS, restConfig.ContentType = -1, runtime.ContentTypeProtobuf
	client, err := kubernetes.NewForConfig(restConfig)
	if err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(client, 0)
	srv, err := newServer(s, restConfig, client, factory)
	if err != nil {
		return err
	}
	broadcaster := events.NewBroadcaster(&events.EventSinkImpl{Interface: client.EventsV1()})
	srv.events = broadcaster.NewRecorder(scheme.Scheme, "preadmit-gate")
	tlsConfig, tlsErr := srv.registration.tlsConfig()
	reviews, reviewsErr := net.Listen("tcp", s.address)
	health, healthErr := net.Listen("tcp", s.healthAddress)
	if err := errors.Join(tlsErr, reviewsErr, healthErr); err != nil {
		return err
	}
	if err := errors.Join(srv.registration.start(ctx, reviews.Addr()), broadcaster.StartRecordingToSinkWithContext(ctx)); err != nil {
		return err
	}
	klog.InfoS("Effective settings", "reviews", reviews.Addr().String(), "health", health.Addr().String(),
		"denyNodeName", s.denyNodeName, "steer", s.steer, "schedulers", s.schedulers, "auditSchedulers", s.auditSchedulers, "args", klog.Format(s.args))

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(newHTTPServer(srv).Serve(tls.NewListener(reviews, tlsConfig))) }()
	go func() { stop(newHTTPServer(srv.healthHandler()).Serve(health)) }()
	factory.Start(ctx.Done())
	go wait.UntilWithContext(ctx, func(context.Context) { srv.sweep() }, gate.SweepInterval)
	go wait.UntilWithContext(ctx, func(ctx context.Context) { srv.freshness.check(ctx, time.Now()) }, freshnessInterval)
	if cache.WaitForCacheSync(ctx.Done(), srv.gate.Synced) {
		err = srv.leadWhenPossible(ctx)
	}
	if err := srv.retire(ctx); err != nil {
		klog.ErrorS(err, "Some pods may stay parked; run preadmit-gate --clean-up")
	}
	if cause := context.Cause(ctx); err == nil && !errors.Is(cause, context.Canceled) {
		return cause
	}
	return err
}

func newHTTPServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler: handler, ErrorLog: klog.NewStandardLogger("INFO"), MaxHeaderBytes: 64 << 10,
		ReadTimeout: 2 * time.Second, WriteTimeout: 5 * time.Second, IdleTimeout: 5 * time.Minute,
	}
}

// arbitrate does the leader's work until ctx ends.
func (s *server) arbitrate(ctx context.Context) {
	klog.InfoS("Judging bindings")
	s.leading.Store(true)
	s.gate.Lead(ctx, func() bool { return s.whyNotJudging() == "" })
	s.keepReachable(ctx)
	s.leading.Store(false)
	s.parking.forget()
	if s.local {
		s.withdraw(ctx)
	}
}

func (s *server) record(pod *v1.Pod, eventType, reason, note string) {
	s.events.Eventf(pod, nil, eventType, reason, "Binding", "%s", note)
}

func (s *server) leads() bool { return s.leading.Load() && s.holdsLease() }

// whyNotJudging returns why the gate admits everything for now, or "".
func (s *server) whyNotJudging() failOpen {
	switch {
	case !s.gate.Synced():
		return notSynced
	case !s.leads():
		return notLeader
	case s.freshness.stale(time.Now()):
		return stale
	default:
		return ""
	}
}

func (s *server) sweep() {
	sweep := s.gate.Sweep()
	s.bookings.inFlight(s.gate.Landed)
	s.metrics.lapsed.Add(float64(sweep.Lapsed))
	s.metrics.stuck.Set(float64(sweep.Stuck))
	s.metrics.gaveUp.Set(float64(len(sweep.GaveUp)))
	if !s.leads() {
		sweep.Parked = 0 // only the leader looks
	}
	s.metrics.parked.Set(float64(sweep.Parked))
}

// covers reports whether the API server should send the bindings of a namespace.
func (s *server) covers(name string) bool {
	namespace, err := s.namespaces.Get(name)
	return err == nil && s.registration.selects(namespace.Labels)
}

func (s *server) noteUnreviewed(namespace string) {
	if s.leads() && s.covers(namespace) {
		s.metrics.noteUnreviewed(namespace)
	}
}

// hopelessAfter is how long a cache may be stale before a restart is the better cure.
const hopelessAfter = 30 * time.Second

func (s *server) healthHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		s.metrics.judging.Set(oneIf(s.whyNotJudging() == ""))
		s.metrics.heldBack.Set(float64(s.gate.HeldBackMilliCPU()) / 1000)
		metrics.HandlerFor(s.metrics.registry, metrics.HandlerOpts{}).ServeHTTP(w, r)
	})
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) {
		s.gate.BoundTo("") // hangs, and so fails the probe, if the ledger does
		if s.freshness.lag(time.Now()) > hopelessAfter {
			http.Error(w, "the cache is stale", http.StatusInternalServerError)
		}
	})
	// Without a pod to label, readiness keeps a standby out of the Service. A stale leader stays, to say so in its answers.
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if why := s.whyNotJudging(); why == notSynced || why == notLeader && s.podName == "" {
			http.Error(w, string(why), http.StatusServiceUnavailable)
		}
	})
	return mux
}
