package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"unicode"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var lineEnd = regexp.MustCompile("\r\n|\r|\n")

// parseFile takes the flags in a -config file.
func (f *flagSet) parseFile(name string) error {
	saved, err := os.ReadFile(name)
	if err != nil {
		return fmt.Errorf("-config: %w", err)
	}
	text, _, err := transform.String(textunicode.BOMOverride(transform.Nop), string(saved))
	if err != nil {
		return fmt.Errorf("-config: %s: %w", name, err)
	}
	for i, line := range lineEnd.Split(text, -1) {
		at := place(fmt.Sprintf("%s:%d", name, i+1))
		words, err := splitWords(line)
		if err != nil {
			return at.misuse("%v", err)
		}
		if err := f.parse(words, at); err != nil {
			return err
		}
	}
	return nil
}

// splitWords splits a line as a shell would: at spaces outside quotes, and up to a # that begins a word. Nothing is
// expanded. A backslash escapes only a space, a quote or a #, so that a Windows path needs no care. One that ends
// the line is dropped, as it comes with lines that are copied from a script.
func splitWords(line string) (words []string, err error) {
	var word strings.Builder
	var inWord bool
	var quote rune
	chars := []rune(strings.TrimSuffix(strings.TrimFunc(line, isBlank), ` \`))
	for i := 0; i < len(chars); i++ {
		switch c := chars[i]; {
		case c == '\\' && i+1 < len(chars) && escapes(chars[i+1], quote):
			i++
			word.WriteRune(chars[i])
			inWord = true
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			word.WriteRune(c)
		case c == '"' || c == '\'':
			quote, inWord = c, true
		case c == '#' && !inWord:
			return words, nil
		case !isBlank(c):
			word.WriteRune(c)
			inWord = true
		case inWord:
			words, inWord = append(words, word.String()), false
			word.Reset()
		}
	}
	if quote != 0 {
		return nil, errors.New("a quote is not closed")
	}
	if inWord && strings.HasSuffix(string(chars), ";") {
		return nil, errors.New("the line ends with a semicolon; drop it, or put the value in quotes")
	}
	if inWord {
		words = append(words, word.String())
	}
	return words, nil
}

// escapes reports whether a backslash before c stands for c itself, inside the given quote or none.
func escapes(c, quote rune) bool {
	return quote == '"' && c == '"' || quote == 0 && strings.ContainsRune(` "'#`, c)
}

// isBlank includes the byte order mark, which is in the middle of files that were joined.
func isBlank(c rune) bool { return unicode.IsSpace(c) || c == '\ufeff' }
