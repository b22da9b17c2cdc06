package web

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"
)

// denyAll is the policy of every answer but the page, which adds to it.
const denyAll = "default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// admit sets the headers that all answers share, and refuses a request that does not just read.
func admit(w http.ResponseWriter, r *http.Request) bool {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Security-Policy", denyAll)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return true
	}
	w.Header().Set("Allow", "GET, HEAD")
	http.Error(w, "only GET and HEAD are allowed", http.StatusMethodNotAllowed)
	return false
}

func respond(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType+"; charset=utf-8")
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has left needs no answer
}

func respondJSON(w http.ResponseWriter, status int, v any) {
	body, err := json.Marshal(v)
	if err != nil {
		refuse(w, http.StatusInternalServerError, err.Error())
		return
	}
	respond(w, status, "application/json", append(body, '\n'))
}

func refuse(w http.ResponseWriter, status int, why string) {
	respondJSON(w, status, map[string]string{"error": printable(why)})
}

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
