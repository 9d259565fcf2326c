// Package strictjson decodes JSON as the API server does, and names the field
// at fault even where the decoder does not, as for a bad quantity or duration.
package strictjson

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	kjson "sigs.k8s.io/json"
)

// FieldError is a fault in one field.
type FieldError struct {
	// Field is a path such as spec.containers[0].name.
	Field string
	Cause string
}

func (e *FieldError) Error() string {
	if e.Field == "" {
		return e.Cause
	}
	return e.Field + ": " + e.Cause
}

// Unmarshal decodes data and fails on the first unknown or repeated field.
func Unmarshal[T any](data []byte, into *T) error {
	stray, err := Lenient(data, into)
	if err == nil && len(stray) > 0 {
		return stray[0]
	}
	return err
}

// Lenient decodes data and returns the unknown and repeated fields.
func Lenient[T any](data []byte, into *T) (stray []*FieldError, err error) {
	strictErrs, err := kjson.UnmarshalStrict(data, into)
	if err != nil {
		fails := func(part []byte) error { return kjson.UnmarshalCaseSensitivePreserveInts(part, new(T)) }
		return nil, locate("", "", "", data, err, fails)
	}
	for _, strictErr := range strictErrs {
		fault := &FieldError{Cause: strictErr.Error()}
		if fieldErr := kjson.FieldError(nil); errors.As(strictErr, &fieldErr) {
			fault.Field = fieldErr.FieldPath()
			fault.Cause = strings.TrimSuffix(fault.Cause, " "+strconv.Quote(fault.Field))
		}
		stray = append(stray, fault)
	}
	return stray, nil
}

// locate descends into the child of value that still fails with its siblings
// cut away. before and after are the JSON that encloses value.
func locate(path, before, after string, value json.RawMessage, cause error, fails func([]byte) error) *FieldError {
	try := func(childPath, open, end string, child json.RawMessage) *FieldError {
		// A value of the wrong kind fails even when it is empty.
		rightKind := fails([]byte(before+open[:1]+end+after)) == nil
		if err := fails([]byte(before + open + string(child) + end + after)); rightKind && err != nil {
			return locate(childPath, before+open, end+after, child, err, fails)
		}
		return nil
	}
	var object map[string]json.RawMessage
	var list []json.RawMessage
	if json.Unmarshal(value, &object) == nil {
		for _, key := range slices.Sorted(maps.Keys(object)) {
			quoted, _ := json.Marshal(key) // a string always encodes
			if fault := try(strings.TrimPrefix(path+"."+key, "."), "{"+string(quoted)+":", "}", object[key]); fault != nil {
				return fault
			}
		}
	} else if json.Unmarshal(value, &list) == nil {
		for i, item := range list {
			if fault := try(fmt.Sprintf("%s[%d]", path, i), "[", "]", item); fault != nil {
				return fault
			}
		}
	}
	return &FieldError{Field: path, Cause: describe(value, cause)}
}

func describe(value json.RawMessage, cause error) string {
	// The decoder's own wording speaks of Go structs.
	if typeErr := (*json.UnmarshalTypeError)(nil); errors.As(cause, &typeErr) {
		return fmt.Sprintf("cannot read %.40s as %s", value, typeErr.Type)
	}
	return fmt.Sprintf("cannot read %.40s: %v", value, cause)
}
