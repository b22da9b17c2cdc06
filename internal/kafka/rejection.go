package kafka

import (
	"regexp"
	"strings"

	ck "github.com/confluentinc/confluent-kafka-go/v2/kafka"
)

var (
	// oauthRefusal matches the error codes of RFC 6749, section 5.2, and those
	// in common use. librdkafka reports a token endpoint's reply without its status.
	oauthRefusal = regexp.MustCompile(`(?i)invalid_(request|client|grant|scope)|unauthorized|unsupported_grant_type|access_denied`)

	// lostConnection matches a handshake that got no answer.
	lostConnection = regexp.MustCompile(`(?i)transport failure|timed out|disconnected|reset by peer|unexpected eof|broken pipe`)

	// throttledLogin matches a refusal for the rate of logins, such as Amazon MSK's.
	throttledLogin = regexp.MustCompile(`(?i)too many connect|throttl`)
)

// isRejection tells wrong credentials from a handshake that could not be finished.
// librdkafka gives them the same codes, so only the text is left to go by.
func isRejection(e ck.Error) bool {
	switch {
	case !hasCode(e, ck.ErrAuthentication, ck.ErrSsl), throttledLogin.MatchString(e.String()):
		return false
	case strings.Contains(e.String(), "Failed to acquire SASL OAUTHBEARER token"):
		return oauthRefusal.MatchString(e.String())
	default:
		return !lostConnection.MatchString(e.String())
	}
}
