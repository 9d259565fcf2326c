package terminal_test

import (
	"testing"

	"github.com/preadmit/preadmit/internal/terminal"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		`naïve "pod" a\b`: `naïve "pod" a\b`,
		"\x1b[2Jgone\r\n": `\x1b[2Jgone\r\n`,
		"abc\u202edef":    `abc\u202edef`,
		"\u009b31m":       `\u009b31m`,
	} {
		if got := terminal.Escape(text); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}
