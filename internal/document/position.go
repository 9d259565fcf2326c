package document

import "fmt"

// Position is a place in a file. Line is zero for the file as a whole.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Errorf returns an Error at this position.
func (p Position) Errorf(format string, args ...any) error {
	return &Error{Position: p, Cause: fmt.Errorf(format, args...)}
}

// Error is a fault in the user's input.
type Error struct {
	Position
	Cause error
}

func (e *Error) Error() string {
	if e.File == "" {
		return e.Cause.Error()
	}
	return fmt.Sprintf("%s: %v", e.Position, e.Cause)
}

func (e *Error) Unwrap() error { return e.Cause }
