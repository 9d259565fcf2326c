package replay_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/trace"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encode[T any](value T) string { return string(must(json.MarshalIndent(value, "", " "))) }

// savedLog is of the new-nodes case on a real control plane, under stock schedulers.
func savedLog() (events []auditv1.Event) {
	text := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile("testdata/audit.log.gz")))))))
	for line := range bytes.Lines(text) {
		events = append(events, auditv1.Event{})
		must(0, json.Unmarshal(line, &events[len(events)-1]))
	}
	return events
}

func lines(events []auditv1.Event, prefix string) string {
	var text strings.Builder
	for _, e := range events {
		fmt.Fprintf(&text, "%s%s\n", prefix, must(json.Marshal(e)))
	}
	return text.String()
}

// asCloudsLogIt drops the response to each status that a kubelet wrote, as the clouds' audit policies do.
func asCloudsLogIt(events []auditv1.Event) []auditv1.Event {
	events = slices.Clone(events)
	for i, e := range events {
		if e.ObjectRef.Subresource == "status" && strings.HasPrefix(e.UserAgent, "kubelet") {
			events[i].Level = auditv1.LevelRequest
			events[i].ResponseObject = nil
		}
	}
	return events
}

type object = map[string]any

func each(events []auditv1.Event, wrap func(auditv1.Event) object) (wrapped []object) {
	for _, e := range events {
		wrapped = append(wrapped, wrap(e))
	}
	return wrapped
}

func asGKE(e auditv1.Event) object {
	ref := e.ObjectRef
	path := []string{strings.Replace("core"+ref.APIGroup, "core"+"apps", "apps", 1), "v1", "namespaces", ref.Namespace, ref.Resource, ref.Name, ref.Subresource}
	if ref.Namespace == "" || ref.Resource == "namespaces" {
		path = slices.Delete(path, 2, 4)
	}
	return object{"insertId": e.AuditID, "timestamp": e.StageTimestamp, "protoPayload": object{
		"methodName": "io.k8s.core.v1." + ref.Resource + "." + e.Verb, "resourceName": strings.TrimRight(strings.Join(path, "/"), "/"),
		"requestMetadata": object{"callerSuppliedUserAgent": e.UserAgent}, "status": object{"code": e.ResponseStatus.Code / 300}, "request": e.RequestObject, "response": e.ResponseObject,
	}}
}

func asAKS(e auditv1.Event) object {
	row := object{
		"AuditId": e.AuditID, "Stage": e.Stage, "Verb": e.Verb, "RequestUri": e.RequestURI, "UserAgent": e.UserAgent, "ObjectRef": encode(e.ObjectRef), "ResponseStatus": encode(e.ResponseStatus),
		"RequestObject": encode(e.RequestObject), "ResponseObject": encode(e.ResponseObject), "RequestReceivedTime": e.RequestReceivedTimestamp, "StageReceivedTime": e.StageTimestamp,
	}
	if e.ResponseObject == nil {
		row["ResponseObject"] = "skipped-too-big-size-object"
	}
	return row
}

func loadFiles(t *testing.T, texts ...string) *trace.Trace {
	t.Helper()
	folder := t.TempDir()
	for i, text := range texts {
		must(0, os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".json")), []byte(text), 0o600))
	}
	return load(t, folder)
}

func recordedOutcome(t *testing.T, log *trace.Trace) string {
	t.Helper()
	run := replay(t, log, simulator.Recorded, 1)[0]
	return fmt.Sprint(byNodeAndReason(run.Rejections), " ", run.Running+run.Pending, " live")
}

