//go:build linux

package cluster

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"strings"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/preadmit/preadmit/test/internal/auditcheck"
)

// OurWrites counts the writes to a resource that the audit log shows from our namespace, by ServiceAccount.
func (c *Cluster) OurWrites(resource string) map[string]int {
	c.Helper()
	writes := map[string]int{}
	for line := range strings.Lines(c.AuditLogText()) {
		if !strings.HasSuffix(line, "\n") {
			break // it is still being written
		}
		var event auditv1.Event
		c.Must(json.Unmarshal([]byte(line), &event))
		account, isOurs := strings.CutPrefix(event.User.Username, "system:serviceaccount:"+Namespace+":")
		isRead := event.Verb == "get" || event.Verb == "list" || event.Verb == "watch"
		if isOurs && !isRead && event.ObjectRef != nil && event.ObjectRef.Resource == resource {
			writes[account]++
		}
	}
	return writes
}

// ExpectNoWriteToANode also fails if the log shows no write of ours to a pod, since it could then show nothing.
func (c *Cluster) ExpectNoWriteToANode() {
	c.Helper()
	if toNodes, toPods := c.OurWrites("nodes"), c.OurWrites("pods"); len(toNodes) > 0 || len(toPods) == 0 {
		c.Errorf("our writes to nodes are %v, and to pods %v", toNodes, toPods)
	}
}

// checkThePromise ends every test whose cluster has an audit log.
func (c *Cluster) checkThePromise() {
	log, err := os.ReadFile(c.AuditLog())
	if errors.Is(err, fs.ErrNotExist) {
		return
	}
	c.Must(err)
	report, err := auditcheck.Check(string(log), c.RunsLastRelease)
	c.Must(err)
	c.Logf("the audit log shows %d judged writes, and %d writes of ours", report.Judged, report.Writes)
	for _, violation := range report.Violations {
		c.Errorf("the audit log shows a broken promise: %s", violation)
	}
}
