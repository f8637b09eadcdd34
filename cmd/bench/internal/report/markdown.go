package report

import (
	"fmt"
	"html"
	"slices"
	"strings"
	"unicode/utf8"
)

// Markdown returns the targets, and then a table for each workload.
func (r *Report) Markdown() string {
	var b strings.Builder
	fmt.Fprintf(&b, "# Benchmark results\n\n%s.\n\n", r.Machine)
	b.WriteString("Figures are medians over the rounds, with the quartiles in brackets. Ratios are paired round by round.\n")
	r.writeWarnings(&b)
	if rows := r.verdicts(); !r.Rough && len(rows) > 1 {
		b.WriteString("\n## Targets\n\n")
		writeTable(&b, rows)
	}
	for _, result := range r.Results {
		fmt.Fprintf(&b, "\n## %s\n\n%s.\n\n", result.Name, result.Title)
		writeTable(&b, result.rows())
		for _, e := range result.Entries {
			if e.Problem != "" {
				fmt.Fprintf(&b, "\nNo figures for %s: %s\n", escape(e.Name), escape(e.Problem))
			}
		}
	}
	return b.String()
}

func (r *Report) writeWarnings(b *strings.Builder) {
	if r.Crowded {
		b.WriteString("\nThe load often had to wait for its core, which makes the figures noisier.\n")
	}
	if r.Rough {
		b.WriteString("\nThis was a quick run, whose figures are too rough to use.\n")
	}
}

func (r *Report) verdicts() [][]string {
	rows := [][]string{{"Workload", "Figure", "Measured", "At most", "Outcome"}}
	for _, result := range r.Results {
		for _, t := range result.Targets {
			v := result.judge(t)
			rows = append(rows, []string{result.Name, escape(v.figure), v.measured, v.limit, v.outcome})
		}
	}
	return rows
}

func (r Result) rows() [][]string {
	first, headline := r.Entries[0], r.Metrics[0]
	heading := []string{"", string(headline), escape(first.Name) + " ÷ this"}
	for _, m := range r.Metrics[1:] {
		heading = append(heading, string(m))
	}
	rows := [][]string{append(heading, "rounds")}
	for i, e := range r.Entries {
		figure, ok := e.spread(headline)
		if !ok {
			continue
		}
		row := []string{escape(e.Name), formatSpread(figure, headline.Format), ""}
		if ratio, ok := first.over(e, headline); ok && i > 0 {
			row[2] = formatSpread(ratio, formatRatio)
		}
		for _, m := range r.Metrics[1:] {
			cell := ""
			if s, ok := e.spread(m); ok {
				cell = m.Format(s.Median)
			}
			row = append(row, cell)
		}
		rows = append(rows, append(row, fmt.Sprint(len(e.Samples))))
	}
	if len(r.Entries) == 1 { // there is nothing to divide by
		for i := range rows {
			rows[i] = slices.Delete(rows[i], 2, 3)
		}
	}
	return rows
}

// escape keeps a name or a program's complaint from being read as markup.
func escape(text string) string {
	return strings.NewReplacer("|", `\|`, "[", `\[`, "&#34;", `"`, "&#39;", "'").Replace(html.EscapeString(text))
}

// writeTable pads the cells, so that the table can be read in a terminal too.
func writeTable(b *strings.Builder, rows [][]string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for n, row := range rows {
		for i, cell := range row {
			fmt.Fprintf(b, "| %-*s ", widths[i], cell)
		}
		b.WriteString("|\n")
		if n == 0 {
			for _, width := range widths {
				b.WriteString("|" + strings.Repeat("-", width+2))
			}
			b.WriteString("|\n")
		}
	}
}
