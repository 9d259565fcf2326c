package placement

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"github.com/preadmit/preadmit/pkg/gpus"
)

const (
	execPrefix     = "exec:"
	protocol       = 1
	defaultTimeout = 30 * time.Second
)

type wireRequest struct {
	MilliCPU    int64  `json:"milliCPU"`
	MemoryBytes int64  `json:"memoryBytes"`
	GPUs        int    `json:"gpus"`
	MilliPerGPU int    `json:"milliPerGPU"`
	Models      string `json:"models"`
}

type wireShape struct {
	wireRequest
	Pods int `json:"pods"`
}

type wireNode struct {
	ID              int    `json:"id"`
	Name            string `json:"name"`
	Model           string `json:"model"`
	FreeMilliCPU    int64  `json:"freeMilliCPU"`
	FreeMemoryBytes int64  `json:"freeMemoryBytes"`
	FreeGPUs        []int  `json:"freeGPUs"`
}

type greeting struct {
	Protocol     int         `json:"protocol"`
	Seed         int64       `json:"seed"`
	MostMilliCPU int64       `json:"mostMilliCPU"`
	MostMilliGPU int         `json:"mostMilliGPU"`
	Workload     []wireShape `json:"workload"`
}

type question struct {
	Name    string      `json:"name"`
	Pod     wireRequest `json:"pod"`
	Changed []wireNode  `json:"changed"`
	Fitting []int       `json:"fitting"`
}

// reply has Protocol after the greeting, and Node after a question.
type reply struct {
	Protocol       int     `json:"protocol"`
	TimeoutSeconds float64 `json:"timeoutSeconds"`
	Node           *int    `json:"node"`
	GPU            *int    `json:"gpu"`
}

// program asks in PreScore, and gives the node of the answer the only score.
type program struct {
	command string
	fail    func(error)
	in      io.Writer
	out     *bufio.Scanner
	// stop ends the program, and returns how it ended.
	stop    func() error
	timeout time.Duration
	// sent is what the program last heard of each node.
	sent map[string]sentNode
	gpu  *int
}

type sentNode struct {
	id         int
	generation int64
}

func programFactory(command string) frameworkruntime.PluginFactory {
	return func(ctx context.Context, _ runtime.Object, _ fwk.Handle) (fwk.Plugin, error) {
		env := EnvironmentOf(ctx)
		p := &program{command: command, fail: env.Fail, timeout: defaultTimeout, sent: map[string]sentNode{}}
		if err := p.start(ctx); err != nil {
			return nil, err
		}
		hello := greeting{protocol, env.Seed, env.MostMilliCPU, env.MostMilliGPU, []wireShape{}}
		for _, shape := range gpus.SortedRequests(env.Workload) {
			hello.Workload = append(hello.Workload, wireShape{wireRequest(shape), env.Workload[shape]})
		}
		answer, err := ask(ctx, p, hello)
		if err == nil && answer.Protocol != protocol {
			err = fmt.Errorf(`the program's first answer must be {"protocol": %d}`, protocol)
		}
		if answer.TimeoutSeconds > 0 {
			p.timeout = time.Duration(min(answer.TimeoutSeconds, 1e9) * float64(time.Second))
		}
		return p, err
	}
}

func (p *program) start(ctx context.Context) error {
	process := exec.Command("sh", "-c", "exec "+p.command)
	process.Stderr = os.Stderr
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	if err := cmp.Or(inErr, outErr, process.Start()); err != nil {
		return err
	}
	p.in = in
	p.out = bufio.NewScanner(out)
	// The end of its input tells a program to finish. One that does not is killed.
	p.stop = sync.OnceValue(func() error {
		_ = in.Close() // it may have ended already
		defer time.AfterFunc(time.Second, func() { _ = process.Process.Kill() }).Stop()
		return process.Wait()
	})
	context.AfterFunc(ctx, func() { _ = p.stop() })
	return nil
}

func ask[T greeting | question](ctx context.Context, p *program, message T) (answer reply, _ error) {
	heard := make(chan bool, 1)
	go func() {
		_ = json.NewEncoder(p.in).Encode(message) // a program that has ended is found out by reading
		heard <- p.out.Scan()
	}()
	select {
	case <-ctx.Done():
		return answer, context.Cause(ctx)
	case <-time.After(p.timeout):
		_ = p.stop()
		return answer, fmt.Errorf("the program gave no answer in %v; it must flush its output after each line", p.timeout)
	case ok := <-heard:
		if !ok {
			return answer, fmt.Errorf("the program ended without an answer: %w", cmp.Or(p.out.Err(), p.stop(), errors.New("exit status 0")))
		}
	}
	if err := json.Unmarshal(p.out.Bytes(), &answer); err != nil {
		return answer, fmt.Errorf("the program answered %.80q, and one JSON object is wanted; print anything else to standard error", p.out.Text())
	}
	return answer, nil
}

func (p *program) Name() string                       { return execPrefix + p.command }
func (*program) ScoreExtensions() fwk.ScoreExtensions { return nil }

func (p *program) PreScore(ctx context.Context, state fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) *fwk.Status {
	chosen, err := p.choose(ctx, pod, nodes)
	if err != nil && p.fail != nil {
		p.fail(fmt.Errorf("%s: pod %s: %w", p.Name(), pod.Name, err))
	}
	state.Write(execPrefix, remembered[string]{chosen})
	return fwk.AsStatus(err)
}

func (p *program) choose(ctx context.Context, pod *v1.Pod, nodes []fwk.NodeInfo) (nodeName string, _ error) {
	q := question{Name: pod.Name, Pod: wireRequest(RequestOf(pod)), Changed: []wireNode{}, Fitting: make([]int, len(nodes))}
	for i, info := range nodes {
		sent, known := p.sent[info.Node().Name]
		if !known {
			sent.id = len(p.sent)
		}
		q.Fitting[i] = sent.id
		if !known || sent.generation != info.GetGeneration() {
			n := NodeOf(info)
			p.sent[n.Name] = sentNode{sent.id, info.GetGeneration()}
			q.Changed = append(q.Changed, wireNode{sent.id, n.Name, n.Model, n.FreeMilliCPU, n.FreeMemoryBytes, append([]int{}, n.FreeGPUs...)})
		}
	}
	answer, err := ask(ctx, p, q)
	p.gpu = answer.GPU
	switch {
	case err != nil:
		return "", err
	case answer.Node == nil:
		return "", errors.New(`the program's answer has no "node"`)
	case !slices.Contains(q.Fitting, *answer.Node):
		return "", fmt.Errorf("the program chose node %d, which is not among those that fit", *answer.Node)
	}
	return nodes[slices.Index(q.Fitting, *answer.Node)].Node().Name, nil
}

func (*program) Score(_ context.Context, state fwk.CycleState, _ *v1.Pod, node fwk.NodeInfo) (int64, *fwk.Status) {
	chosen, status := recall[string](state, execPrefix)
	if chosen == node.Node().Name {
		return fwk.MaxScore, nil
	}
	return 0, status
}

func (p *program) ChooseGPU(request Request, node *Node) int {
	if p.gpu != nil {
		return *p.gpu
	}
	return node.TightestGPU(request)
}
