package report_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/report"
)

func ExampleCSV() {
	var text strings.Builder
	err := report.CSV(&text, &simulator.Result{Runs: []simulator.Run{{Policy: simulator.Stock, Seed: 7}}})
	if err != nil {
		log.Fatal(err)
	}
	for row := range strings.Lines(text.String()) {
		fmt.Println(strings.Split(row, ",")[:2])
	}
	// Output:
	// [policy seed]
	// [stock 7]
}
