package integration_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"golang.org/x/text/encoding/unicode"

	"github.com/goka/goka"
	"github.com/goka/goka/codec"
	"github.com/goka/goka/internal/kafkatest"
)

const oddPassword = `p=${HOME} #1\é`

// guardedBroker takes only a login with the odd password.
func guardedBroker(t *testing.T) string {
	return kafkatest.StartFake(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "service", oddPassword), kfake.SeedTopics(1, "in")).ListenAddrs()[0]
}

func logsIn(t *testing.T, options ...goka.Option) {
	t.Helper()
	emitter, err := goka.NewEmitter(nil, options...)
	must(t, err)
	must(t, emitter.EmitSync(t.Context(), goka.NewStream("in", codec.String()).Message("k", "")), emitter.Close(t.Context()))
}

func saved(t *testing.T, text string) goka.Option {
	path := filepath.Join(t.TempDir(), "client.properties")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return goka.WithPropertiesFile(path)
}

func TestAPropertiesFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	t.Parallel()
	clean := "bootstrap.servers=" + guardedBroker(t) + "\nsecurity.protocol=SASL_\\\n  PLAINTEXT\nsasl.mechanisms=PLAIN\nsasl.username=service\n" +
		"sasl.password=" + strings.ReplaceAll(oddPassword, `\`, `\\`) + "\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	must(t, err)
	for name, text := range map[string]string{
		"clean": clean, "CRLF": windows, "with a byte order mark": "\ufeff" + windows, "UTF-16": utf16,
		"no final newline": strings.TrimSpace(clean),
		"commented":        "# ours\n\n! too\n" + strings.ReplaceAll(clean, "sasl.username=service", "\n  sasl.username : service \t\n"),
	} {
		t.Run(name, func(t *testing.T) { logsIn(t, saved(t, text)) })
	}
}

func TestPropertiesComeFromTheEnvironmentAndTheLaterOptionWins(t *testing.T) {
	t.Setenv("SHOP_BOOTSTRAP_SERVERS", guardedBroker(t))
	t.Setenv("SHOP_SASL_PASSWORD", oddPassword+"\r")
	t.Setenv("SHOP_LOG__LEVEL", "3")
	t.Setenv("SHOP_PORT_9092_TCP", "as Kubernetes sets it")
	t.Setenv("SHOPPING_LIST", "milk")
	file := saved(t, "security.protocol=sasl_plaintext\nsasl.mechanism=PLAIN\nsasl.username=service\nsasl.password=outdated")
	logsIn(t, file, goka.WithPropertiesFromEnv("SHOP_"))
	logsIn(t, file, goka.WithPropertiesFromEnv("SHOP"))
}

func TestPropertiesThatCannotBeUsedNameTheCause(t *testing.T) {
	t.Setenv("SHOP_HEAP_OPTS", "-Xmx1g")
	const jaas = `org.apache.kafka.common.security.plain.PlainLoginModule required username="a" password="hush";`
	for _, c := range []struct {
		option goka.Option
		want   []string
	}{
		{saved(t, "sasl.jaas.config="+jaas), []string{"client.properties", "sasl.jaas.config", "sasl.username and sasl.password"}},
		{goka.WithProperty("sasl.jaas.config", jaas), []string{"sasl.username and sasl.password"}},
		{saved(t, "ssl.truststore.password=hush\nvalue.serializer=x"), []string{"ssl.ca.location", "a codec"}},
		{saved(t, "ssl.key.pem=-----BEGIN\nMIIhush\nhush=\n-----END"), []string{"only after a backslash"}},
		{saved(t, "acks=1"), []string{"client.properties", "acks=1 is refused"}},
		{saved(t, "sasl.pasword=hush"), []string{`no property "sasl.pasword"`}},
		{saved(t, "sasl.password=hush\xe9"), []string{"UTF-8"}},
		{saved(t, "\nsasl.password=hush\\u12"), []string{"client.properties", "Line 2"}},
		{saved(t, "bootstrap.servers=there:9092"), []string{"here:9092", "there:9092"}},
		{goka.WithPropertiesFile("nowhere.properties"), []string{"nowhere.properties", "no such file"}},
		{goka.WithPropertiesFromEnv("SHOP_"), []string{"SHOP_HEAP_OPTS", `no property "heap.opts"`}},
		{goka.WithPropertiesFromEnv(""), []string{"prefix is empty"}},
	} {
		_, err := goka.NewEmitter([]string{"here:9092"}, c.option)
		mentions(t, err, c.want...)
		equal(t, "a secret is shown", strings.Contains(err.Error(), "hush"), false)
	}
}
