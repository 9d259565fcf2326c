package report_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/go-logr/logr"
	"k8s.io/klog/v2"

	"github.com/preadmit/preadmit/simulator"
	"github.com/preadmit/preadmit/simulator/report"
)

type page struct {
	*testing.T
	browser context.Context
}

// open shows a report in Chromium. A script's exception, or a request for anything but the file, fails the test.
func open(t *testing.T, result *simulator.Result) page {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil || testing.Short() {
		t.Skip("needs chromium on the PATH")
	}
	var html bytes.Buffer
	p := page{T: t}
	file := filepath.Join(t.TempDir(), "report.html")
	p.must(report.HTML(&html, result))
	p.must(os.WriteFile(file, html.Bytes(), 0o600))

	ctx, stop := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(stop)
	ctx, stop = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WindowSize(1280, 1000))...)
	t.Cleanup(stop)
	p.browser, stop = chromedp.NewContext(ctx)
	t.Cleanup(stop)
	var faults sync.Map
	p.do()
	p.must(chromedp.Listen(p.browser, func(event any) {
		if thrown, ok := event.(*runtime.EventExceptionThrown); ok {
			faults.Store(thrown.ExceptionDetails.Text, true)
		} else if sent, ok := event.(*network.EventRequestWillBeSent); ok && sent.Request.URL != "file://"+file {
			faults.Store("a request for "+sent.Request.URL, true)
		}
	}))
	t.Cleanup(func() {
		for fault := range faults.Range {
			t.Error(fault)
		}
	})
	p.do(chromedp.Navigate("file://" + file))
	return p
}

func (p page) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p page) do(actions ...chromedp.Action[chromedp.Void]) {
	p.Helper()
	p.must(chromedp.Do(p.browser, actions...))
}

func (p page) count(selector string) int {
	n, err := chromedp.Run(p.browser, chromedp.Evaluate[int](fmt.Sprintf("document.querySelectorAll(%q).length", selector)))
	p.must(err)
	return n
}

func (p page) wantText(selector, want string) {
	p.Helper()
	got, err := chromedp.Run(p.browser, chromedp.Text(chromedp.CSS(selector)))
	p.must(err)
	if !strings.Contains(got, want) {
		p.Errorf("%s lacks %q: %.1000q", selector, want, got)
	}
}

