package cluster

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	tokenHeader   = "authorization"
	shortestToken = 16
)

// security is how workers know each other.
type security struct {
	certificate *tls.Certificate // nil without TLS
	authority   *x509.CertPool
	token       string
}

// TLS encrypts what workers send each other. The files are PEM: this worker's certificate and key, and the
// authority that signs those of all workers. Both ends of a connection show theirs, unless there is a [Token].
// Names in certificates are not checked, since workers come and go, so the authority must sign for nobody else.
func TLS(certFile, keyFile, authorityFile string) Option {
	return Option{func(c *config) error {
		if certFile == "" || keyFile == "" || authorityFile == "" {
			return errors.New("TLS between workers needs a certificate, its key, and the certificate of their authority")
		}
		certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return fmt.Errorf("the worker's certificate: %w", err)
		}
		c.certificate = &certificate
		c.authority, err = loadAuthority(authorityFile)
		return err
	}}
}

// Token sets a secret that all workers share, which admits one in place of a client certificate. Off loopback it needs [TLS].
func Token(token string) Option {
	return Option{func(c *config) error {
		if c.token = token; len(token) < shortestToken || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return fmt.Errorf("the cluster's token must be at least %d ASCII characters, with no spaces", shortestToken)
		}
		return nil
	}}
}

// EtcdTLS sets, for an address with etcds://, the PEM files of a client certificate, its key and
// etcd's authority. The first two may be empty, and so may the last, for the system's authorities.
func EtcdTLS(certFile, keyFile, authorityFile string) Option {
	return Option{func(c *config) (err error) {
		c.etcdTLS = &tls.Config{MinVersion: tls.VersionTLS12}
		if certFile != "" || keyFile != "" {
			certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
			if err != nil {
				return fmt.Errorf("the certificate for etcd: %w", err)
			}
			c.etcdTLS.Certificates = []tls.Certificate{certificate}
		}
		if authorityFile != "" {
			c.etcdTLS.RootCAs, err = loadAuthority(authorityFile)
		}
		return err
	}}
}

func loadAuthority(file string) (*x509.CertPool, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("the authority's certificate: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return pool, nil
}

// allows refuses to listen on, or connect to, an address that these settings do not protect.
func (s *security) allows(address string) error {
	if s.certificate == nil && !isLoopback(address) {
		return fmt.Errorf("%s is not a loopback address, so workers need mutual TLS or a token over TLS; give each a certificate, its key and their authority", address)
	}
	return nil
}

func (s *security) serverCredentials() credentials.TransportCredentials {
	if s.certificate == nil {
		return insecure.NewCredentials()
	}
	config := &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{*s.certificate}}
	if s.token == "" {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, s.authority
	}
	return credentials.NewTLS(config)
}

func (s *security) clientCredentials() credentials.TransportCredentials {
	if s.certificate == nil {
		return insecure.NewCredentials()
	}
	return credentials.NewTLS(&tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{*s.certificate},
		InsecureSkipVerify: true, // replaced by the same check without the host's name
		VerifyConnection: func(state tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: s.authority, Intermediates: x509.NewCertPool()}
			for _, intermediate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(intermediate)
			}
			_, err := state.PeerCertificates[0].Verify(options)
			return err
		},
	})
}

func (s *security) sign(ctx context.Context) context.Context {
	if s.token == "" {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx, tokenHeader, "Bearer "+s.token)
}

// admit is asked before any message of a call is read.
func (s *security) admit(ctx context.Context) error {
	shown := strings.Join(metadata.ValueFromIncomingContext(ctx, tokenHeader), ",")
	if s.token != "" && subtle.ConstantTimeCompare([]byte(shown), []byte("Bearer "+s.token)) != 1 {
		return status.Error(codes.Unauthenticated, "the cluster's token is missing or wrong")
	}
	return nil
}
