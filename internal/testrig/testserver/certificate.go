package testserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"time"
)

// certificate is self-signed, so it is its own CA.
type certificate struct {
	pair            tls.Certificate
	certPEM, keyPEM []byte
}

func (d *Deployment) setUpTLS() (err error) {
	if d.cert, err = newCertificate(); err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AddCert(d.cert.pair.Leaf)
	d.TLSConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}

	file, err := os.CreateTemp("", "fencecache-ca-*.pem")
	if err != nil {
		return err
	}
	d.CAFile = file.Name()
	d.onClose(func() error { return os.Remove(file.Name()) })
	_, err = file.Write(d.cert.certPEM)
	return errors.Join(err, file.Close())
}

func newCertificate() (*certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "fencecache test server"},
		IPAddresses:           []net.IP{net.ParseIP(loopback)},
		DNSNames:              []string{"localhost"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(0, 0, 7),
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}

	cert := &certificate{
		certPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		keyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	}
	cert.pair, err = tls.X509KeyPair(cert.certPEM, cert.keyPEM)
	return cert, err
}

func (c *certificate) serverConfig() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{c.pair}, MinVersion: tls.VersionTLS12}
}
