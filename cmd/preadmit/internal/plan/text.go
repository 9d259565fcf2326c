package plan

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/preadmit/preadmit/internal/table"
)

// Text is a table of the plans, and one of the headroom.
func (a *Answer) Text() string {
	rows := [][]string{{"POLICY", "POOL", "NODES", "IN ALL", "PER HOUR", "ROLLOUT", "LIMITED BY"}}
	for _, plan := range a.Plans {
		rows = append(rows, plan.row(len(plan.Pools) > 1))
	}
	text := table.Text(rows)
	h := a.Headroom
	if h == nil {
		return text
	}
	rows = [][]string{{"WORKLOAD", "MORE REPLICAS", "LIMITED BY"}}
	for _, room := range h.Shapes {
		rows = append(rows, []string{room.Workload, table.Exact(room.Replicas), room.LimitedBy})
	}
	if len(h.Shapes) > 1 {
		rows = append(rows, []string{"of each, all at once", table.Exact(h.Together.Replicas), h.Together.LimitedBy})
	}
	return fmt.Sprintf("%s\nAfter the rollout, under %s, with the pools at %d in all:\n%s", text, h.Policy, h.Nodes, table.Text(rows))
}

func (p Plan) row(markBest bool) []string {
	var changes []string
	for _, pool := range p.Pools {
		if change := fmt.Sprintf("%d -> %d", pool.Now, pool.Nodes); pool.Name == p.Pool {
			changes = append(changes, change)
		} else if p.Pool == "" && pool.Nodes != pool.Now {
			changes = append(changes, pool.Name+" "+change)
		}
	}
	name, price := cmp.Or(p.Pool, "(several)"), "-"
	if !p.Enough {
		return []string{string(p.Policy), name, "not even " + strings.Join(changes, ", "), "-", "-", "-", p.LimitedBy}
	}
	if p.Best && markBest {
		name += " (best)"
	}
	if p.PricePerHour != nil {
		price = table.Number(*p.PricePerHour)
	}
	return []string{string(p.Policy), name, strings.Join(changes, ", "), table.Exact(p.Nodes), price, table.Number(p.RolloutSeconds) + "s", cmp.Or(p.LimitedBy, "the pool's min")}
}
