package scenarios_test

import (
	"fmt"
	"strings"

	"github.com/preadmit/preadmit/simulator/scenarios"
)

func ExampleGet() {
	text, found := scenarios.Get("overhead")
	fmt.Println(found, strings.Contains(text, "kind: RuntimeClass"))
	// Output: true true
}
