// Command preadmit replays Kubernetes rollouts, to show which pods kubelets
// reject and what prevents it. It also works as kubectl-preadmit.
package main

import (
	"os"

	"github.com/preadmit/preadmit/cmd/preadmit/internal/cli"
)

func main() { os.Exit(cli.Main()) }
