package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/evloop/evloop/cmd/bench/internal/measure"
)

// The lines of a page between which the summary stands.
const (
	summaryBegins = "<!-- The benchmark's -publish flag writes from here -->\n"
	summaryEnds   = "<!-- to here. -->\n"
)

// Insert returns page with the summary in place of the last one.
func (r *Report) Insert(page string) (string, error) {
	before, rest, _ := strings.Cut(page, summaryBegins)
	_, after, found := strings.Cut(rest, summaryEnds)
	if !found {
		return "", errors.New("the page lacks the two comments that mark the place for the figures")
	}
	return before + summaryBegins + r.summary() + summaryEnds + after, nil
}

// summary returns one row for each workload, by section. It is for the manual, so it has no target and no earlier commit.
func (r *Report) summary() string {
	var b strings.Builder
	fmt.Fprintf(&b, "\nMeasured on %s.\n", r.Machine)
	r.writeWarnings(&b)
	for rest := r.Results; len(rest) > 0; {
		section := rest[0].Section
		rows := [][]string{{"Workload", "evloop", "Compared with", "Ratio", "Ratios to the others"}}
		for ; len(rest) > 0 && rest[0].Section == section; rest = rest[1:] {
			rows = append(rows, rest[0].summary(r.Base))
		}
		fmt.Fprintf(&b, "\n### %s\n\n", section)
		writeCompactTable(&b, withoutEmptyColumns(rows))
	}
	return b.String() + "\n"
}

// summary compares the first entry with the best of the others in full, and with the rest in brief.
func (r Result) summary(base string) []string {
	first, headline := r.Entries[0], r.Metrics[0]
	figure, ok := first.spread(headline)
	if !ok {
		return []string{r.Title, notMeasured, "", "", ""}
	}
	type comparison struct {
		Entry
		ratio measure.Spread
	}
	var others []comparison
	for _, e := range r.Entries[1:] {
		if ratio, ok := first.over(e, headline); ok && e.Name != base {
			others = append(others, comparison{e, ratio})
		}
	}
	row := []string{r.Title, headline.Format(figure.Median)}
	if len(others) == 0 {
		return append(row, "", "", "")
	}
	slices.SortStableFunc(others, func(a, b comparison) int { return cmp.Compare(b.ratio.Median, a.ratio.Median) })
	best := others[0]
	theirs, _ := best.spread(headline)
	var rest []string
	for _, other := range others[1:] {
		rest = append(rest, escape(other.Name)+" "+formatRatio(other.ratio.Median))
	}
	return append(row, escape(best.Name)+", "+headline.Format(theirs.Median),
		"**"+formatSpread(best.ratio, formatRatio)+"**", strings.Join(rest, ", "))
}

// withoutEmptyColumns drops the columns that have nothing under their heading.
func withoutEmptyColumns(rows [][]string) [][]string {
	for column := len(rows[0]) - 1; column >= 0; column-- {
		if slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
			continue
		}
		for i := range rows {
			rows[i] = slices.Delete(rows[i], column, column+1)
		}
	}
	return rows
}

func writeCompactTable(b *strings.Builder, rows [][]string) {
	for n, row := range rows {
		fmt.Fprintf(b, "| %s |\n", strings.Join(row, " | "))
		if n == 0 {
			b.WriteString(strings.Repeat("|---", len(row)) + "|\n")
		}
	}
}
