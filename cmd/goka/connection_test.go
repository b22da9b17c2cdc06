package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka/internal/kafkatest"
)

func TestTheToolTakesAFileTheEnvironmentAndATokenCommand(t *testing.T) {
	broker := kafkatest.StartFake(t, kfake.SeedTopics(1, "table"))
	var logins kafkatest.Log
	for _, key := range []kmsg.Key{kmsg.SASLHandshake, kmsg.SASLAuthenticate} { // kfake has no OAUTHBEARER
		broker.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			broker.KeepControl()
			if login, ok := request.(*kmsg.SASLAuthenticateRequest); ok {
				_, _ = logins.Write(login.SASLAuthBytes)
			}
			return request.ResponseKind(), nil, true
		})
	}
	file := filepath.Join(t.TempDir(), "client.properties")
	kafkatest.Must(t, os.WriteFile(file, []byte("# the cluster\r\nbootstrap.servers="+broker.ListenAddrs()[0]+"\r\n"), 0o600))
	t.Setenv("SHOP_SECURITY_PROTOCOL", "sasl_plaintext")

	var out kafkatest.Log
	dump := func(flags ...string) error {
		return run(t.Context(), append([]string{"dump", "table"}, flags...), console{results: &out, progress: &out})
	}
	kafkatest.Must(t, dump("-properties", file, "-env", "SHOP_", "-token-command", "echo hush"))
	if !logins.Has("auth=Bearer hush\x01") || out.Has("hush") {
		t.Errorf("it logged in with %q, and printed %q", logins.String(), out.String())
	}
	if err := dump("-properties", file, "-X", "sasl.jaas.config=hush"); err == nil || !strings.Contains(err.Error(), "sasl.username") || strings.Contains(err.Error(), "hush") {
		t.Error(err)
	}
}
