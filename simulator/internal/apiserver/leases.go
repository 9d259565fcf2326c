package apiserver

import (
	"errors"
	"strconv"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/preadmit/preadmit/internal/lease"
)

// Lease returns the one with a name, or nil. Leases have no namespace here.
func (s *Server) Lease(name string) *coordinationv1.Lease {
	return s.Leases.Get(types.NamespacedName{Name: name})
}

// LastHolder returns the identity that last held a Lease, or "".
func (s *Server) LastHolder(name string) string {
	if stored := s.Lease(name); stored != nil {
		return lease.HolderOf(stored)
	}
	return ""
}

// PutLease creates or updates a Lease that the caller gives up. It must have the version of the stored one, if there is one.
func (s *Server) PutLease(next *coordinationv1.Lease) error {
	version := ""
	if stored := s.Lease(next.Name); stored != nil {
		version = stored.ResourceVersion
	}
	if next.ResourceVersion != version {
		return apierrors.NewConflict(coordinationv1.Resource("leases"), next.Name, errors.New("the object has been modified"))
	}
	// Leases are counted apart, so that an election changes the UID of no other object.
	s.leaseRevision++
	next.ResourceVersion = strconv.Itoa(s.leaseRevision)
	s.Leases.Put(next)
	return nil
}
