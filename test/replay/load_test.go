package replay_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/preadmit/preadmit/simulator"
)

func TestAFileAsPeopleSaveItGivesTheSameResult(t *testing.T) {
	data, err := os.ReadFile("../../simulator/testdata/v1/trace.yaml")
	clean := string(data)
	utf16, encodeErr := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, zipErr := io.WriteString(zipper, clean)
	if err := errors.Join(err, encodeErr, zipErr, zipper.Close()); err != nil {
		t.Fatal(err)
	}
	replayText := func(text string) runs {
		trace, err := simulator.Load(simulator.Sources{Names: []string{"-"}, Stdin: strings.NewReader(text)})
		if err != nil {
			t.Fatal(err)
		}
		return replay(t, trace, simulator.Plugin, 1)
	}
	want := replayText(clean)
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"byte-order mark": "\ufeff" + clean,
		"UTF-16":          utf16,
		"gzip":            zipped.String(),
		"empty documents": "---\n" + strings.ReplaceAll(clean, "---\n", "--- # note\n# nothing\n---\n") + "---\n",
	} {
		if diff := cmp.Diff(want, replayText(text)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
