package inventory

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"

	"github.com/preadmit/preadmit/internal/document"
)

// Query says what to list from a cluster.
type Query struct {
	// A kind that is only Wanted is left out, with a note, if the user may not list it.
	Required, Wanted []string
	// Namespace is listed in place of all, if the user may not list those.
	Namespace string
}

// List reads a cluster, and writes nothing to it.
func List(ctx context.Context, client dynamic.Interface, query Query) (*Inventory, error) {
	in := &Inventory{}
	for _, name := range slices.Concat(query.Required, query.Wanted) {
		kind := Kinds[slices.IndexFunc(Kinds, func(k Kind) bool { return k.Name == name })]
		err := in.list(ctx, client.Resource(kind.Resource))
		if apierrors.IsForbidden(err) && kind.Namespaced && query.Namespace != "" {
			in.notes = append(in.notes, fmt.Sprintf("only the %s of namespace %s may be listed", kind.Resource.Resource, query.Namespace))
			err = in.list(ctx, client.Resource(kind.Resource).Namespace(query.Namespace))
		}
		if apierrors.IsForbidden(err) && !slices.Contains(query.Required, name) {
			in.notes = append(in.notes, fmt.Sprintf("%s may not be listed, and are left out", kind.Resource.Resource))
		} else if err != nil {
			return nil, fmt.Errorf("listing %s: %w", kind.Resource.Resource, err)
		}
	}
	return in, nil
}

func (in *Inventory) list(ctx context.Context, resource dynamic.ResourceInterface) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return resource.List(ctx, options)
	})
	pages.PageBufferSize = 1
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		data, err := item.(*unstructured.Unstructured).MarshalJSON()
		if err != nil {
			return err
		}
		return in.AddDocument(document.Document{JSON: data})
	})
}
