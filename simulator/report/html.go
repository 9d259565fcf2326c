package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"strings"

	"github.com/preadmit/preadmit/simulator"
)

var (
	//go:embed page/page.html
	pageHTML string
	//go:embed page/page.css
	pageCSS string
	//go:embed page/page.js
	pageJS string
)

// HTML writes one page that needs nothing else. Its charts show the first run of
// each policy that has its Detail.
func HTML(w io.Writer, result *simulator.Result) error {
	page, err := template.New("report").Parse(pageHTML)
	if err != nil {
		return err
	}
	policies := byPolicy(result.Runs)
	var remarks strings.Builder
	for _, runs := range policies {
		writeRemarks(&remarks, runs, result.Recording)
	}
	// Only this script may run, and it can load nothing.
	hash := sha256.Sum256([]byte(pageJS))
	return page.Execute(w, struct {
		Description, Policy string
		Summary             [][]string
		Remarks, Notes      []string
		Charts              charts
		Style               template.CSS
		Script              template.JS
	}{
		Description: result.Description, Summary: summary(policies), Charts: chartsOf(policies), Notes: Notes(result),
		Remarks: strings.FieldsFunc(remarks.String(), func(r rune) bool { return r == '\n' }),
		Policy:  "default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'",
		Style:   template.CSS(pageCSS), Script: template.JS(pageJS),
	})
}
