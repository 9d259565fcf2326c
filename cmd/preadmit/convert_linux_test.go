package main_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// longAuditLog repeats the pods and nodes of a real log under new names, a
// minute apart, until it has that many bytes. It returns the file and how many bindings it holds.
func longAuditLog(b *testing.B, size int) (string, int) {
	b.Helper()
	unzipped, err := gzip.NewReader(strings.NewReader(read(b, checkout, "test/replay/testdata/audit.log.gz")))
	if err != nil {
		b.Fatal(err)
	}
	original, err := io.ReadAll(unzipped)
	if err != nil {
		b.Fatal(err)
	}
	const minute, bindingURI = "2006-01-02T15:04", `/binding",`
	start := time.Date(2026, 12, 25, 21, 45, 0, 0, time.UTC)
	events := strings.Join(regexp.MustCompile(`.*"objectRef":\{"resource":"(pods|nodes)".*\n`).FindAllString(string(original), -1), "")
	events = regexp.MustCompile(`\b(old|new-\d|(agent|web-\w{10})-\w{5})\b`).ReplaceAllString(events, "${1}-<copy>")
	events = regexp.MustCompile(`"(auditID|uid)":"\w{8}`).ReplaceAllString(events, `"${1}":"<copy>`)

	file, err := os.Create(filepath.Join(b.TempDir(), "audit.log"))
	if err != nil {
		b.Fatal(err)
	}
	written, err := file.Write(original)
	copies := 1
	for ; written < size && err == nil; copies++ {
		later := start.Add(time.Duration(copies) * time.Minute)
		var n int
		n, err = file.WriteString(strings.NewReplacer("<copy>", fmt.Sprintf("%08d", copies), start.Format(minute), later.Format(minute)).Replace(events))
		written += n
	}
	if closing := file.Close(); err != nil || closing != nil {
		b.Fatal(err, closing)
	}
	return file.Name(), copies * strings.Count(events, bindingURI)
}

// BenchmarkConvert converts an audit log of 250 MB, and then one of 1 GB.
func BenchmarkConvert(b *testing.B) {
	var small time.Duration
	for _, megabytes := range []int{250, 1000} {
		b.Run(fmt.Sprint(megabytes, "MB"), func(b *testing.B) {
			log, bindings := longAuditLog(b, megabytes*1e6)
			var peakKiB int64
			for b.Loop() {
				command := exec.CommandContext(b.Context(), "preadmit", "convert", log, "--out", log+".trace")
				if output, err := command.CombinedOutput(); err != nil {
					b.Fatalf("%v\n%s", err, output)
				}
				peakKiB = max(peakKiB, command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
			}
			if kept := strings.Count(read(b, log+".trace"), `"bind":`); kept != bindings {
				b.Fatalf("the trace has %d of %d bindings", kept, bindings)
			}
			each := b.Elapsed() / time.Duration(b.N)
			b.ReportMetric(float64(peakKiB)/1024, "peak-MiB")
			if small > 0 {
				b.ReportMetric(float64(each)/float64(small), "times-as-long")
			}
			small = each
		})
	}
}
