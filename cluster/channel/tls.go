package channel

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"math/big"
	"net"
	"time"

	"github.com/wardrikd/wardrik/cluster/keyring"
)

const serverName = "wardrik"

// mutualTLS trusts the authority of every key, and presents a new certificate from the first.
func mutualTLS(keys keyring.Keyring) (*tls.Config, error) {
	config := &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		ServerName:                  serverName,
		ClientAuth:                  tls.RequireAndVerifyClientCert,
		RootCAs:                     x509.NewCertPool(),
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
	config.ClientCAs = config.RootCAs
	for i, key := range keys.Derive("node certificates") {
		signer := ed25519.NewKeyFromSeed(key.Secret[:])
		self := template("Wardrik authority " + key.ID)
		self.IsCA, self.KeyUsage = true, x509.KeyUsageCertSign
		authority, err := sign(self, self, signer, signer)
		if err != nil {
			return nil, err
		}
		config.RootCAs.AddCert(authority)
		if i == 0 {
			leaf, err := issue(authority, signer)
			if err != nil {
				return nil, err
			}
			config.Certificates = []tls.Certificate{leaf}
		}
	}
	if len(config.Certificates) == 0 {
		return nil, errors.New("no key was given: set WARDRIK_KEY")
	}
	return config, nil
}

func issue(authority *x509.Certificate, signer ed25519.PrivateKey) (tls.Certificate, error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("generate certificate key: %w", err)
	}
	node := template("Wardrik node")
	node.DNSNames, node.KeyUsage = []string{serverName}, x509.KeyUsageDigitalSignature
	node.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	leaf, err := sign(node, authority, private, signer)
	if err != nil {
		return tls.Certificate{}, err
	}
	return tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: private, Leaf: leaf}, nil
}

// template never expires: trust ends when a key leaves the list, and a wrong clock must not split a cluster.
func template(name string) *x509.Certificate {
	return &x509.Certificate{
		SerialNumber:          big.NewInt(1),
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Unix(0, 0),
		NotAfter:              time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
		BasicConstraintsValid: true,
	}
}

func sign(cert, parent *x509.Certificate, subject, signer ed25519.PrivateKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, cert, parent, subject.Public(), signer)
	if err != nil {
		return nil, fmt.Errorf("sign certificate: %w", err)
	}
	return x509.ParseCertificate(der)
}

// distrusted reports whether either side of a handshake rejected the other's certificate.
func distrusted(err error) bool {
	var ours *tls.CertificateVerificationError
	var theirs *net.OpError
	return errors.As(err, &ours) || errors.As(err, &theirs) && theirs.Op == "remote error"
}
