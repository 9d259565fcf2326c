package openb

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/preadmit/preadmit/internal/document"
	"github.com/preadmit/preadmit/simulator/source/files"
)

// row is one line of a CSV file. It keeps its first fault, so that reading a cell needs no error handling.
type row struct {
	at             document.Position
	columns, cells []string
	names          map[string]bool
	err            error
}

func eachRow(f files.File, noun string, required []string, read func(*row)) error {
	limited := &io.LimitedReader{R: f, N: document.MaxFileSize + 1}
	lines := csv.NewReader(limited)
	lines.FieldsPerRecord = -1 // checked below, so that a blank line may be short
	start, _ := f.Peek(f.Buffered())
	if i := bytes.IndexAny(start, ",;\t"); i >= 0 { // a spreadsheet may save any of these
		lines.Comma = rune(start[i])
	}
	r := &row{at: document.Position{File: f.Name}, names: map[string]bool{}}
	for r.err == nil {
		cells, err := lines.Read()
		syntax := (*csv.ParseError)(nil)
		switch {
		case limited.N == 0 || len(r.names) > mostRows:
			return document.Position{File: f.Name}.Errorf("larger than the limit of %d MiB and %d rows", document.MaxFileSize>>20, mostRows)
		case errors.Is(err, io.EOF):
			return nil
		case errors.As(err, &syntax):
			return document.Position{File: f.Name, Line: syntax.Line}.Errorf("%w", syntax.Err)
		case err != nil:
			return r.at.Errorf("%w", err)
		}
		r.at.Line, _ = lines.FieldPos(0)
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		r.cells = cells
		switch {
		case strings.Join(cells, "") == "":
		case r.columns == nil:
			for _, cell := range cells {
				r.columns = append(r.columns, strings.ToLower(cell))
			}
			if slices.ContainsFunc(required, func(column string) bool { return !slices.Contains(r.columns, column) }) {
				return r.at.Errorf("want %s, whose first line names the columns %s", noun, strings.Join(required, ", "))
			}
		case len(cells) != len(r.columns):
			return r.at.Errorf("the row has %d fields, and the first line %d", len(cells), len(r.columns))
		default:
			read(r)
		}
	}
	return r.err
}

func (r *row) fail(column, cause string) {
	if r.err == nil {
		r.err = r.at.Errorf("%s is %.40q: %s", column, r.text(column), cause)
	}
}

// text returns a cell. It returns "" for a column that is absent, and for what pandas writes for a missing value.
func (r *row) text(column string) string {
	if i := slices.Index(r.columns, column); i >= 0 && !strings.EqualFold(r.cells[i], "nan") {
		return r.cells[i]
	}
	return ""
}

func (r *row) name(column string) string {
	name := r.text(column)
	if name == "" || r.names[name] {
		r.fail(column, "want a name that no other row has")
	}
	r.names[name] = true
	return name
}

// count returns a cell as a whole number. It accepts 8.0, which is how pandas writes a column with gaps.
func (r *row) count(column string, most int64) int64 {
	value, err := strconv.ParseFloat(r.text(column), 64)
	if err != nil || value != math.Trunc(value) || value < 0 || value > float64(most) {
		r.fail(column, "want a whole number from 0 to "+strconv.FormatInt(most, 10))
		return 0
	}
	return int64(value)
}

func (r *row) models(column string) string {
	return strings.Join(slices.Compact(slices.Sorted(strings.SplitSeq(r.text(column), "|"))), "|")
}
