package main_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/yaml"

	"github.com/preadmit/preadmit/internal/walkthrough"
)

const checkout = "../.."

func read(tb testing.TB, path ...string) string {
	tb.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		tb.Fatal(err)
	}
	return string(text)
}

func write(t *testing.T, folder, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func runIn(t *testing.T, folder, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir = folder
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, &stderr)
	}
	return string(output)
}

func TestTheReadmeShowsTheDemosRealOutput(t *testing.T) {
	output := runIn(t, ".", "preadmit", "replay")
	if shown := regexp.MustCompile("(?s)```text\n(.*?)```").FindStringSubmatch(read(t, checkout, "README.md")); shown == nil || shown[1] != output {
		t.Errorf("the README's first text block should be:\n%s", output)
	}
}

func TestThePlannersWalkThrough(t *testing.T) {
	folder := t.TempDir()
	walkthrough.Run(t, checkout, "docs/plan/capacity.md", folder)
	if !strings.Contains(read(t, folder, "assumptions.yaml"), "pricePerHour: null") || !strings.Contains(read(t, folder, "rollout.html"), "general-0") {
		t.Error("the files are not what the page says")
	}
}

// smallOpenB returns a folder with made-up lists under the public ones' names.
func smallOpenB(t *testing.T) string {
	t.Helper()
	folder := t.TempDir()
	nodes := "sn,cpu_milli,memory_mib,gpu,model\n"
	pods := "name,cpu_milli,memory_mib,num_gpu,gpu_milli\n"
	for i := range 12 {
		nodes += fmt.Sprintf("node-%d,64000,262144,%d,T4\n", i, 2+i%3*2)
		pods += fmt.Sprintf("pod-%d,4000,8192,1,%d\n", i, 250+i%4*250)
	}
	write(t, folder, "openb_node_list_gpu_node.csv", nodes)
	write(t, folder, "openb_pod_list_default.csv", pods)
	return folder
}

func TestTheResearchersWalkThrough(t *testing.T) {
	folder := smallOpenB(t)
	output := walkthrough.Run(t, checkout, "docs/research/placements.md", folder)
	if !regexp.MustCompile(`fgd +\d+\.\d\d% +\S+ +10 `).MatchString(output) || !strings.Contains(read(t, folder, "curves.svg"), ">best-fit") ||
		!strings.Contains(read(t, folder, "pods.csv"), "\nfgd,51,0,pod-") {
		t.Error(output)
	}
}

func TestAPythonPlacementIsComparedOnBothTraces(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("needs python3")
	}
	folder := smallOpenB(t)
	instances := "instance_sn,app_name,cpu_request,gpu_request,memory_request,max_instance_per_node,creation_time,scheduled_time,deletion_time\n"
	for i := range 40 {
		instances += fmt.Sprintf("i%d,app%d,32,%d,120.0,4,%d,%[4]d,%d\n", i, i%3, i%2, 10*i, 10*i+200)
	}
	write(t, folder, "disaggregated_DLRM_trace.csv", instances)
	output := walkthrough.Run(t, checkout, "docs/research/programs.md", folder)
	if len(regexp.MustCompile(`best_fit.py +\d.*\nfgd +\d`).FindAllString(output, -1)) != 2 {
		t.Error(output)
	}
	for _, plot := range []string{"openb.svg", "dlrm.svg"} {
		if !strings.Contains(read(t, folder, plot), "best_fit.py") {
			t.Errorf("%s lacks the placement", plot)
		}
	}
	output = runIn(t, folder, "python3", "examples/placement/environment.py", "openb", "--nodes", "openb_node_list_gpu_node.csv", "--pods", "openb_pod_list_default.csv")
	if !regexp.MustCompile(`^first fit placed [1-9]\d+ pods and 4\d\.\d\d GPUs`).MatchString(output) {
		t.Error(output)
	}
}

func TestTheExampleAddsAPlacementFromAnotherModule(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a program")
	}
	folder := smallOpenB(t)
	here, err := filepath.Abs(checkout)
	if err != nil {
		t.Fatal(err)
	}
	write(t, folder, "main.go", read(t, checkout, "examples/placement/main.go"))
	write(t, folder, "go.sum", read(t, checkout, "go.sum"))
	runIn(t, folder, "go", "mod", "init", "example.com/mine")
	runIn(t, folder, "go", "mod", "edit", "-require", "github.com/preadmit/preadmit@v0.0.0", "-replace", "github.com/preadmit/preadmit="+here)
	runIn(t, folder, "go", "mod", "tidy")
	output := runIn(t, folder, "go", "run", ".", "openb_node_list_gpu_node.csv", "openb_pod_list_default.csv")
	if !regexp.MustCompile(`keep-whole +\d+\.\d\d% .*\nbest-fit .*\nfgd `).MatchString(output) {
		t.Error(output)
	}
}

func TestTheShippedJobsShardsMergeToOneSweep(t *testing.T) {
	var job batchv1.Job
	if err := yaml.UnmarshalStrict([]byte(read(t, checkout, "manifests/sweep-job.yaml")), &job); err != nil {
		t.Fatal(err)
	}
	input := filepath.Join(checkout, "examples/planning")
	logs := t.TempDir()
	args := job.Spec.Template.Spec.Containers[0].Args
	whole := args[: len(args)-1 : len(args)-1]
	shard := args[len(args)-1]
	for i := range *job.Spec.Completions {
		write(t, logs, fmt.Sprint(i, ".log"), runIn(t, input, "preadmit", append(whole, strings.ReplaceAll(shard, "$(JOB_COMPLETION_INDEX)", fmt.Sprint(i)))...))
	}
	merged := runIn(t, logs, "preadmit", "merge", ".", "-o", "json")
	single := runIn(t, input, "preadmit", append(whole, "-o", "json")...)
	if merged != single {
		t.Errorf("merged:\n%s\nin one run:\n%s", merged, single)
	}
}
