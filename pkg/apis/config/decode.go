package config

import (
	"github.com/preadmit/preadmit/internal/strictjson"
)

// Decode reads arguments from JSON, sets their defaults and validates them.
// Empty input gives the defaults. An error names the field at fault.
func Decode(data []byte) (*KubeletAdmissionArgs, error) {
	args := &KubeletAdmissionArgs{NodeRequests: &NodeRequests{Enabled: true}}
	if len(data) > 0 {
		if err := strictjson.Unmarshal(data, args); err != nil {
			return nil, err
		}
	}
	args.SetDefaults()
	if errs := args.Validate(); len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	return args, nil
}
