package sweep

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"strings"

	"github.com/preadmit/preadmit/internal/document"
	"github.com/preadmit/preadmit/internal/strictjson"
	"github.com/preadmit/preadmit/simulator/trace"
)

const shardKind = "SweepShard"

// Part is every Count-th run, from number Index on.
type Part struct {
	Index int `json:"index"`
	Count int `json:"count"`
}

// ParsePart reads i/n, where i counts from 0 as an Indexed Job does.
func ParsePart(text string) (Part, error) {
	first, second, _ := strings.Cut(text, "/")
	index, indexErr := strconv.Atoi(first)
	count, countErr := strconv.Atoi(second)
	if part := (Part{index, count}); errors.Join(indexErr, countErr) == nil && part.isValid() {
		return part, nil
	}
	return Part{}, trace.Position{}.Errorf("--shard %q: want i/n, with i from 0 to n-1", text)
}

func (p Part) isValid() bool { return p.Index >= 0 && p.Index < p.Count && p.Count <= MaxRuns }

// Runs is how many of a grid's runs are this part's.
func (p Part) Runs(grid Grid) int { return (grid.Runs() - p.Index + p.Count - 1) / p.Count }

// Shard is the samples of one Part, as --shard prints them.
type Shard struct {
	APIVersion string             `json:"apiVersion"`
	Kind       string             `json:"kind"`
	Grid       Grid               `json:"grid"`
	Part       Part               `json:"part"`
	Samples    []Sample           `json:"samples"`
	Unmodelled []trace.Unmodelled `json:"unmodelled,omitempty"`
}

// Merger gathers shards in any order. The zero value is ready to use.
type Merger struct {
	first   *Shard
	origin  document.Position
	byIndex map[int]*Shard
}

// Read adds the shards in a file.
func (m *Merger) Read(name string, r io.Reader) error {
	return document.Each(name, r, func(doc document.Document) error {
		var shard Shard
		if _, err := strictjson.Lenient(doc.JSON, &shard); err != nil {
			return doc.Locate(err)
		}
		return m.Add(&shard, doc.Position())
	})
}

// Add adds a shard. The same shard may come twice, as it does from a pod that was run again.
func (m *Merger) Add(s *Shard, origin document.Position) error {
	switch {
	case s.Kind != shardKind || s.APIVersion != trace.APIVersion:
		return origin.Errorf("want the output of preadmit sweep --shard")
	case !s.Part.isValid() || s.Grid.Runs() < 1 || s.Grid.Runs() > MaxRuns || len(s.Samples) != s.Part.Runs(s.Grid):
		return origin.Errorf("the shard is damaged: its samples do not match its part")
	case m.first == nil:
		m.first = s
		m.origin = origin
		m.byIndex = map[int]*Shard{}
	case !reflect.DeepEqual(s.Grid, m.first.Grid) || s.Part.Count != m.first.Part.Count:
		return origin.Errorf("this shard and the one at %s are of different sweeps: the input, a flag or the program's version differs", m.origin)
	case m.byIndex[s.Part.Index] != nil && !reflect.DeepEqual(s, m.byIndex[s.Part.Index]):
		return origin.Errorf("shard %d/%d is here a second time, with other results", s.Part.Index, s.Part.Count)
	}
	m.byIndex[s.Part.Index] = s
	return nil
}

// Result combines the shards. It is the same however the runs were shared out.
func (m *Merger) Result() (*Result, error) {
	if m.first == nil {
		return nil, trace.Position{}.Errorf("there is no shard in the input")
	}
	count := m.first.Part.Count
	samples := make([]Sample, m.first.Grid.Runs())
	var missing []string
	for index := range count {
		if m.byIndex[index] == nil {
			missing = append(missing, fmt.Sprint(index, "/", count))
			continue
		}
		for i, sample := range m.byIndex[index].Samples {
			samples[index+i*count] = sample
		}
	}
	if len(missing) > 0 {
		return nil, trace.Position{}.Errorf("%d of %d shards are missing: %s", len(missing), count, strings.Join(missing[:min(len(missing), 20)], ", "))
	}
	result := summarise(m.first.Grid, samples)
	result.Unmodelled = append([]trace.Unmodelled{}, m.first.Unmodelled...)
	return result, nil
}