func demo(t *testing.T) *simulator.Result {
	t.Helper()
	rollout, err := simulator.Load(simulator.Sources{Names: []string{"rollout"}})
	if err != nil {
		t.Fatal(err)
	}
	result, err := simulator.Replay(klog.NewContext(t.Context(), logr.Discard()), rollout, []simulator.Options{{Policy: simulator.Stock, Seed: 1, Detail: true}, {Policy: simulator.Plugin, Seed: 1, Detail: true}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestTheReportShowsARejectionFromBothSides(t *testing.T) {
	result := demo(t)
	p := open(t, result)
	rejections := result.Runs[0].Rejections
	p.wantText("#summary", fmt.Sprintf("Rejected by a kubelet\t%d\t0", len(rejections)))
	p.wantText("#books", "7931m")
	p.wantText("#books", "21m too much")
	p.wantText("#books .differs", "not seen")
	charts := p.count("#states svg")
	marks := p.count("line.rejected")
	if charts != 2 || marks != len(rejections) {
		t.Errorf("got %d charts and %d marks", charts, marks)
	}
	last := rejections[len(rejections)-1]
	p.do(chromedp.SendKeys(chromedp.CSS("#filter"), last.Node), chromedp.Click(chromedp.CSS(".lane:first-child line.rejected:last-of-type")))
	p.wantText("#books", last.Pod)
}

func TestNamesStayTextInTheReport(t *testing.T) {
	const markup = `</script><img src=x onerror="throw 1"><!--`
	result := demo(t)
	run := &result.Runs[0]
	result.Description = markup
	result.Notes = []string{markup}
	run.Detail.Nodes[0].Name = markup
	run.Detail.Books[0].Entries[0].Pod = markup
	run.Rejections[0].Pod = markup
	run.Rejections[0].Node = markup
	run.Rejections[0].Message = markup
	p := open(t, result)
	for _, selector := range []string{"h1 + p", "li", "#message", "#choice", "#books", "#rows"} {
		p.wantText(selector, markup)
	}
	if p.count("img") > 0 {
		t.Error("a name became an element")
	}
}

func TestTheReportDrawsOnlyTheLanesInSight(t *testing.T) {
	result := demo(t)
	for _, run := range result.Runs {
		for i := len(run.Detail.Nodes); i < 5000; i++ {
			node := *run.Detail.Nodes[0]
			node.Name = fmt.Sprint("z-", i)
			run.Detail.Nodes = append(run.Detail.Nodes, &node)
		}
	}
	p := open(t, result)
	p.wantText("#count", "5000 of 5000 nodes")
	p.do(chromedp.Evaluate[chromedp.Void](`document.getElementById("lanes").scrollTo(0, 1e6)`), chromedp.WaitReady(chromedp.CSS(`.lane span[title="z-4999"]`)))
	if elements := p.count("*"); elements > 1000 {
		t.Errorf("the page has %d elements", elements)
	}
	p.do(chromedp.SendKeys(chromedp.CSS("#filter"), "z-2500"))
	p.wantText("#count", "1 of 5000 nodes")
	p.wantText("#rows", "z-2500")
}

func (p page) expect(script string) {
	p.Helper()
	holds, err := chromedp.Run(p.browser, chromedp.Evaluate[bool](script))
	p.must(err)
	if !holds {
		p.Error("false:", script)
	}
}

func TestTheReportFitsEveryWidthWithLongNames(t *testing.T) {
	result := demo(t)
	long := strings.Repeat("averylongname", 15)
	run := &result.Runs[0]
	run.Detail.Nodes[0].Name = long
	run.Detail.Books[0].Entries[0].Pod = long
	run.Workloads[0].Name = "Deployment/shop/" + long
	run.Rejections[0].Pod = long
	run.Rejections[0].Node = long
	run.Detail.Pods[0].Name = long
	run.Detail.Pods[0].Node = long
	p := open(t, result)
	for _, width := range []int64{390, 600, 820, 1000, 1160, 1400} {
		p.do(chromedp.EmulateViewport(width, 900))
		p.expect(fmt.Sprintf(`innerWidth == %d && document.documentElement.scrollWidth <= innerWidth`, width))
		p.expect(`["summary", "books"].map(byId).every((table) => table.offsetWidth <= table.parentElement.clientWidth + 1)`)
	}
}

func TestTheReportWorksByKeyboardAndWithBack(t *testing.T) {
	result := demo(t)
	p := open(t, result)
	rejections := result.Runs[0].Rejections
	p.do(chromedp.SendKeys(chromedp.CSS("#choice"), kb.ArrowDown))
	p.wantText("#books", rejections[1].Pod)
	p.do(chromedp.Evaluate[chromedp.Void](`history.back()`), chromedp.WaitReady(chromedp.CSS(`#choice option[value="0"]:checked`)))
	p.wantText("#message", rejections[0].Pod)
	p.do(chromedp.SendKeys(chromedp.CSS("#search"), rejections[2].Pod))
	p.wantText("#message", rejections[2].Pod)
	if p.count("#choice optgroup option") != 1 {
		t.Error("the search leaves other rejections")
	}
	p.do(chromedp.SendKeys(chromedp.CSS("#node"), rejections[0].Node))
	p.wantText("#tenants", "2500m")
	p.do(chromedp.SendKeys(chromedp.CSS("#time"), kb.Home))
	p.wantText("#tenants", "not there")
	p.wantText("#nodes", "up to 15 nodes")
	p.wantText("#meanings", "unmodified")
}

func TestTheReportFollowsDarkMode(t *testing.T) {
	p := open(t, demo(t))
	for scheme, isDark := range map[string]bool{"dark": true, "light": false} {
		_, err := chromedp.Call(p.browser, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
		p.must(err)
		p.expect(fmt.Sprintf(`((style, red = (colour) => +colour.match(/\d+/)[0]) => red(style.backgroundColor) < red(style.color))(getComputedStyle(document.body)) == %v`, isDark))
	}
}

func TestARejectionThatIsNotAboutAResourceHasNoSums(t *testing.T) {
	result := demo(t)
	rejection := &result.Runs[0].Rejections[0]
	rejection.Reason = "SysctlForbidden"
	rejection.Resource = ""
	rejection.Unseen = nil
	p := open(t, result)
	p.wantText("#why", "does not make this check")
	if p.count("#books tr") > 0 {
		t.Error("it has a table")
	}
}
