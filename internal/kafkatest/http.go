package kafkatest

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

// Ask makes a request, and returns the answer's status and body.
func Ask(t testing.TB, method, url, body string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	Must(t, err)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	Must(t, err)
	answer, err := io.ReadAll(response.Body)
	Must(t, err, response.Body.Close())
	return response.StatusCode, string(answer)
}

// Ask is for a process that prints its URL.
func (p *Process) Ask(method, path, body string) (int, string) {
	p.t.Helper()
	p.Until("it prints its address", func() bool { return p.Out.Has("\n") })
	return Ask(p.t, method, strings.TrimSpace(p.Out.String())+path, body)
}
