// Package report writes a replay's result for people and for programs.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/preadmit/preadmit/internal/table"
	"github.com/preadmit/preadmit/internal/terminal"
	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/trace"
)

// JSON writes the whole result.
func JSON(w io.Writer, result *simulator.Result) error {
	data, err := json.MarshalIndent(result, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s\n", terminal.EscapeJSON(data))
	}
	return err
}

// Text writes a table that compares the policies, and explains one rejection of
// each reason under each policy, or all of them.
func Text(w io.Writer, result *simulator.Result, everyRejection bool) error {
	var out strings.Builder
	if result.Description != "" {
		for line := range strings.Lines(result.Description) {
			fmt.Fprintln(&out, terminal.Escape(strings.TrimRight(line, "\n")))
		}
		fmt.Fprintln(&out)
	}
	policies := byPolicy(result.Runs)
	writeTable(&out, policies)
	for _, runs := range policies {
		writeRemarks(&out, runs, result.Recording)
		writeRejections(&out, runs, everyRejection)
	}
	if rows := availability(policies); len(rows) > 1 && slices.ContainsFunc(result.Runs, func(r simulator.Run) bool { return r.Evicted > 0 }) {
		const most = 20
		fmt.Fprintf(&out, "\n%s", table.Text(rows[:min(len(rows), most+1)]))
	}
	out.WriteString(Unmodelled(result.Unmodelled))
	_, err := io.WriteString(w, out.String())
	return err
}

// Unmodelled returns the lines that mark an answer as incomplete, safe for a terminal, or "" if it is not.
func Unmodelled(all []trace.Unmodelled) string {
	const most = 10
	if len(all) == 0 {
		return ""
	}
	text := "\nThis answer is incomplete. It leaves out:\n"
	for _, entry := range all[:min(len(all), most)] {
		text += "  " + terminal.Escape(entry.String()) + "\n"
	}
	if len(all) > most {
		text += fmt.Sprintf("  and %d more, which are under unmodelled in -o json\n", len(all)-most)
	}
	return text
}

// Notes returns what was skipped or assumed, each remark once, safe for a terminal.
func Notes(result *simulator.Result) []string {
	all := slices.Clone(result.Notes)
	for _, run := range result.Runs {
		all = append(all, run.Notes...)
		for _, violation := range run.Violations {
			all = append(all, fmt.Sprintf("Under %s with seed %d, the promise was broken. %s", run.Policy, run.Seed, violation))
		}
	}
	var notes []string
	seen := map[string]bool{}
	for _, note := range all {
		if !seen[note] {
			seen[note] = true
			notes = append(notes, terminal.Escape(note))
		}
	}
	return notes
}

// policyRuns is the runs of one policy, one for each seed.
type policyRuns []simulator.Run

func byPolicy(runs []simulator.Run) []policyRuns {
	var policies []policyRuns
	for _, run := range runs {
		i := slices.IndexFunc(policies, func(p policyRuns) bool { return p[0].Policy == run.Policy })
		if i < 0 {
			i = len(policies)
			policies = append(policies, nil)
		}
		policies[i] = append(policies[i], run)
	}
	return policies
}

func mean[T int | int64 | float64](runs policyRuns, figure func(simulator.Run) T) float64 {
	var sum float64
	for _, run := range runs {
		sum += float64(figure(run))
	}
	return sum / float64(len(runs))
}
