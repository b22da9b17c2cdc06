package web_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/goka/goka/internal/kafkatest"
)

// A tab is a page in Chromium that a test acts on, through the DevTools protocol on a pipe.
type tab struct {
	t        *testing.T
	commands *os.File
	answers  *bufio.Reader
	session  string
	calls    int
}

type object = map[string]any

// openOnPhone shows a page at a width of 390 pixels.
func openOnPhone(t *testing.T, h http.Handler) *tab {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	theirCommands, commands, err := os.Pipe()
	answers, theirAnswers, otherErr := os.Pipe()
	kafkatest.Must(t, err, otherErr)
	browser := exec.Command(kafkatest.Tool(t, "chromium"), append(chromiumFlags(t), "--remote-debugging-pipe")...)
	browser.ExtraFiles = []*os.File{theirCommands, theirAnswers}
	kafkatest.Must(t, browser.Start(), theirCommands.Close(), theirAnswers.Close(), answers.SetReadDeadline(time.Now().Add(3*kafkatest.Patience)))
	t.Cleanup(func() {
		defer time.AfterFunc(10*time.Second, func() { _ = browser.Process.Kill() }).Stop()
		kafkatest.Must(t, commands.Close()) // at which it exits
		_ = browser.Wait()
		kafkatest.Must(t, answers.Close())
	})

	b := &tab{t: t, commands: commands, answers: bufio.NewReader(answers)}
	target := b.call("Target.createTarget", object{"url": "about:blank"})["targetId"]
	b.session = b.call("Target.attachToTarget", object{"targetId": target, "flatten": true})["sessionId"].(string)
	b.call("Emulation.setDeviceMetricsOverride", object{"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": true})
	b.call("Page.navigate", object{"url": server.URL})
	b.until(`document.querySelector("table") !== null`)
	return b
}

func (b *tab) call(method string, params object) object {
	b.t.Helper()
	b.calls++
	command, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  object `json:"params"`
	}{b.calls, b.session, method, params})
	_, writeErr := b.commands.Write(append(command, 0))
	kafkatest.Must(b.t, err, writeErr)
	for {
		var answer struct {
			ID            int
			Result, Error object
		}
		text, err := b.answers.ReadBytes(0)
		kafkatest.Must(b.t, err)
		kafkatest.Must(b.t, json.Unmarshal(text[:len(text)-1], &answer))
		if answer.Error != nil || answer.Result["exceptionDetails"] != nil {
			b.t.Fatalf("%s: %s", command, text)
		}
		if answer.ID == b.calls {
			return answer.Result
		}
	}
}

// eval returns the value of some JavaScript as text. In it, $ finds an element.
func (b *tab) eval(script string) string {
	b.t.Helper()
	result := b.call("Runtime.evaluate", object{"expression": "{ const $ = (s) => document.querySelector(s); " + script + " }", "returnByValue": true})
	return fmt.Sprint(result["result"].(object)["value"])
}

func (b *tab) until(condition string) {
	b.t.Helper()
	kafkatest.Eventually(b.t, condition, func() bool { return b.eval(condition) == "true" })
}

func (b *tab) want(script, want string) {
	b.t.Helper()
	if got := b.eval(script); got != want {
		b.t.Errorf("%s\n got %s\nwant %s", script, got, want)
	}
}

func (b *tab) pressTab() {
	for _, kind := range []string{"keyDown", "keyUp"} {
		b.call("Input.dispatchKeyEvent", object{"type": kind, "key": "Tab", "windowsVirtualKeyCode": 9})
	}
}

// enter types in place of a field's text.
func (b *tab) enter(field, text string) {
	b.eval(fmt.Sprintf(`$(%q).focus(); $(%[1]q).select()`, field))
	b.call("Input.insertText", object{"text": text})
}
