// Package recording writes down what a live cluster does, and reads it back.
//
// A recording is JSON lines: a header, and then one entry for each object in the
// snapshot and for each change. Each line is written whole and at once, so a
// file that is cut short is good up to its last line.
package recording

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const kind = "Recording"

type header struct {
	metav1.TypeMeta
	StartedAt time.Time `json:"startedAt"`
	// Notes say what the recording lacks.
	Notes []string `json:"notes,omitempty"`
}

type entryType string

const (
	// listed is an object of the snapshot.
	listed   entryType = "Listed"
	added    entryType = "Added"
	modified entryType = "Modified"
	deleted  entryType = "Deleted"
	// gap says that a watch was lost for good. What changed meanwhile follows, late and without the steps between.
	gap entryType = "Gap"
	// stopped ends a recording that was not cut short.
	stopped entryType = "Stopped"
)

type entry struct {
	At     time.Time       `json:"time"`
	Type   entryType       `json:"type"`
	Object json.RawMessage `json:"object,omitempty"`
	// Resource and Since are for a gap.
	Resource string    `json:"resource,omitempty"`
	Since    time.Time `json:"since,omitzero"`
}
