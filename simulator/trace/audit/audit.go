// Package audit is another path to simulator/source/audit, which turns API server audit logs into a trace.
package audit

import "github.com/preadmit/preadmit/simulator/source/audit"

// MaxLineSize limits one event, and RecognitionSize is how much of a file Recognises needs.
const MaxLineSize, RecognitionSize = audit.MaxLineSize, audit.RecognitionSize

// Importer gathers the logs of one cluster.
type Importer struct{ audit.Importer }

// Recognises reports whether a file that starts like this is an audit log of JSON lines.
func Recognises(start []byte) bool { return audit.Recognises(start) }
