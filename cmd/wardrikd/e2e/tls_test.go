package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

func TestServesTLS(t *testing.T) {
	c := newCluster(t)
	// httptest has a certificate for 127.0.0.1, and a client that trusts it.
	lender := httptest.NewTLSServer(http.NotFoundHandler())
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	check(t, err)
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	check(t, os.WriteFile(certFile,
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))
	check(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))

	n := c.add("a")
	c.serveAlone(n, "--tls-cert", certFile, "--tls-key", keyFile)
	contains(t, "the welcome", n.Log(), "https://"+n.HTTP)
	resp, err := lender.Client().Get("https://" + n.HTTP + "/readyz")
	check(t, err)
	resp.Body.Close()
	equal(t, "over TLS", resp.StatusCode, http.StatusOK)
	equal(t, "plain HTTP is served", c.send(n, http.MethodGet, "/readyz", "").status == http.StatusOK, false)
}
