package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/preadmit/preadmit/cmd/preadmit/internal/instances"
	"github.com/preadmit/preadmit/cmd/preadmit/internal/plan"
	"github.com/preadmit/preadmit/cmd/preadmit/internal/whatif"
	"github.com/preadmit/preadmit/simulator/source"
	"github.com/preadmit/preadmit/simulator/source/files"
	"github.com/preadmit/preadmit/simulator/trace"
)

// catalogFlags add to what is known of the clouds' machines.
type catalogFlags struct{ prices, file string }

func (f *catalogFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.prices, "prices", "", "a `file` with the hourly price of each type or pool: two columns in a .csv, or a map in YAML or JSON")
	flags.StringVar(&f.file, "instance-file", "", "a CSV `file` of further instance types")
}

func (f *catalogFlags) read(command *cobra.Command) (instances.Catalog, instances.Prices, error) {
	catalog, err := instances.Shipped()
	prices := instances.Prices{}
	return catalog, prices, cmp.Or(err, readIfNamed(command, f.file, catalog.Read), readIfNamed(command, f.prices, prices.Read))
}

func (f *catalogFlags) price(t *trace.Trace, prices instances.Prices) {
	for i, pool := range t.Pools {
		t.Pools[i].PricePerHour = prices.Of(pool)
		if f.prices != "" && t.Pools[i].PricePerHour == nil {
			t.Notes = append(t.Notes, fmt.Sprintf("%s: has no price for %s", f.prices, pool.Name))
		}
	}
}

// expandKarpenter gives a trace one pool for each instance type that its Karpenter NodePools allow.
func (f *catalogFlags) expandKarpenter(command *cobra.Command, t *trace.Trace) error {
	if len(t.KarpenterPools) == 0 && *f == (catalogFlags{}) {
		return nil
	}
	catalog, prices, err := f.read(command)
	if err != nil {
		return err
	}
	f.price(t, prices)
	if err := catalog.ExpandKarpenter(t, prices, plan.Zones(t)); err != nil {
		return err
	}
	source.ShareStaticPods(t)
	return nil
}

// instanceFlags describe pools by instance type.
type instanceFlags struct {
	catalogFlags
	types []string
	zones int
}

func (f *instanceFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringSliceVar(&f.types, "instance-type", nil, "add a pool of each of these types of EKS, GKE or AKS, such as m6i.xlarge, e2-standard-8 or Standard_D8s_v5")
	flags.IntVar(&f.zones, "zones", 0, "how many zones those pools span (default: the zones of the sources, or else one)")
	f.catalogFlags.addTo(command)
}

// addPools returns the trace with its own pools or inferred ones, and those of the flags.
func (f *instanceFlags) addPools(command *cobra.Command, t *trace.Trace) (*trace.Trace, error) {
	const mostZones = 26
	if f.zones < 0 || f.zones > mostZones || command.Flags().Changed("zones") && (f.zones == 0 || len(f.types) == 0) {
		return nil, badUsage("--zones needs --instance-type, and must be between 1 and %d", mostZones)
	}
	catalog, prices, err := f.read(command)
	if err != nil {
		return nil, err
	}
	t = whatif.Clone(plan.WithPools(t))
	zones := plan.Zones(t)
	wanted := cmp.Or(f.zones, len(zones), 1)
	for letter := 'a'; len(zones) < wanted; letter++ {
		zones = distinct(append(zones, "zone-"+string(letter)))
	}
	if len(f.types) > 0 && !source.HasNodes(t) {
		t.Notes = append(t.Notes, "the service's own pods, such as kube-proxy and DNS, need room too; add their manifests to count them")
	}
	for _, name := range distinct(f.types) {
		found, err := catalog.Find(name)
		if err != nil {
			return nil, badUsage("--instance-type: %w", err)
		} else if slices.ContainsFunc(t.Pools, func(p trace.NodePool) bool { return p.Name == found.Name }) {
			return nil, badUsage("--instance-type: there is a pool called %s already", found.Name)
		}
		t.Pools = append(t.Pools, found.Pool(zones[:wanted]))
	}
	f.price(t, prices)
	return t, nil
}

func readIfNamed(command *cobra.Command, name string, read func(name string, r io.Reader) error) error {
	if name == "" {
		return nil
	}
	walker := walkerFor(command)
	return walker.Walk(name, func(f files.File) error { return read(f.Name, f) })
}
