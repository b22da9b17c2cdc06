package integration_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/goka/goka/internal/kafkatest"
)

func TestAPairOfJavasEscapesIsOneCharacter(t *testing.T) {
	t.Parallel()
	const password, escaped = `🔑\uD83D\uDD11é\🔑`, `\uD83D\uDD11\\uD83D\\uDD11\u00e9\\\ud83d\` + "\n  " + `\udd11`
	broker := kafkatest.StartFake(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "service", password), kfake.SeedTopics(1, "in")).ListenAddrs()[0]
	logsIn(t, saved(t, "bootstrap.servers="+broker+"\nsecurity.protocol=SASL_PLAINTEXT\nsasl.mechanisms=PLAIN\nsasl.username=service\nsasl.password="+escaped))
}
