package test_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// leadsSomewhere reports whether the file exists, and has a heading for the anchor if there is one.
func leadsSomewhere(t *testing.T, path, anchor string) bool {
	t.Helper()
	if _, err := os.Stat(path); err != nil || anchor == "" {
		return err == nil
	}
	dropped := regexp.MustCompile(`[^\w -]`)
	return slices.ContainsFunc(regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(read(t, path), -1), func(heading []string) bool {
		return strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-") == anchor
	})
}

func TestEveryLinkInTheManualLeadsSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*/*.md") // the pattern is well formed
	for _, page := range append(pages, "../README.md") {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if !leadsSomewhere(t, target, link[2]) {
				t.Errorf("%s has the broken link %s", page, link[0])
			}
		}
	}
}

func TestEveryAlertLinksToItsPartOfTheRunbook(t *testing.T) {
	const runbook = "docs/operate/runbook.md"
	alerts := strings.Split(read(t, "../manifests/alerts.yaml"), "- alert: ")[1:]
	for _, alert := range alerts {
		name := strings.ToLower(strings.Fields(alert)[0])
		if !strings.Contains(alert, "runbook: "+runbook+"#"+name+"\n") || !leadsSomewhere(t, "../"+runbook, name) {
			t.Errorf("%s has no runbook", name)
		}
	}
	if len(alerts) == 0 {
		t.Error("no alert was found")
	}
}
