package diagnose

import (
	"regexp"
	"slices"
	"strings"
)

// podRow is a row of kubectl get pods, with or without its namespace and its header.
var podRow = regexp.MustCompile(`^\s*(?:([a-z0-9-]+)\s+)?(?:pod/)?([a-z0-9][a-z0-9.-]*)\s+(?:●\s+)?\d+/\d+\s+(Topology Affinity Error|\S+)(?:\s+(\d+)(?: \([^)]*\))?(.*))?`)

func (p *paste) readTables() {
	for line, text := range p.lines {
		match := podRow.FindStringSubmatch(text)
		if match == nil || p.subjects[line] != nil && p.subjects[line].Object != nil {
			continue
		}
		s := Sighting{Namespace: match[1], Pod: match[2], Reason: match[3], HasRun: match[4] != "" && match[4] != "0"}
		// With -o wide, AGE, IP and NODE follow.
		if wide := strings.Fields(match[5]); len(wide) >= 3 && wide[2] != "<none>" && (wide[1] == "<none>" || strings.ContainsAny(wide[1], ".:")) {
			s.Node = wide[2]
		}
		switch {
		case slices.Contains([]string{"Error", "ContainerStatusUnknown"}, strings.TrimPrefix(s.Reason, "Init:")):
			p.hidden++
		case phraseFor(s.Reason) != nil:
			p.report(s, line)
		}
	}
}
