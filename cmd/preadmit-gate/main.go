// Command preadmit-gate is an admission webhook that keeps every scheduler from
// binding a pod that its kubelet would reject.
package main

import (
	"os"

	"github.com/preadmit/preadmit/cmd/preadmit-gate/internal/gate"
)

func main() { os.Exit(gate.Main()) }
