package web

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// printable writes what is not UTF-8 or not printable as Go's escapes. It leaves
// backslashes alone, since errors hold keys that are quoted already.
func printable(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r != utf8.RuneError && strconv.IsPrint(r) {
			b.WriteString(text[:size])
		} else {
			quoted := strconv.QuoteToASCII(text[:size])
			b.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return b.String()
}

// escape is printable in a form that unescape can reverse.
func escape(data string) string { return printable(strings.ReplaceAll(data, `\`, `\\`)) }

// unescape also takes a key as an error quotes it, and raw bytes.
func unescape(text string) (string, error) {
	var b strings.Builder
	for {
		at := strings.IndexByte(text, '\\')
		if at < 0 {
			return b.String() + text, nil
		}
		b.WriteString(text[:at])
		r, multibyte, rest, err := strconv.UnquoteChar(text[at:], '"')
		switch {
		case err != nil:
			return "", fmt.Errorf(`bad escape at %.4s: write a backslash as \\ and a byte as \xff`, text[at:])
		case multibyte:
			b.WriteRune(r)
		default:
			b.WriteByte(byte(r))
		}
		text = rest
	}
}
