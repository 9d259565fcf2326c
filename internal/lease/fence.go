package lease

import (
	"context"
	"errors"
	"net/http"
)

// A leader may be frozen between any two requests, and wake after another has taken
// over. So the term is checked where every request passes, and not by each caller.

// ErrNotLeader is the answer to a write whose term has ended.
var ErrNotLeader = errors.New("this replica no longer leads")

type termKey struct{}

// MayWrite is false if ctx comes from a term that has ended.
func MayWrite(ctx context.Context) bool {
	term, isOfTerm := ctx.Value(termKey{}).(*Term)
	return !isOfTerm || term.Holds()
}

// Fence wraps a client's transport, so that it sends no write whose term has ended.
func Fence(next http.RoundTripper) http.RoundTripper { return fence{next: next} }

type fence struct{ next http.RoundTripper }

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || MayWrite(request.Context()) {
		return f.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close() // a transport must, and the body is only memory
	}
	return nil, ErrNotLeader
}
