package socket_test

import (
	"context"
	"io"
	"log"
	"net"

	"github.com/millrace/millrace/connectors/socket"
	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/text"
)

func Example() {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = server.Close() }()
	go func() {
		if client, err := server.Accept(); err == nil {
			_, _ = io.WriteString(client, "hello\nworld\n")
			_ = client.Close()
		}
	}()

	env := engine.NewEnv(engine.Parallelism(1))
	datastream.Read[string](env, socket.Source(server.Addr().String(), text.Format())).Print()
	if _, err := env.Execute(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// hello
	// world
}
