package cleanup

// Version 0.2 wrote taints and annotations to nodes. This is the only code that knows them.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"

	"github.com/preadmit/preadmit/internal/marks"
)

// keptBy says that the autoscalers' annotations on a node are ours, and not an operator's.
const keptBy = "preadmit.io/kept-by"

func isOldTaint(taint v1.Taint) bool {
	const prefix = "status-taint.cluster-autoscaler.kubernetes.io/"
	return taint.Key == prefix+"preadmit-preempting" || taint.Key == prefix+"preadmit-full" || taint.Key == "preadmit.io/denied"
}

func isMarked(node *v1.Node) bool {
	return node.Annotations[keptBy] != "" || slices.ContainsFunc(node.Spec.Taints, isOldTaint)
}

func removeNodeMarks(ctx context.Context, client kubernetes.Interface) (failures error) {
	nodes := pager.New(pager.SimplePageFunc(func(options metav1.ListOptions) (runtime.Object, error) {
		return client.CoreV1().Nodes().List(ctx, options)
	}))
	err := nodes.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		node := object.(*v1.Node)
		if !isMarked(node) {
			return nil
		}
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error { return unmark(ctx, client, node.Name) })
		if err != nil && !apierrors.IsNotFound(err) {
			failures = errors.Join(failures, fmt.Errorf("cleaning node %s: %w", node.Name, err))
		}
		return nil
	})
	return errors.Join(err, failures)
}

// nodePatch has the version that was read, so that it drops no taint that was added since.
type nodePatch struct {
	Metadata struct {
		ResourceVersion string             `json:"resourceVersion"`
		Annotations     map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Spec struct {
		Taints []v1.Taint `json:"taints"`
	} `json:"spec"`
}

func unmark(ctx context.Context, client kubernetes.Interface, name string) error {
	node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	var patch nodePatch
	patch.Metadata.ResourceVersion = node.ResourceVersion
	patch.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isOldTaint)
	if node.Annotations[keptBy] != "" {
		patch.Metadata.Annotations = map[string]*string{keptBy: nil, marks.ScaleDownDisabled: nil, marks.DoNotDisrupt: nil}
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = client.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, body, metav1.PatchOptions{})
	return err
}
