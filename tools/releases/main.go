// Command releases prints what one release of Kubernetes counts for each pod on
// its standard input. Build it with that release's modfile, such as 1.36.mod.
package main

import (
	"encoding/json"
	"log"
	"os"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"
)

func main() {
	// The options come as JSON, since each release has other fields.
	var request struct {
		Options resource.PodResourcesOptions
		Pods    []*v1.Pod
	}
	if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil {
		log.Fatal(err)
	}
	var costs []v1.ResourceList
	for _, pod := range request.Pods {
		costs = append(costs, resource.PodRequests(pod, request.Options))
	}
	if err := json.NewEncoder(os.Stdout).Encode(costs); err != nil {
		log.Fatal(err)
	}
}
