// Package audit turns API server audit logs into a trace.
//
// It reads JSON lines as the API server writes them, and the same events as
// GKE, EKS and AKS export them.
package audit

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/preadmit/preadmit/internal/document"
	"github.com/preadmit/preadmit/simulator/source/internal/history"
	"github.com/preadmit/preadmit/simulator/trace"
)

// MaxLineSize limits one event. The API server's own limit on a request is 3 MiB.
const MaxLineSize = 16 << 20

// recognitionSize is how much of a file recognises needs. A log that has been
// through a tool may have its bodies before its auditID.
const recognitionSize = 1 << 20

// recognises reports whether a file that starts like this is an audit log of JSON lines.
func recognises(start []byte) bool {
	firstLine, _, _ := bytes.Cut(bytes.TrimSpace(start), []byte("\n"))
	firstLine = withoutTime(firstLine)
	return bytes.HasPrefix(firstLine, []byte("{")) && bytes.Contains(firstLine, []byte(`"auditID"`)) && !bytes.Contains(firstLine, []byte(`"EventList"`))
}

// withoutTime drops what an export from CloudWatch puts in front of each line.
func withoutTime(line []byte) []byte {
	if i := bytes.IndexByte(line, '{'); i > 0 && line[0] >= '0' && line[0] <= '9' {
		return line[i:]
	}
	return line
}

// Importer gathers the logs of one cluster, such as rotated files or those of
// several API servers. The zero value is ready to use.
type Importer struct {
	// Cluster chooses one, by name, where a cloud's export holds several.
	Cluster string

	// clusters has those that records have named, and chosen those of them that were read.
	clusters, chosen []string
	// cutOff has the places of the records that were cut off and may matter, and harmless counts the others.
	cutOff   []trace.Position
	harmless int
	origin   trace.Position
	history  *history.History
	// bodiless counts writes that were logged without the body that is needed.
	bodiless int
	snapshot []snapshotObject
}

type snapshotObject struct {
	trace.Object
	origin trace.Position
}

// Empty reports whether no log has been read.
func (im *Importer) Empty() bool { return im.history == nil }

// HasWrites reports whether the logs hold anything to replay, or would if one of their clusters were chosen.
func (im *Importer) HasWrites() bool {
	return !im.Empty() && (!im.history.Empty() || im.checkClusters() != nil)
}

// AddSnapshot adds an object as kubectl got it, before or after the log was
// written. A log that starts in mid-life needs those that it never touches.
func (im *Importer) AddSnapshot(object trace.Object, origin trace.Position) {
	im.snapshot = append(im.snapshot, snapshotObject{object, origin})
}

// AddTo adds everything that was read to a trace, which must have no header yet.
func (im *Importer) AddTo(t *trace.Trace) error {
	if err := im.checkClusters(); err != nil {
		return err
	}
	if im.Empty() || im.history.Empty() {
		return im.origin.Errorf("the log has no write to a pod or a node with its body; " +
			"record nodes, pods, pods/binding, pods/status and workloads at the RequestResponse level")
	}
	im.history.Count(im.bodiless, "writes were logged without their bodies, and are left out")
	im.history.Count(im.harmless, "records that cannot matter were cut off, and are left out")
	im.history.Count(len(im.cutOff), "records were cut off at a size limit, and are left out")
	if len(im.cutOff) > 0 {
		t.Unmodelled = append(t.Unmodelled, trace.Unmodelled{
			Kind: "AuditEvent",
			Name: im.cutOff[0].String(),
			What: fmt.Sprintf("it was cut off, and may have been a write; there are %d such records", len(im.cutOff)),
		})
	}
	for _, s := range im.snapshot {
		if err := im.history.Stand(s.Object, s.origin); err != nil {
			return err
		}
	}
	return im.history.AddTo(t)
}

// Read adds one log. name is for messages. A fault in the log is a *trace.Error.
func (im *Importer) Read(name string, r io.Reader) error {
	if im.Empty() {
		im.origin = trace.Position{File: name}
		im.history = history.New(im.origin, history.Requests)
	}
	buffered := bufio.NewReaderSize(r, recognitionSize)
	if start, _ := buffered.Peek(recognitionSize); recognises(start) { // a fault comes again as it is read
		return im.readLines(name, buffered)
	}
	err := document.EachJSON(name, buffered, listKeys, func(doc document.Document) error {
		e, err := im.unwrap(doc.JSON, doc.Position())
		if e != nil {
			e.origin = doc.Position()
			err = im.add(e)
		}
		if err != nil {
			return doc.Position().Errorf("%w", err)
		}
		return nil
	})
	if errors.Is(err, document.ErrCutShort) {
		im.history.Notef("%v; its last event was left out", err)
		return nil
	}
	return err
}

func (im *Importer) readLines(name string, r io.Reader) error {
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, MaxLineSize)
	at := trace.Position{File: name}
	// A log that is copied while it is written ends in half a line. Anywhere
	// else, half a line is damage.
	var unfinished error
	for scanner.Scan() {
		at.Line++
		line := withoutTime(bytes.TrimSpace(scanner.Bytes()))
		if len(line) == 0 {
			continue
		}
		if unfinished != nil {
			return unfinished
		}
		if err := document.CheckNesting(line); err != nil {
			return at.Errorf("%w", err)
		}
		e := event{origin: at}
		decoder := json.NewDecoder(bytes.NewReader(line))
		if err := decoder.Decode(&e); err != nil && !json.Valid(line) && (len(line) >= smallestLimit || errors.Is(err, io.ErrUnexpectedEOF) && cannotMatter(line)) {
			im.skipCutOff(line, at)
		} else if errors.Is(err, io.ErrUnexpectedEOF) {
			unfinished = at.Errorf("the event is cut short")
		} else if err != nil {
			return at.Errorf("not an audit event: %w", err)
		} else if decoder.InputOffset() < int64(len(line)) {
			return at.Errorf("more follows the event; each must be on a line of its own")
		} else if err := im.add(&e); err != nil {
			return at.Errorf("%w", err)
		}
	}
	at.Line++
	err := scanner.Err()
	switch {
	case errors.Is(err, bufio.ErrTooLong):
		return at.Errorf("the line is longer than the limit of %d MiB", MaxLineSize>>20)
	case err != nil:
		return at.Errorf("%w", err)
	case unfinished != nil:
		im.history.Notef("%v, and was left out", unfinished)
	}
	return nil
}
