package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	return before + summaryBegins + r.Summary() + summaryEnds + after, nil
}

// Summary returns one row for each workload, by section, and then the targets that were not met.
func (r *Report) Summary() string {
	var b strings.Builder
	fmt.Fprintf(&b, "\nMeasured on %s.\n", r.Machine)
	r.writeWarnings(&b)
	for rest := r.Results; len(rest) > 0; {
		section := rest[0].Section
		rows := [][]string{{"Workload", "evloop", "Strongest peer, and evloop ÷ it", "÷ the others", "÷ " + r.Base, "evloop's other figures"}}
		for ; len(rest) > 0 && rest[0].Section == section; rest = rest[1:] {
			rows = append(rows, rest[0].summary(r.Base))
		}
		fmt.Fprintf(&b, "\n### %s\n\n", section)
		writeCompactTable(&b, withoutEmptyColumns(rows))
	}
	verdicts := r.verdicts()
	unmet := slices.DeleteFunc(slices.Clone(verdicts), func(row []string) bool { return row[len(row)-1] == met })
	fmt.Fprintf(&b, "\n### Targets\n\n%d of %d are met.\n\n", len(verdicts)-len(unmet), len(verdicts)-1)
	if len(unmet) > 1 {
		writeCompactTable(&b, unmet)
		b.WriteString("\n")
	}
	return b.String()
}

func (r Result) summary(base string) []string {
	first, headline := r.Entries[0], r.Metrics[0]
	figure, ok := first.spread(headline)
	if !ok {
		return []string{r.Title, notMeasured, "", "", "", ""}
	}
	type comparison struct {
		ratio       float64
		long, short string
	}
	var peers []comparison
	var others, more []string
	var strongest, sinceBase string
	for _, e := range r.Entries[1:] {
		ratio, ok := first.over(e, headline)
		if !ok {
			continue
		}
		theirs, _ := e.spread(headline)
		switch name := escape(e.Name); {
		case e.Name == base:
			sinceBase = formatRatio(ratio.Median)
		case e.Peer:
			long := fmt.Sprintf("%s, %s: **%s**", name, headline.Format(theirs.Median), formatSpread(ratio, formatRatio))
			peers = append(peers, comparison{ratio.Median, long, name + " " + formatRatio(ratio.Median)})
		default:
			others = append(others, "“"+name+"” "+formatRatio(ratio.Median))
		}
	}
	slices.SortStableFunc(peers, func(a, b comparison) int { return cmp.Compare(b.ratio, a.ratio) })
	for i, p := range peers {
		if i == 0 {
			strongest = p.long
		} else {
			others = append(others, p.short)
		}
	}
	for _, m := range r.Metrics[1:] {
		if s, ok := first.spread(m); ok {
			more = append(more, fmt.Sprintf("%s %s", m, m.Format(s.Median)))
		}
	}
	title := fmt.Sprintf("%s (`%s`)", r.Title, r.Name)
	return []string{title, headline.Format(figure.Median), strongest, strings.Join(others, ", "), sinceBase, strings.Join(more, ", ")}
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
