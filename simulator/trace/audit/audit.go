// Package audit turns API server audit logs into a trace.
//
// What came from outside the control plane (nodes, workload changes, resizes)
// becomes the timeline. What controllers, schedulers and kubelets did about it
// becomes outcome steps, and the delays between the two become the timing.
package audit

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/simulator/trace"
)

// MaxLineSize limits one event. The API server's own limit on a request is 3 MiB.
const MaxLineSize = 16 << 20

// RecognitionSize is how much of a file Recognises needs. A log that has been
// through a tool may have its bodies before its auditID.
const RecognitionSize = 1 << 20

// Recognises reports whether a file that starts like this is an audit log.
func Recognises(start []byte) bool {
	firstLine, _, _ := bytes.Cut(bytes.TrimSpace(start), []byte("\n"))
	return bytes.HasPrefix(firstLine, []byte("{")) && bytes.Contains(firstLine, []byte(`"auditID"`))
}

// Importer gathers the logs of one cluster, such as rotated files or those of
// several API servers. The zero value is ready to use.
type Importer struct {
	origin      trace.Position
	first, last time.Time
	// bodiless counts writes that were logged below the RequestResponse level.
	bodiless int
	notes    []string

	changes   []change
	pods      map[types.UID]*podHistory
	podOrder  []*podHistory
	podByName map[types.NamespacedName]*podHistory
}

// Empty reports whether no log has been read.
func (im *Importer) Empty() bool { return im.origin.File == "" }

// Read adds one log of JSON lines. name is for messages. A fault in the log is
// a *trace.Error.
func (im *Importer) Read(name string, r io.Reader) error {
	if im.Empty() {
		im.origin = trace.Position{File: name}
		im.pods, im.podByName = map[types.UID]*podHistory{}, map[types.NamespacedName]*podHistory{}
	}
	scanner := bufio.NewScanner(r)
	scanner.Buffer(nil, MaxLineSize)
	at := trace.Position{File: name}
	// A log that is copied while it is written ends in half a line. Anywhere
	// else, half a line is damage.
	var unfinished error
	for scanner.Scan() {
		at.Line++
		line := bytes.TrimSpace(scanner.Bytes())
		if len(line) == 0 {
			continue
		}
		if unfinished != nil {
			return unfinished
		}
		e := event{origin: at}
		decoder := json.NewDecoder(bytes.NewReader(line))
		if err := decoder.Decode(&e); errors.Is(err, io.ErrUnexpectedEOF) {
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
	switch err := scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return at.Errorf("the line is longer than the limit of %d MiB", MaxLineSize>>20)
	case err != nil:
		return at.Errorf("%w", err)
	case unfinished != nil:
		im.notes = append(im.notes, fmt.Sprintf("%v, and was left out", unfinished))
	}
	return nil
}
