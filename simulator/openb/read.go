package openb

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/preadmit/preadmit/internal/document"
	"github.com/preadmit/preadmit/simulator/placement"
	"github.com/preadmit/preadmit/simulator/source/files"
)

// Limits on a list.
const (
	mostRows = 1_000_000
	mostGPUs = 64
	// mostAmount keeps sums over a million pods from overflowing.
	mostAmount = 1 << 30
)

// Pod is one row of a pod list.
type Pod struct {
	Name string
	placement.Request
}

// Trace is the nodes and the pods of a benchmark.
type Trace struct {
	// Nodes are empty.
	Nodes []placement.Node
	Pods  []Pod
	// Notes say what was left out.
	Notes []string
}

// Load reads a node list and a pod list, of which one may be - for stdin. As
// in the published method, it keeps only nodes with GPUs. A fault is a *trace.Error.
func Load(nodes, pods string, stdin io.Reader) (*Trace, error) {
	t, walker := &Trace{}, files.Walker{Stdin: stdin}
	if err := walker.Walk(nodes, t.readNodes); err != nil {
		return nil, err
	}
	if err := walker.Walk(pods, t.readPods); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *Trace) readNodes(f files.File) error {
	skipped := 0
	err := eachRow(f, "node", []string{"sn", "cpu_milli", "memory_mib", "gpu"}, func(r *row) {
		node := placement.Node{
			Name: r.name("sn"), Model: r.text("model"),
			FreeMilliCPU: r.count("cpu_milli", mostAmount), FreeMemoryBytes: r.count("memory_mib", mostAmount) << 20,
			FreeGPUs: slices.Repeat([]int{placement.WholeGPU}, int(r.count("gpu", mostGPUs))),
		}
		if len(node.FreeGPUs) == 0 {
			skipped++
		} else {
			t.Nodes = append(t.Nodes, node)
		}
	})
	if err == nil && len(t.Nodes) == 0 {
		return document.Position{File: f.Name}.Errorf("no node has a GPU")
	}
	if skipped > 0 {
		t.Notes = append(t.Notes, f.Name+": left out "+strconv.Itoa(skipped)+" nodes without GPUs, as the published method does")
	}
	return err
}

func (t *Trace) readPods(f files.File) error {
	err := eachRow(f, "pod", []string{"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"}, func(r *row) {
		pod := Pod{r.name("name"), placement.Request{
			MilliCPU: r.count("cpu_milli", mostAmount), MemoryBytes: r.count("memory_mib", mostAmount) << 20, GPUs: int(r.count("num_gpu", mostGPUs)),
		}}
		if pod.GPUs > 0 {
			pod.MilliPerGPU = int(r.count("gpu_milli", placement.WholeGPU))
			pod.Models = strings.Join(slices.Compact(slices.Sorted(strings.SplitSeq(r.text("gpu_spec"), "|"))), "|")
		}
		if pod.GPUs > 0 && pod.MilliPerGPU == 0 || pod.GPUs > 1 && pod.MilliPerGPU < placement.WholeGPU {
			r.fail("gpu_milli", "want 1 to 1000 for one GPU, and 1000 for several")
		}
		t.Pods = append(t.Pods, pod)
	})
	if err == nil && !slices.ContainsFunc(t.Pods, func(pod Pod) bool { return pod.GPUs > 0 }) {
		return document.Position{File: f.Name}.Errorf("no pod asks for a GPU")
	}
	return err
}

// row keeps its first fault, so that reading one takes no error handling.
type row struct {
	at             document.Position
	columns, cells []string
	names          map[string]bool
	err            error
}

func eachRow(f files.File, noun string, required []string, read func(*row)) error {
	limited := &io.LimitedReader{R: f, N: document.MaxFileSize + 1}
	lines := csv.NewReader(limited)
	lines.FieldsPerRecord = -1 // checked below, so that a blank line may be short
	start, _ := f.Peek(f.Buffered())
	if i := bytes.IndexAny(start, ",;\t"); i >= 0 { // a spreadsheet may save any of these
		lines.Comma = rune(start[i])
	}
	r := &row{at: document.Position{File: f.Name}, names: map[string]bool{}}
	for r.err == nil {
		cells, err := lines.Read()
		syntax := (*csv.ParseError)(nil)
		switch {
		case limited.N == 0 || len(r.names) > mostRows:
			return document.Position{File: f.Name}.Errorf("larger than the limit of %d MiB and %d rows", document.MaxFileSize>>20, mostRows)
		case errors.Is(err, io.EOF):
			return nil
		case errors.As(err, &syntax):
			return document.Position{File: f.Name, Line: syntax.Line}.Errorf("%w", syntax.Err)
		case err != nil:
			return r.at.Errorf("%w", err)
		}
		r.at.Line, _ = lines.FieldPos(0)
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		switch r.cells = cells; {
		case strings.Join(cells, "") == "":
		case r.columns == nil:
			for _, cell := range cells {
				r.columns = append(r.columns, strings.ToLower(cell))
			}
			if slices.ContainsFunc(required, func(column string) bool { return !slices.Contains(r.columns, column) }) {
				return r.at.Errorf("want an openb %s list, whose first line names the columns %s", noun, strings.Join(required, ", "))
			}
		case len(cells) != len(r.columns):
			return r.at.Errorf("the row has %d fields, and the first line %d", len(cells), len(r.columns))
		default:
			read(r)
		}
	}
	return r.err
}

func (r *row) fail(column, cause string) {
	if r.err == nil {
		r.err = r.at.Errorf("%s is %.40q: %s", column, r.text(column), cause)
	}
}

// text is empty for a column that is absent, or that pandas wrote as missing.
func (r *row) text(column string) string {
	if i := slices.Index(r.columns, column); i >= 0 && !strings.EqualFold(r.cells[i], "nan") {
		return r.cells[i]
	}
	return ""
}

func (r *row) name(column string) string {
	name := r.text(column)
	if name == "" || r.names[name] {
		r.fail(column, "want a name that no other row has")
	}
	r.names[name] = true
	return name
}

// count takes 8.0 too, which is how pandas writes a column with gaps.
func (r *row) count(column string, most int64) int64 {
	value, err := strconv.ParseFloat(r.text(column), 64)
	if err != nil || value != math.Trunc(value) || value < 0 || value > float64(most) {
		r.fail(column, "want a whole number from 0 to "+strconv.FormatInt(most, 10))
		return 0
	}
	return int64(value)
}
