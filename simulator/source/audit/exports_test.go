package audit_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/preadmit/preadmit/simulator/source/audit"
	"github.com/preadmit/preadmit/simulator/trace"
)

func exported(second int, verb, resource, subresource, bodies string) string {
	return fmt.Sprintf(`{"auditID": "%d", "stage": "ResponseComplete", "verb": %q, "objectRef": {"resource": %q, "subresource": %q, "namespace": "a", "name": "p"}, "responseStatus": {"code": 201},`+
		`"requestReceivedTimestamp": "2026-01-01T00:00:0%[1]dZ", "stageTimestamp": "2026-01-01T00:00:0%[1]dZ", %[5]s}`, second, verb, resource, subresource, bodies)
}

var creation = exported(1, "create", "pods", "", `"responseObject": {"kind": "Pod", "apiVersion": "v1", "metadata": {"name": "p", "namespace": "a", "uid": "1"}, "spec": {"nodeName": "n", "containers": [{"name": "c", "image": "c"}]}}`)

func wrapped(format, event string) string {
	quoted, _ := json.Marshal(event) // a string always encodes
	return fmt.Sprintf(format, quoted)
}

func importAll(cluster string, files ...string) (*trace.Trace, error) {
	importer := audit.Importer{Cluster: cluster}
	t := &trace.Trace{}
	for _, file := range files {
		if err := importer.Read("export", strings.NewReader(file)); err != nil {
			return nil, err
		}
	}
	return t, importer.AddTo(t)
}

func TestADryRunDeletesNothing(t *testing.T) {
	const gke = `{"protoPayload": {"methodName": "io.k8s.core.v1.pods.delete", "resourceName": "core/v1/namespaces/a/pods/p", "request": {}}, "timestamp": "2026-01-01T00:00:02Z", "labels": {%s}}`
	for _, pair := range [][2]string{
		{exported(2, "delete", "pods", "", `"requestObject": {}`), exported(2, "delete", "pods", "", `"requestObject": {"dryRun": ["All"]}`)},
		{exported(2, "create", "pods", "eviction", `"requestObject": {}`), exported(2, "create", "pods", "eviction", `"requestObject": {"deleteOptions": {"dryRun": ["All"]}}`)},
		{fmt.Sprintf(gke, ""), fmt.Sprintf(gke, `"command.gke.io/dryRun": "All"`)},
	} {
		for i, record := range pair {
			got, err := importAll("", creation, record)
			if err != nil {
				t.Fatal(err)
			}
			if deletes := slices.ContainsFunc(got.Steps, func(s trace.Step) bool { return s.Delete != nil }); deletes != (i == 0) {
				t.Errorf("it is %v that this deletes the pod: %s", deletes, record)
			}
		}
	}
}

func TestARecordThatWasCutOffIsNamedIfItCouldMatter(t *testing.T) {
	for _, format := range []string{`{"message": %s}`, `{"properties": {"log": %s}}`} {
		for resource, named := range map[string]int{"configmaps": 0, "pods": 1} {
			cut := exported(2, "update", resource, "", `"requestObject": {"data": "long"}`)
			got, err := importAll("", wrapped(format, cut[:len(cut)-5]+"[Truncated...]")+"\n"+wrapped(format, creation))
			if err != nil || len(got.Steps) == 0 || len(got.Unmodelled) != named {
				t.Errorf("%s in %s: got %+v, %v", resource, format, got, err)
			}
		}
	}
}

func TestTwoClustersInOneExportAreRefusedUntilOneIsChosen(t *testing.T) {
	for _, format := range []string{
		`{"resourceId": "/SUBSCRIPTIONS/1/MANAGEDCLUSTERS/NAME", "properties": {"log": %s}}`,
		`{"_ResourceId": "/subscriptions/1/managedclusters/NAME", "Resource": "NAME", "log_s": %s}`,
		`{"logGroupName": "/aws/eks/NAME/cluster", "message": %s}`,
		`{"resource": {"labels": {"project_id": "p", "location": "l", "cluster_name": "NAME"}}, "message": %s}`,
	} {
		export := wrapped(strings.ReplaceAll(format, "NAME", "east"), exported(2, "delete", "pods", "", `"requestObject": {}`)) + wrapped(strings.ReplaceAll(format, "NAME", "west"), creation)
		if _, err := importAll("", export); err == nil || !strings.Contains(err.Error(), "east, ") || !strings.HasSuffix(err.Error(), "west") {
			t.Errorf("%s: got %v", format, err)
		}
		if got, err := importAll("West", export); err != nil || slices.ContainsFunc(got.Steps, func(s trace.Step) bool { return s.Delete != nil }) {
			t.Errorf("%s, with a choice: got %v", format, err)
		}
		if _, err := importAll("north", export); err == nil {
			t.Errorf("%s: a cluster that is not there was accepted", format)
		}
	}
}
