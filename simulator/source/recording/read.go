package recording

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/internal/document"
	"github.com/preadmit/preadmit/simulator/source/internal/history"
	"github.com/preadmit/preadmit/simulator/source/inventory"
	"github.com/preadmit/preadmit/simulator/trace"
)

const maxLineSize = 16 << 20

type reader struct {
	*history.History
	// pods holds the last version of each that is still there.
	pods    map[types.UID]*v1.Pod
	stopped bool
}

// Read reads a recording. name is for messages.
func Read(name string, file io.Reader) (*history.History, error) {
	at := trace.Position{File: name}
	r := &reader{History: history.New(at, history.Sightings), pods: map[types.UID]*v1.Pod{}}
	scanner := bufio.NewScanner(file)
	scanner.Buffer(nil, maxLineSize)
	// Half a line is damage, unless it is the last.
	var unfinished error
	for scanner.Scan() {
		at.Line++
		// A file system that loses power can leave zeros at the end.
		line := bytes.TrimSpace(bytes.TrimRight(scanner.Bytes(), "\x00"))
		switch {
		case len(line) == 0:
		case unfinished != nil:
			return nil, unfinished
		case !json.Valid(line):
			unfinished = at.Errorf("the line is not whole")
		default:
			if err := r.add(line, at); err != nil {
				return nil, at.Errorf("%w", err)
			}
		}
	}
	err := scanner.Err()
	switch {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, trace.Position{File: name, Line: at.Line + 1}.Errorf("the line is longer than the limit of %d MiB", maxLineSize>>20)
	case err != nil && !errors.Is(err, io.ErrUnexpectedEOF):
		return nil, at.Errorf("%w", err)
	case r.Empty():
		return nil, at.Errorf("the recording is cut short before the end of its header")
	case !r.stopped:
		r.Notef("%s: the recording is cut short, and is replayed up to its last whole event", at)
	}
	return r.History, nil
}

func (r *reader) add(line []byte, origin trace.Position) error {
	if err := document.CheckNesting(line); err != nil {
		return err
	}
	if r.Empty() {
		return r.addHeader(line, origin)
	}
	var e entry
	if err := json.Unmarshal(line, &e); err != nil {
		return err
	}
	if e.At.IsZero() {
		return errors.New("want an entry with a time")
	}
	span := history.At(e.At, origin)
	r.Cover(span)
	r.stopped = e.Type == stopped
	switch e.Type {
	case stopped:
		return nil
	case gap:
		r.Notef("%s: changes to %s were missed for up to %v; what was found afterwards is replayed as one moment", origin, e.Resource, e.At.Sub(e.Since).Round(time.Second))
		return nil
	case listed, added, modified, deleted:
		return r.addObject(e, span)
	default:
		return fmt.Errorf("unknown type of entry %q", e.Type)
	}
}

func (r *reader) addHeader(line []byte, origin trace.Position) error {
	var h header
	if err := json.Unmarshal(line, &h); err != nil {
		return err
	}
	if h.APIVersion != trace.APIVersion || h.Kind != kind || h.StartedAt.IsZero() {
		return fmt.Errorf("want a header with apiVersion %s, kind %s and startedAt; a later release may have written it", trace.APIVersion, kind)
	}
	r.Cover(history.At(h.StartedAt, origin))
	for _, note := range h.Notes {
		r.Notef("%s: %s", origin.File, note)
	}
	return nil
}

func (r *reader) addObject(e entry, span history.Span) error {
	object, _, err := inventory.Decode(document.Document{JSON: e.Object})
	if err != nil {
		return errors.Unwrap(err) // its position is within the line
	}
	pod, isPod := object.(*v1.Pod)
	switch {
	case object == nil:
		return errors.New("the entry has no object of a known kind")
	case e.Type == listed:
		if isPod {
			r.pods[pod.UID] = pod
		}
		return errors.Unwrap(r.Stand(object, span.Origin))
	case isPod:
		return r.addPod(pod, e.Type, span)
	case e.Type == deleted:
		r.Removed(span, trace.Ref{Kind: trace.KindOf(object), Namespace: object.GetNamespace(), Name: object.GetName()})
		return nil
	default:
		return r.Wrote(span, object, e.Type == added)
	}
}
