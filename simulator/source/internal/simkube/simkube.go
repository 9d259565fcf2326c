// Package simkube reads the traces of SimKube, version 2. They hold workloads in
// whole seconds, and no nodes, bindings or statuses.
package simkube

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/vmihailenco/msgpack/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/preadmit/preadmit/internal/document"
	"github.com/preadmit/preadmit/simulator/source/inventory"
	"github.com/preadmit/preadmit/simulator/source/scrub"
	"github.com/preadmit/preadmit/simulator/trace"
)

const version = 2

type file struct {
	Version int `json:"version"`
	Events  []struct {
		Seconds int64             `json:"ts"`
		Applied []json.RawMessage `json:"applied_objs"`
		Deleted []json.RawMessage `json:"deleted_objs"`
	} `json:"events"`
	// Lifecycles is keyed by [kind, namespace/name], and then by the hash of a pod's spec.
	Lifecycles map[string]map[string][]json.RawMessage `json:"pod_lifecycles"`
}

type importer struct {
	origin   trace.Position
	trace    *trace.Trace
	runTimes map[string]*trace.Delay
	live     map[trace.Ref]bool
	skipped  inventory.Inventory
}

// Read adds a trace's workloads to t, as steps. name is for messages.
func Read(name string, r io.Reader, t *trace.Trace) error {
	im := &importer{origin: trace.Position{File: name}, trace: t, runTimes: map[string]*trace.Delay{}, live: map[trace.Ref]bool{}}
	f, err := decode(r)
	if err != nil {
		return im.origin.Errorf("not a SimKube trace that can be read: %w", err)
	}
	im.measureRunTimes(f)
	for i, event := range f.Events {
		seconds := event.Seconds - f.Events[0].Seconds
		if seconds < 0 || seconds > int64(trace.MaxDuration.Seconds()) {
			return im.origin.Errorf("events[%d]: its time is before that of the first event, or over a year after", i)
		}
		for j, object := range slices.Concat(event.Applied, event.Deleted) {
			if err := im.add(object, trace.Duration(time.Duration(seconds)*time.Second), j >= len(event.Applied)); err != nil {
				return im.origin.Errorf("events[%d]: %w", i, err)
			}
		}
	}
	hasSchedule := func(step trace.Step) bool { return step.Apply != nil && trace.KindOf(step.Apply) == "CronJob" }
	if len(f.Events) > 0 && slices.ContainsFunc(t.Steps, hasSchedule) {
		t.StartsAt = time.Unix(min(max(f.Events[0].Seconds, 0), math.MaxUint32), 0).UTC()
	}
	t.Notes = append(t.Notes, name+": a SimKube trace has whole seconds and no bindings, so it gives a workload and cannot show a recorded race")
	t.Unmodelled = append(t.Unmodelled, im.skipped.Unmodelled()...)
	return nil
}

func decode(r io.Reader) (*file, error) {
	data, err := io.ReadAll(io.LimitReader(r, document.MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > document.MaxFileSize {
		return nil, fmt.Errorf("larger than the limit of %d MiB", document.MaxFileSize>>20)
	}
	var text bytes.Buffer
	if err := transcode(msgpack.NewDecoder(bytes.NewReader(data)), &text, 1); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, document.ErrCutShort
	} else if err != nil {
		return nil, err
	}
	f := &file{}
	if err = json.Unmarshal(text.Bytes(), f); f.Version != version {
		return nil, fmt.Errorf("its version is %d, and only %d is known", f.Version, version)
	}
	return f, err
}

func (im *importer) measureRunTimes(f *file) {
	for key, byHash := range f.Lifecycles {
		var owner [2]string
		_ = json.Unmarshal([]byte(key), &owner) // a key of another shape names no owner
		for _, lives := range byHash {
			for _, life := range lives {
				var pod struct{ Finished *[2]int64 }
				if json.Unmarshal(life, &pod) != nil || pod.Finished == nil {
					continue
				}
				took := time.Duration(min(max(pod.Finished[1]-pod.Finished[0], 0), int64(trace.MaxDuration.Seconds()))) * time.Second
				if im.runTimes[owner[1]] == nil {
					im.runTimes[owner[1]] = trace.Exactly(took)
				}
				times := im.runTimes[owner[1]]
				times.Min = min(times.Min, took)
				times.Max = max(times.Max, took)
			}
		}
	}
}

func (im *importer) add(text json.RawMessage, at trace.Duration, deleted bool) error {
	doc := document.Document{JSON: text}
	object, _, err := inventory.Decode(doc)
	if err != nil {
		return err
	}
	kind := inventory.HeadOf(doc).Kind
	if object == nil || !trace.Models(kind) {
		im.skipped.Skip(doc)
		return nil
	}
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil && kind == "Job" {
		cronJob := trace.Ref{Kind: owner.Kind, Namespace: object.GetNamespace(), Name: owner.Name}
		if im.live[cronJob] {
			return nil // its CronJob makes it again
		}
	}
	object = scrub.Object(object)
	ref := trace.Ref{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}
	step := trace.Step{At: at, Origin: im.origin}
	switch {
	case deleted && im.live[ref]:
		step.Delete = &trace.Delete{Ref: ref}
	case deleted || kind == "Pod" && im.live[ref]:
		return nil
	default:
		// The pods of other workloads end only when they are deleted.
		if meta, _ := trace.PodOf(object); (kind == "Pod" || kind == "Job" || kind == "CronJob") && im.runTimes[ref.Key().String()] != nil {
			metav1.SetMetaDataAnnotation(meta, trace.AnnotationRunFor, im.runTimes[ref.Key().String()].String())
		}
		if err := trace.Prepare(object); err != nil {
			return fmt.Errorf("%s %s: %w", kind, ref.Key(), err)
		}
		step.Apply = object
	}
	im.live[ref] = !deleted
	im.trace.Steps = append(im.trace.Steps, step)
	return nil
}
