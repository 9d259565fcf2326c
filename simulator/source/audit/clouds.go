package audit

// Managed clusters wrap each event in a record of their own log service.

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"github.com/preadmit/preadmit/simulator/trace"
)

// listKeys hold the records: of an EventList, of CloudWatch, of Azure's storage and of Cloud Logging's API.
var listKeys = []string{"items", "events", "logEvents", "records", "entries"}

// record has the fields of every wrapper.
type record struct {
	origin
	AuditID string `json:"auditID"`

	// GKE
	ProtoPayload *cloudAuditLog  `json:"protoPayload"`
	Timestamp    json.RawMessage `json:"timestamp"`
	InsertID     string          `json:"insertId"`
	Labels       struct {
		DryRun json.RawMessage `json:"command.gke.io/dryRun"`
	} `json:"labels"`

	// EKS, and AKS outside its own tables, have the event as a string.
	Message    string `json:"message"`
	Insights   string `json:"@message"`
	Log        string `json:"log_s"`
	Properties struct {
		Log string `json:"log"`
	} `json:"properties"`

	// The tables AKSAudit and AKSAuditAdmin
	RequestReceivedTime string `json:"RequestReceivedTime"`
}

// unwrap returns the audit event inside a cloud's record, or nil for a record from some other log.
func (im *Importer) unwrap(text []byte, at trace.Position) (*event, error) {
	var r record
	if err := json.Unmarshal(text, &r); err != nil {
		return nil, fmt.Errorf("not an audit event: %w", err)
	}
	embedded := cmp.Or(r.Message, r.Insights, r.Log, r.Properties.Log)
	switch {
	case !im.isChosen(r.cluster()), r.Labels.DryRun != nil && !bytes.Contains(r.Labels.DryRun, []byte("false")):
		return nil, nil
	case r.ProtoPayload != nil:
		return fromGKE(&r)
	case r.RequestReceivedTime != "":
		return fromAKS(text)
	case r.AuditID != "":
	case strings.Contains(embedded, `"auditID"`):
		text = []byte(embedded)
		if !json.Valid(text) {
			im.skipCutOff(text, at)
			return nil, nil
		}
	case embedded != "" || r.InsertID != "":
		return nil, nil
	default:
		return nil, errors.New("not an audit event: it has no auditID")
	}
	e := &event{}
	if err := json.Unmarshal(text, e); err != nil {
		return nil, fmt.Errorf("not an audit event: %w", err)
	}
	return e, nil
}

// cloudAuditLog is google.cloud.audit.AuditLog.
type cloudAuditLog struct {
	// MethodName is like io.k8s.core.v1.pods.binding.create.
	MethodName string `json:"methodName"`
	// ResourceName is like core/v1/namespaces/default/pods/web/binding.
	ResourceName    string `json:"resourceName"`
	RequestMetadata struct {
		CallerSuppliedUserAgent string `json:"callerSuppliedUserAgent"`
	} `json:"requestMetadata"`
	// Status is gRPC's, in which 0 is success.
	Status struct {
		Code int `json:"code"`
	} `json:"status"`
	Request  json.RawMessage `json:"request"`
	Response json.RawMessage `json:"response"`
}

func fromGKE(r *record) (*event, error) {
	log := r.ProtoPayload
	path := strings.Split(log.ResourceName, "/")
	if !strings.HasPrefix(log.MethodName, "io.k8s.") || len(path) < 3 || log.Status.Code != 0 {
		return nil, nil
	}
	ref := &auditv1.ObjectReference{APIGroup: strings.TrimPrefix(path[0], "core")}
	path = path[2:]
	if len(path) > 2 && path[0] == "namespaces" {
		ref.Namespace = path[1]
		path = path[2:]
	}
	path = append(path, "", "")
	ref.Resource = path[0]
	ref.Name = path[1]
	ref.Subresource = path[2]
	e := &event{
		AuditID:   cmp.Or(r.InsertID, "unknown"),
		Stage:     auditv1.StageResponseComplete,
		Verb:      log.MethodName[strings.LastIndex(log.MethodName, ".")+1:],
		UserAgent: log.RequestMetadata.CallerSuppliedUserAgent,
		ObjectRef: ref,
		Request:   log.Request,
		Response:  log.Response,
	}
	e.ResponseStatus.Code = http.StatusOK
	if err := json.Unmarshal(r.Timestamp, &e.Done); err != nil {
		return nil, fmt.Errorf("timestamp: %w", err)
	}
	e.Received = e.Done
	return e, nil
}

// dynamic is a Log Analytics column of that type, which exports give as JSON or as a string of it.
type dynamic json.RawMessage

func (d *dynamic) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		data = []byte(text)
	}
	if isObject(data) && json.Valid(data) { // a long one is cut off
		*d = append(*d, data...)
	}
	return nil
}

func fromAKS(text []byte) (*event, error) {
	var row struct {
		AuditID                                                  string `json:"AuditId"`
		Stage                                                    auditv1.Stage
		Verb, RequestURI, UserAgent                              string
		ObjectRef, ResponseStatus, RequestObject, ResponseObject dynamic
		RequestReceivedTime, StageReceivedTime                   time.Time
	}
	if err := json.Unmarshal(text, &row); err != nil {
		return nil, fmt.Errorf("not a row of AKSAudit: %w", err)
	}
	e := &event{
		AuditID:    row.AuditID,
		Stage:      row.Stage,
		Verb:       row.Verb,
		RequestURI: row.RequestURI,
		UserAgent:  row.UserAgent,
		Request:    json.RawMessage(row.RequestObject),
		Response:   json.RawMessage(row.ResponseObject),
		Received:   row.RequestReceivedTime,
		Done:       row.StageReceivedTime,
	}
	if row.ObjectRef == nil || row.ResponseStatus == nil {
		return nil, nil
	}
	return e, errors.Join(json.Unmarshal(row.ObjectRef, &e.ObjectRef), json.Unmarshal(row.ResponseStatus, &e.ResponseStatus))
}
