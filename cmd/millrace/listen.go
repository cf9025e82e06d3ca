package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/monitor"
)

const tokenVariable = "MILLRACE_TOKEN"

// listenFlags are those of every command that opens a port.
type listenFlags struct {
	address, tokenFile, certFile, keyFile string
	hosts                                 []string
}

func (f *listenFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.tokenFile, "token-file", "", "require the token in `FILE` of all clients (default $"+tokenVariable+")")
	flags.StringVar(&f.certFile, "tls-cert", "", "serve TLS with the PEM certificate in `FILE`")
	flags.StringVar(&f.keyFile, "tls-key", "", "the certificate's key is in `FILE`")
	flags.StringArrayVar(&f.hosts, "host", nil, "also answer to the host `NAME`; may be repeated")
}

// readToken never takes the token from the command line, which other users can see.
func readToken(file string) (string, error) {
	if file == "" {
		return strings.TrimSpace(os.Getenv(tokenVariable)), nil
	}
	content, err := os.ReadFile(file)
	token := strings.TrimSpace(string(content))
	if err == nil && token == "" {
		err = fmt.Errorf("%s is empty", file)
	}
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	return token, nil
}

// port is an open port and the rules for its clients.
type port struct {
	net.Listener
	access monitor.Access
	tls    *tls.Config // nil for plain text
}

// open listens at an address, which need not be the flags' own.
func (f *listenFlags) open(address string) (p port, err error) {
	if p.access.Token, err = readToken(f.tokenFile); err != nil {
		return p, err
	}
	p.access.Hosts = append(p.access.Hosts, f.hosts...)
	if host, _, err := net.SplitHostPort(address); err == nil && host != "" {
		p.access.Hosts = append(p.access.Hosts, host)
	}
	if name, err := os.Hostname(); err == nil && p.access.Token != "" {
		p.access.Hosts = append(p.access.Hosts, name)
	}
	if (f.certFile == "") != (f.keyFile == "") {
		return p, errors.New("give both --tls-cert and --tls-key, or neither")
	}
	if f.certFile != "" {
		certificate, err := tls.LoadX509KeyPair(f.certFile, f.keyFile)
		if err != nil {
			return p, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		p.tls = &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	if p.Listener, err = p.access.Listen(address); errors.Is(err, monitor.ErrNoToken) {
		err = fmt.Errorf("%w; give one with --token-file or $%s, or listen on 127.0.0.1", err, tokenVariable)
	}
	return p, err
}

// serveHTTP says where it listens, and serves until stop is called.
func (p process) serveHTTP(on port, handler http.Handler) (stop func()) {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 64 << 10, ErrorLog: log.New(p.stderr, "millrace: ", 0),
	}
	listener, scheme := on.Listener, "http"
	if on.tls != nil {
		listener, scheme = tls.NewListener(listener, on.tls), "https"
	} else if !on.Addr().(*net.TCPAddr).IP.IsLoopback() {
		p.note("millrace: without --tls-cert, the token and all data cross the network as plain text")
	}
	p.note("millrace: the dashboard and the REST API are at %s://%s/", scheme, on.Addr())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			p.note("millrace: %v", err)
		}
	}()
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // the process is about to end
		}
		<-done
	}
}

// showJobs is sql's --ui. It returns the option that shows an environment's jobs.
func (p process) showJobs(f *listenFlags) (_ engine.Option, stop func(), err error) {
	if f.address == "" {
		if f.tokenFile+f.certFile+f.keyFile != "" || len(f.hosts) > 0 {
			err = errors.New("--token-file, --tls-cert, --tls-key and --host need --ui")
		}
		return engine.Option{}, func() {}, err
	}
	on, err := f.open(f.address)
	if err != nil {
		return engine.Option{}, nil, fmt.Errorf("--ui: %w", err)
	}
	m := monitor.New(monitor.Config{Access: on.access})
	stopServing := p.serveHTTP(on, m)
	return engine.OnStart(m.Watch), func() {
		ctx, cancel := context.WithTimeout(context.Background(), lingering)
		defer cancel()
		m.Settle(ctx)
		stopServing()
	}, nil
}

// lingering is how long the client that stopped the last job has to learn the outcome.
const lingering = 5 * time.Second
