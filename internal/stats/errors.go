package stats

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

const maxErrors, maxErrorRunes = 20, 2000

// An ErrorLog keeps the latest failures. A nil one keeps nothing.
type ErrorLog struct {
	redactor *strings.Replacer
	mu       sync.Mutex
	latest   []Error
}

var credential = regexp.MustCompile(`password|secret|passphrase|username|client\.id$|\.key\.pem|oauthbearer\.config`)

// NewErrorLog takes the librdkafka properties, whose credentials it will hide.
func NewErrorLog(properties map[string]string) *ErrorLog {
	var secrets, pairs []string
	for name, value := range properties {
		if value != "" && name != "client.id" && credential.MatchString(name) {
			secrets = append(secrets, value)
		}
	}
	slices.SortFunc(secrets, func(a, b string) int { return len(b) - len(a) }) // one may start with another
	for _, secret := range secrets {
		pairs = append(pairs, secret, "[redacted]")
	}
	return &ErrorLog{redactor: strings.NewReplacer(pairs...)}
}

// Text returns an error as it may be shown.
func (l *ErrorLog) Text(err error) string {
	return fmt.Sprintf("%.*s", maxErrorRunes, WithoutURLCredentials(l.redactor.Replace(err.Error())))
}

var urlCredentials = regexp.MustCompile(`://[^/\s]*@`)

// WithoutURLCredentials is for the errors of codecs that ask a schema registry.
func WithoutURLCredentials(text string) string {
	return urlCredentials.ReplaceAllString(text, "://")
}

// Add notes a failure.
func (l *ErrorLog) Add(err error) {
	if l == nil || err == nil {
		return
	}
	added := Error{time.Now(), l.Text(err), 1}
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.latest) > 0 && l.latest[0].Text == added.Text {
		added.Count += l.latest[0].Count
		l.latest[0] = added
	} else {
		l.latest = slices.Insert(l.latest[:min(len(l.latest), maxErrors-1)], 0, added)
	}
}

// Latest returns the failures, newest first.
func (l *ErrorLog) Latest() []Error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.latest)
}
