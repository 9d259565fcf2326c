package strictjson

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Without returns JSON with null in place of the field of a FieldError.
func Without(data json.RawMessage, path string) json.RawMessage {
	path = strings.TrimPrefix(path, ".")
	if path == "" {
		return json.RawMessage("null")
	}
	var object map[string]json.RawMessage
	var list []json.RawMessage
	if json.Unmarshal(data, &object) == nil {
		for key, value := range object {
			// Keys may hold dots.
			if rest, ok := strings.CutPrefix(path, key); ok && (rest == "" || object[path] == nil && (rest[0] == '.' || rest[0] == '[')) {
				object[key] = Without(value, rest)
			}
		}
		data, _ = json.Marshal(object) // it has just been decoded
	} else if json.Unmarshal(data, &list) == nil {
		for i, item := range list {
			if rest, ok := strings.CutPrefix(path, fmt.Sprintf("[%d]", i)); ok {
				list[i] = Without(item, rest)
			}
		}
		data, _ = json.Marshal(list)
	}
	return data
}
