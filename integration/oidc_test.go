package integration_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/kafkatest"
)

// acceptAnyToken stands in for OAUTHBEARER, which kfake lacks.
func acceptAnyToken(c *kafkatest.Cluster) {
	for _, key := range []kmsg.Key{kmsg.SASLHandshake, kmsg.SASLAuthenticate} {
		c.Fake.ControlKey(key.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			c.Fake.KeepControl()
			return request.ResponseKind(), nil, true
		})
	}
}

// withTokenEndpoint starts an endpoint that answers with the given status, and
// with a token if that is 200. It returns the options to use it.
func withTokenEndpoint(t *testing.T, status func() int) []goka.Option {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if code := status(); code != http.StatusOK {
			reasons := map[int]string{http.StatusUnauthorized: "invalid_client", http.StatusServiceUnavailable: "temporarily_unavailable"}
			http.Error(w, fmt.Sprintf(`{"error":%q}`, reasons[code]), code)
			return
		}
		claims := fmt.Appendf(nil, `{"sub":"service","exp":%d}`, time.Now().Add(time.Hour).Unix())
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"access_token":"e30.%s.c2ln"}`, base64.RawURLEncoding.EncodeToString(claims))
	}))
	t.Cleanup(endpoint.Close)
	return []goka.Option{
		goka.WithProperty("security.protocol", "sasl_plaintext"), goka.WithProperty("sasl.mechanism", "OAUTHBEARER"),
		goka.WithProperty("sasl.oauthbearer.method", "oidc"), goka.WithProperty("sasl.oauthbearer.token.endpoint.url", endpoint.URL),
		goka.WithProperty("sasl.oauthbearer.client.id", "service"), goka.WithProperty("sasl.oauthbearer.client.secret", "hush"),
	}
}

func TestATokenEndpointThatFailsOnceIsAskedAgain(t *testing.T) {
	a := newFaultyApp(t, 1)
	acceptAnyToken(a.Cluster)
	var requests atomic.Int64
	options := withTokenEndpoint(t, func() int {
		if requests.Add(1) == 1 {
			return http.StatusServiceUnavailable
		}
		return http.StatusOK
	})
	must(t, a.emitter(options...).EmitSync(t.Context(), a.in.Message("k", "")))
	equal(t, "the endpoint was asked again", requests.Load() > 1, true)
}

func TestATokenEndpointThatRefusesUsStopsRunAtOnce(t *testing.T) {
	a := newFaultyApp(t, 1)
	acceptAnyToken(a.Cluster)
	options := withTokenEndpoint(t, func() int { return http.StatusUnauthorized })
	mentions(t, a.start(a.graph(count), options...).result(), "OAUTHBEARER token", "invalid_client")
}
