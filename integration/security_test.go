package integration_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/goka/goka"
	"github.com/goka/goka/internal/kafkatest"
)

func loopbackCertificate(t *testing.T) (tls.Certificate, string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), NotBefore: time.Now().Add(-time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "test broker"
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// secured runs the whole path with good settings, and then with one of them wrong.
func secured(t *testing.T, server []kfake.Opt, client kgo.Opt, good []goka.Option, wrong goka.Option, refusal string) {
	t.Parallel()
	a := appOn(t, kafkatest.Connect(t, kafkatest.StartFake(t, server...).ListenAddrs(), client), 1)
	must(t, a.emitter(good...).EmitSync(t.Context(), a.in.Message("k", "")))
	a.catchUp(a.graph(count), good...)
	a.wantTable(map[string]string{"k": "1"})
	p := a.start(a.graph(count), append(good, wrong, goka.WithOutageDeadline(time.Second))...)
	mentions(t, p.result(), a.Brokers[0], refusal)
}

func TestTLS(t *testing.T) {
	certificate, authority := loopbackCertificate(t)
	_, stranger := loopbackCertificate(t)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(authority))
	secured(t, []kfake.Opt{kfake.TLS(&tls.Config{Certificates: []tls.Certificate{certificate}})}, kgo.DialTLSConfig(&tls.Config{RootCAs: roots}),
		[]goka.Option{goka.WithProperty("security.protocol", "ssl"), goka.WithProperty("ssl.ca.pem", authority)},
		goka.WithProperty("ssl.ca.pem", stranger), "certificate verify failed")
}

func TestSCRAM(t *testing.T) {
	secured(t, []kfake.Opt{kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "service", "right")},
		kgo.SASL(scram.Auth{User: "service", Pass: "right"}.AsSha512Mechanism()),
		[]goka.Option{
			goka.WithProperty("security.protocol", "sasl_plaintext"), goka.WithProperty("sasl.mechanism", "SCRAM-SHA-512"),
			goka.WithProperty("sasl.username", "service"), goka.WithProperty("sasl.password", "right"),
		},
		goka.WithProperty("sasl.password", "wrong"), "authentication")
}
