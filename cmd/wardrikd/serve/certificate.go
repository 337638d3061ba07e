package serve

import (
	"bytes"
	"crypto/tls"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"
)

// certificateInterval is how often, at most, handshakes look at the files.
const certificateInterval = time.Second

// certificateFiles serves the certificate that two files hold, and follows their renewal.
type certificateFiles struct {
	certFile, keyFile string
	log               *slog.Logger

	mu        sync.Mutex
	current   *tls.Certificate
	cert, key []byte // what was read last, even if it was no good
	looked    time.Time
}

// load reports whether the files have changed.
func (f *certificateFiles) load() (changed bool, err error) {
	cert, certErr := os.ReadFile(f.certFile)
	key, keyErr := os.ReadFile(f.keyFile)
	if f.current != nil && bytes.Equal(cert, f.cert) && bytes.Equal(key, f.key) {
		return false, nil
	}
	f.cert, f.key = cert, key
	if err := errors.Join(certErr, keyErr); err != nil {
		return true, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err == nil {
		f.current = &pair
	}
	return true, err
}

// get keeps to the last good pair while the files are not one, as between the two writes of a renewal.
func (f *certificateFiles) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.looked) < certificateInterval {
		return f.current, nil
	}
	f.looked = time.Now()
	switch changed, err := f.load(); {
	case err != nil:
		f.log.Warn("the TLS files have changed and cannot be used, so the last certificate stays", "error", err)
	case changed:
		f.log.Info("read a new TLS certificate", "file", f.certFile)
	}
	return f.current, nil
}
