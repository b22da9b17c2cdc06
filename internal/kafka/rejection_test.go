package kafka

import (
	"testing"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

func TestOnlyAnAnswerCanRejectOurCredentials(t *testing.T) {
	const token = "Failed to acquire SASL OAUTHBEARER token: "
	for text, want := range map[string]bool{
		token + `{"error":"invalid_client"}`:                                                         true,
		token + "401 Unauthorized":                                                                   true,
		token + "Failed to parse JSON response at 0/88":                                              false,
		token + "Failed to connect to 127.0.0.1 port 1":                                              false,
		"SASL authentication error: Authentication failed":                                           true,
		"SASL PLAIN mechanism handshake failed: Local: Timed out":                                    false,
		"SASL authentication error: SaslAuthenticateRequest failed: Local: Broker transport failure": false,
	} {
		if got := isRejection(ck.NewError(ck.ErrAuthentication, text, false)); got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}
