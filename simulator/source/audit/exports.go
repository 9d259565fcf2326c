package audit

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/preadmit/preadmit/simulator/source/inventory"
	"github.com/preadmit/preadmit/simulator/trace"
)

// smallestLimit is a little under the least that a cloud keeps of a record.
const smallestLimit = 16000

var (
	readVerb   = regexp.MustCompile(`"verb":\s*"(get|list|watch)"`)
	resourceOf = regexp.MustCompile(`"objectRef":\s*\{[^{}]*?"resource":\s*"([^"]+)"`)
)

// cannotMatter reports whether a cut-off event is of no use to a replay. It reads only the start, which comes
// before the bodies.
func cannotMatter(start []byte) bool {
	resource := resourceOf.FindSubmatch(start)
	return readVerb.Match(start) || resource != nil && string(resource[1]) != "bindings" &&
		!slices.ContainsFunc(inventory.Kinds, func(k inventory.Kind) bool { return k.Resource.Resource == string(resource[1]) && trace.Models(k.Name) })
}

func (im *Importer) skipCutOff(start []byte, at trace.Position) {
	if cannotMatter(start) {
		im.harmless++
	} else {
		im.cutOff = append(im.cutOff, at)
	}
}

// origin has the fields in which each cloud names a record's cluster.
type origin struct {
	// AKS
	ResourceID      string `json:"resourceId"`
	TableResourceID string `json:"_ResourceId"`
	// EKS
	LogGroupName string `json:"logGroupName"`
	LogGroup     string `json:"@log"`
	// GKE
	Resource gkeResource `json:"resource"`
}

type gkeResource struct {
	Labels struct {
		Project  string `json:"project_id"`
		Location string `json:"location"`
		Cluster  string `json:"cluster_name"`
	} `json:"labels"`
}

// UnmarshalJSON passes over Azure's column Resource, which is a string.
func (r *gkeResource) UnmarshalJSON(data []byte) error {
	type plain gkeResource
	if !isObject(data) {
		return nil
	}
	return json.Unmarshal(data, (*plain)(r))
}

// cluster returns an identifier that ends in the cluster's name, or "" if the record has none.
func (o *origin) cluster() string {
	if labels := o.Resource.Labels; labels.Cluster != "" {
		return labels.Project + "/" + labels.Location + "/" + labels.Cluster
	} else if _, name, ok := strings.Cut(cmp.Or(o.LogGroupName, o.LogGroup), "/aws/eks/"); ok {
		return strings.TrimSuffix(name, "/cluster")
	}
	return strings.ToLower(cmp.Or(o.ResourceID, o.TableResourceID))
}

// isChosen reports whether to read a cluster's records. Only the first cluster that matches is read, since
// another's writes could contradict it.
func (im *Importer) isChosen(cluster string) bool {
	if cluster == "" {
		return true
	} else if !slices.Contains(im.clusters, cluster) {
		im.clusters = append(im.clusters, cluster)
		if im.Cluster == "" || strings.HasSuffix(strings.ToLower("/"+cluster), "/"+strings.ToLower(strings.TrimPrefix(im.Cluster, "/"))) {
			im.chosen = append(im.chosen, cluster)
		}
	}
	return len(im.chosen) > 0 && im.chosen[0] == cluster
}

func (im *Importer) checkClusters() error {
	switch {
	case len(im.chosen) > 1:
		return im.origin.Errorf("the logs are of %d clusters; choose one with --log-cluster, by its name or the end of its path: %s", len(im.chosen), strings.Join(im.chosen, ", "))
	case len(im.chosen) == 0 && im.Cluster != "":
		return im.origin.Errorf("no record is of the cluster %s; the logs name %s", im.Cluster, cmp.Or(strings.Join(im.clusters, ", "), "none"))
	default:
		return nil
	}
}
