// Package taints matches the keys of taints against patterns.
package taints

import (
	"slices"
	"strings"
)

// Matches reports whether a taint's key is among the patterns. One that ends in * is a prefix.
func Matches(patterns []string, key string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, wild := strings.CutSuffix(pattern, "*")
		return key == pattern || wild && strings.HasPrefix(key, prefix)
	})
}
