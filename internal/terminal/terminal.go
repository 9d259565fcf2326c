// Package terminal keeps text from users' files from acting on a terminal.
package terminal

import (
	"strconv"
	"strings"
	"unicode"
)

// Escape spells out every character that does not print, as Go would: \x1b, \n, \u202e.
func Escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			escaped.WriteRune(r)
		} else {
			escaped.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return escaped.String()
}
