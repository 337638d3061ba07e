package serve

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"math/big"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/wardrikd/wardrik/runtime/runtimetest/must"
)

func TestARenewedCertificateIsServed(t *testing.T) {
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	roots := x509.NewCertPool()
	write := func(path, kind string, der []byte) {
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	issue := func(serial int64) (writeKey func()) {
		public, private, _ := ed25519.GenerateKey(rand.Reader)
		template := &x509.Certificate{
			SerialNumber: big.NewInt(serial), DNSNames: []string{"node"}, NotAfter: time.Now().Add(time.Hour),
		}
		der := must.Get(x509.CreateCertificate(rand.Reader, template, template, public, private))(t)
		roots.AddCert(must.Get(x509.ParseCertificate(der))(t))
		write(certFile, "CERTIFICATE", der)
		return func() { write(keyFile, "PRIVATE KEY", must.Get(x509.MarshalPKCS8PrivateKey(private))(t)) }
	}
	issue(1)()
	l := must.Get(listenHTTP("127.0.0.1:0", certFile, keyFile))(t)
	_, stop := l.serve(http.NotFoundHandler(), slog.New(slog.DiscardHandler))
	defer stop()
	expect := func(serial int64) {
		t.Helper()
		l.certificate.mu.Lock()
		l.certificate.looked = time.Time{}
		l.certificate.mu.Unlock()
		conn := must.Get(tls.Dial("tcp", l.Addr().String(), &tls.Config{RootCAs: roots, ServerName: "node"}))(t)
		defer conn.Close()
		if got := conn.ConnectionState().PeerCertificates[0].SerialNumber.Int64(); got != serial {
			t.Errorf("certificate %d is served, want %d", got, serial)
		}
	}
	expect(1)
	writeKey := issue(2)
	expect(1)
	writeKey()
	expect(2)
}
