package table_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/preadmit/preadmit/internal/table"
)

func TestNamesStayTextInCSV(t *testing.T) {
	var out strings.Builder
	rows := [][]string{{"=1+1", " @SUM(A1)", "-1+1"}, {"-1.5", "+x", "a,\"b\""}, {"\t=1", "\x1b[2J", "web"}}
	want := "a,b,c\n'=1+1,' @SUM(A1),'-1+1\n-1.5,'+x,\"a,\"\"b\"\"\"\n\\t=1,\\x1b[2J,web\n"
	if err := table.CSV(&out, []string{"a", "b", "c"}, slices.Values(rows)); err != nil || out.String() != want {
		t.Errorf("got %q, %v", out.String(), err)
	}
}

func TestARareEventIsNotShownAsNone(t *testing.T) {
	if got := []string{table.Number(0), table.Number(0.001), table.Number(1.239)}; !slices.Equal(got, []string{"0", "<0.01", "1.24"}) {
		t.Error(got)
	}
}
