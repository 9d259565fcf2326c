// Package instances knows the clouds' machines, and what each managed service
// leaves of one for pods. docs/plan/manifests.md gives the rules and their sources.
package instances

import (
	_ "embed"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/preadmit/preadmit/simulator/trace"
)

//go:embed types.csv
var shipped string

var columns = []string{"name", "service", "arch", "cpus", "memory_gib", "gpus", "max_pods"}

// Type is one machine, as one service runs it.
type Type struct {
	Name, Service, Arch string
	CPUs, MemoryGiB     float64
	GPUs, MaxPods       int64
}

// Catalog holds types by their names in lower case.
type Catalog map[string]Type

// Shipped returns the common types of AWS, Google Cloud and Azure.
func Shipped() (Catalog, error) {
	c := Catalog{}
	return c, c.Read("types.csv", strings.NewReader(shipped))
}

// Read adds or replaces the types of a CSV file.
func (c Catalog) Read(name string, r io.Reader) error {
	return eachRow(name, r, func(first bool, row []string) error {
		if first && !slices.Equal(row, columns) || len(row) != len(columns) {
			return fmt.Errorf("want the columns %s", strings.Join(columns, ","))
		} else if first {
			return nil
		}
		var numbers [4]float64
		for i, text := range row[3:] {
			var err error
			numbers[i], err = amount(text)
			if err != nil {
				return fmt.Errorf("%s: %w", columns[3+i], err)
			}
		}
		t := Type{row[0], strings.ToLower(row[1]), row[2], numbers[0], numbers[1], int64(numbers[2]), int64(numbers[3])}
		if _, known := services[t.Service]; !known {
			return fmt.Errorf("service: want one of %s", strings.Join(slices.Sorted(maps.Keys(services)), ", "))
		}
		if has := t.allocatable(); has.Cpu().Sign() <= 0 || has.Memory().Sign() <= 0 || t.MaxPods == 0 {
			return errors.New("the machine leaves nothing for pods")
		}
		c[strings.ToLower(t.Name)] = t
		return trace.Prepare(new(t.Pool(nil)).NewNode(new(t.Pool(nil)).NodeName("0"), ""))
	})
}

// Find returns the type of this name. If there is none, the error suggests the types of the same family.
func (c Catalog) Find(name string) (Type, error) {
	name = strings.ToLower(strings.TrimSpace(name))
	if t, ok := c[name]; ok {
		return t, nil
	}
	family, _, _ := strings.Cut(strings.ReplaceAll(name, "-", "."), ".")
	var similar []string
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if strings.HasPrefix(strings.ReplaceAll(key, "-", "."), family+".") {
			similar = append(similar, c[key].Name)
		}
	}
	if len(similar) > 0 {
		return Type{}, fmt.Errorf("%q is not known; choose from %s, or add it with --instance-file", name, strings.Join(similar, ", "))
	}
	return Type{}, fmt.Errorf("%q is not known; add it with --instance-file", name)
}

// Pool returns an empty pool of the type.
func (t Type) Pool(zones []string) trace.NodePool {
	pool := trace.NodePool{Max: trace.MaxCopies, Zones: zones, Template: trace.NodeTemplate{
		Labels:      map[string]string{v1.LabelInstanceTypeStable: t.Name, v1.LabelArchStable: t.Arch, v1.LabelOSStable: string(v1.Linux)},
		Allocatable: t.allocatable(),
	}}
	pool.Name = t.Name
	return pool
}

func (t Type) allocatable() v1.ResourceList {
	s := services[t.Service]
	has := v1.ResourceList{
		v1.ResourceCPU:              *resource.NewMilliQuantity(int64(1000*t.CPUs-s.reservedMilliCPU(t)), resource.DecimalSI),
		v1.ResourceMemory:           *resource.NewQuantity(int64(1024*t.MemoryGiB*(1-s.hiddenMemory)-s.reservedMiB(t))<<20, resource.BinarySI),
		v1.ResourceEphemeralStorage: *resource.NewQuantity(s.ephemeralGiB<<30, resource.BinarySI),
		v1.ResourcePods:             *resource.NewQuantity(t.MaxPods, resource.DecimalSI),
	}
	if t.GPUs > 0 {
		has["nvidia.com/gpu"] = *resource.NewQuantity(t.GPUs, resource.DecimalSI)
	}
	return has
}

func amount(text string) (float64, error) {
	const most = 1e9
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || value < 0 || value > most {
		return 0, fmt.Errorf("want a number such as 0.5, and not %q", text)
	}
	return value, nil
}

// eachRow passes over blank rows, as spreadsheets leave them, and lines that start with #.
func eachRow(name string, r io.Reader, visit func(first bool, row []string) error) error {
	reader := csv.NewReader(io.LimitReader(r, trace.MaxFileSize))
	reader.Comment = '#'
	reader.FieldsPerRecord = -1
	reader.TrimLeadingSpace = true
	for first := true; ; {
		row, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return trace.Position{File: name}.Errorf("%w", err)
		}
		for i := range row {
			row[i] = strings.TrimSpace(row[i])
		}
		for len(row) > 0 && row[len(row)-1] == "" {
			row = row[:len(row)-1]
		}
		if line, _ := reader.FieldPos(0); len(row) > 0 {
			if err := visit(first, row); err != nil {
				return trace.Position{File: name, Line: line}.Errorf("%w", err)
			}
			first = false
		}
	}
}