func TestEveryFormOfALogGivesItsRejections(t *testing.T) {
	whole := savedLog()
	cloud := asCloudsLogIt(whole)
	newestFirst := asCloudsLogIt(whole)
	slices.Reverse(newestFirst)
	oneLine := func(e auditv1.Event) string { return string(must(json.Marshal(e))) }
	want := recordedOutcome(t, loadFiles(t, lines(whole, "")))
	if !strings.Contains(want, "OutOfcpu") {
		t.Fatal(want)
	}
	for name, text := range map[string]string{
		"status at Request level": lines(cloud, ""),
		"an EventList":            encode(object{"kind": "EventList", "items": whole}),
		"GKE":                     encode(each(newestFirst, asGKE)),
		"EKS":                     encode(object{"events": each(cloud, func(e auditv1.Event) object { return object{"timestamp": 1, "message": oneLine(e)} }), "searchedLogStreams": []object{}}),
		"EKS, exported to S3":     lines(cloud, "2030-01-01T00:00:00.000Z "),
		"AKS":                     encode(each(cloud, asAKS)),
		"AKS, from storage":       encode(object{"records": each(cloud, func(e auditv1.Event) object { return object{"properties": object{"log": oneLine(e)}} })}),
	} {
		if got := recordedOutcome(t, loadFiles(t, text)); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

// snapshotAfter is what kubectl get would have printed after these events.
func snapshotAfter(events []auditv1.Event) string {
	latest := map[string]json.RawMessage{}
	for _, e := range events {
		var stored struct {
			Kind     string
			Metadata struct{ UID string }
		}
		if e.ResponseObject != nil && json.Unmarshal(e.ResponseObject.Raw, &stored) == nil && stored.Metadata.UID != "" && stored.Kind != "Scale" {
			latest[stored.Metadata.UID] = e.ResponseObject.Raw
		}
	}
	var items []json.RawMessage
	for _, item := range latest {
		items = append(items, item)
	}
	return encode(object{"kind": "List", "items": items})
}

func TestALogThatStartsInMidLifeNeedsOnlyASnapshot(t *testing.T) {
	whole := savedLog()
	joins := slices.IndexFunc(whole, func(e auditv1.Event) bool {
		return e.ObjectRef.Resource == "nodes" && strings.HasPrefix(e.ObjectRef.Name, "new-")
	})
	want := recordedOutcome(t, loadFiles(t, lines(whole, "")))
	for name, snapshot := range map[string]string{"before": snapshotAfter(whole[:joins]), "after": snapshotAfter(whole)} {
		log := loadFiles(t, lines(whole[joins:], ""), snapshot)
		if got := recordedOutcome(t, log); got != want {
			t.Errorf("with a snapshot from %s: got %s, want %s", name, got, want)
		}
		if run := replay(t, log, simulator.Plugin, 1)[0]; run.Running+run.Pending != 15 || run.PendingThatFit > 0 {
			t.Errorf("with a snapshot from %s: the plugin gives %+v", name, run)
		}
	}
	if got := recordedOutcome(t, loadFiles(t, snapshotAfter(whole))); got != want {
		t.Errorf("from the dump alone: got %s, want %s", got, want)
	}
}

func TestAConvertedTraceReplaysAsItsSourceDoes(t *testing.T) {
	for _, name := range []string{"testdata/audit.log.gz", "../../simulator/testdata/v1/recording.jsonl", "../../simulator/testdata/v1/trace.yaml", "../../cmd/preadmit/testdata/dump.yaml", "sidecar-injection", "pressure"} {
		source := load(t, name)
		var written strings.Builder
		for document, err := range source.Documents() {
			fmt.Fprintf(&written, "%s\n", must(document, err))
		}
		converted := loadFiles(t, written.String())
		for _, policy := range simulator.PoliciesFor(source) {
			want := replay(t, source, policy, 1)
			got := replay(t, converted, policy, 1)
			want[0].Notes = nil
			got[0].Notes = nil // they name places in the files
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("%s under %s: %s", name, policy, diff)
			}
		}
	}
}

func TestAVersion1RecordingReplays(t *testing.T) {
	saved := load(t, "../../simulator/testdata/v1/recording.jsonl")
	if got := replay(t, saved, simulator.Recorded, 1)[0]; got.Rejected == 0 || got.Rejected != simulator.RecordedVerdicts(saved).Rejected || len(saved.Notes) > 0 {
		t.Errorf("got %+v, with the notes %q", got, saved.Notes)
	}
}

func TestPodsOfADumpRunFromTheStart(t *testing.T) {
	const scale = "{at: 1s, patch: {kind: Deployment, name: web, with: {spec: {replicas: 3}}}}"
	run := replay(t, loadFiles(t, string(must(os.ReadFile("../../cmd/preadmit/testdata/dump.yaml"))), scale), simulator.Stock, 1)[0]
	if run.Running != 3 || run.Pending != 1 || run.BindP99Seconds != 0 || time.Duration(run.FinishSeconds) > 0 {
		t.Errorf("got %+v", run)
	}
}
