package trace

import (
	"regexp"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
)

var sleepCommand = regexp.MustCompile(`^(?:\S*sh -\w*c )?(?:\S*/)?sleep (\d{1,6}(?:\.\d+)?)s?;?$`)

// PreStopOf returns how long a container's preStop hook takes. known is false for one that does more than sleep.
func PreStopOf(container *v1.Container) (_ time.Duration, known bool) {
	if container.Lifecycle == nil || container.Lifecycle.PreStop == nil {
		return 0, true
	}
	hook := container.Lifecycle.PreStop
	switch {
	case hook.Sleep != nil:
		return time.Duration(min(hook.Sleep.Seconds, int64(MaxDuration.Seconds()))) * time.Second, true
	case hook.Exec != nil:
		if sleep := sleepCommand.FindStringSubmatch(strings.TrimSpace(strings.Join(hook.Exec.Command, " "))); sleep != nil {
			took, err := time.ParseDuration(sleep[1] + "s")
			return took, err == nil
		}
	}
	return 0, false
}
