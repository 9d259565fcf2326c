package instances

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/preadmit/preadmit/internal/document"
	"github.com/preadmit/preadmit/simulator/trace"
)

// Prices holds the price of an hour, by the name of a type or a pool in lower case.
type Prices map[string]float64

// Read takes a .csv file with a name and a price in each row, or else YAML or JSON that maps one to the other.
func (p Prices) Read(name string, r io.Reader) error {
	if strings.EqualFold(filepath.Ext(strings.TrimSuffix(name, ".gz")), ".csv") {
		return eachRow(name, r, func(first bool, row []string) error {
			if len(row) != 2 {
				return errors.New("want two columns, as in m6i.xlarge,0.192")
			} else if first && !strings.ContainsAny(row[1], "0123456789") { // a heading
				return nil
			}
			return p.set(row[0], row[1])
		})
	}
	return document.Each(name, r, func(doc document.Document) error {
		var given map[string]json.RawMessage
		err := json.Unmarshal(doc.JSON, &given)
		for _, key := range slices.Sorted(maps.Keys(given)) {
			err = cmp.Or(err, p.set(key, strings.Trim(string(given[key]), `"`)))
		}
		if err != nil {
			return doc.Position().Errorf("%w", err)
		}
		return nil
	})
}

func (p Prices) set(name, text string) error {
	price, err := amount(text)
	if earlier, repeated := p[strings.ToLower(name)]; err == nil && repeated && earlier != price {
		err = errors.New("it has another price already")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	p[strings.ToLower(name)] = price
	return nil
}

// Of returns the price under a pool's name, or else under its instance type, or nil.
func (p Prices) Of(pool trace.NodePool) *float64 {
	for _, name := range []string{pool.Name, pool.Template.Labels[v1.LabelInstanceTypeStable]} {
		if price, ok := p[strings.ToLower(name)]; ok {
			return &price
		}
	}
	return pool.PricePerHour
}
