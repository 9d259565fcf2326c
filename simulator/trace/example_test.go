package trace_test

import (
	"fmt"
	"log"
	"time"

	"github.com/preadmit/preadmit/simulator/trace"
)

func ExampleTrace_AddDocument() {
	var t trace.Trace
	err := t.AddDocument(trace.Document{JSON: []byte(`{"at": "10s", "delete": {"kind": "Node", "name": "spare"}}`)})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(t.Steps[0].Delete.Name, "leaves at", time.Duration(t.Steps[0].At))
	// Output: spare leaves at 10s
}
