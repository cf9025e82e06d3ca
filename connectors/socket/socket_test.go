package socket_test

import (
	"bufio"
	"io"
	"net"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/socket"
	"github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/formats/text"
	"github.com/millrace/millrace/internal/files/filestest"
	"github.com/millrace/millrace/internal/flowtest"
	"github.com/millrace/millrace/vector"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var schema = vector.Schema{{Name: "n", Type: vector.Int64.Type()}}

func listen(t *testing.T) *net.TCPListener {
	server, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return server
}

// serve sends some text to the next client.
func serve(t *testing.T, server *net.TCPListener, text string) *net.TCPConn {
	conn, err := server.AcceptTCP()
	if assert.NoError(t, err) {
		t.Cleanup(func() { _ = conn.Close() })
		_, err = io.WriteString(conn, text)
		assert.NoError(t, err)
	}
	return conn
}

func TestATableGivesRowsAsTheyArriveUntilTheServerCloses(t *testing.T) {
	server := listen(t)
	driver, err := connector.Lookup("socket")
	require.NoError(t, err)
	options := map[string]string{"hostname": "127.0.0.1", "port": strconv.Itoa(server.Addr().(*net.TCPAddr).Port), "format": "json"}
	source, err := driver.Source(&connector.Table{Schema: schema, Options: connector.NewOptions(options)})
	require.NoError(t, err)
	s := filestest.Stream{T: t, Source: source}
	reader := s.Open(s.Splits()[0], nil)
	conn := serve(t, server, `{"n":1}`+"\n"+`{"n":2}`)
	assert.Equal(t, []string{"+I[1]"}, reader.Next())
	require.NoError(t, conn.Close())
	assert.Equal(t, []string{"+I[2]"}, reader.All())

	delete(options, "port")
	_, err = driver.Source(&connector.Table{Schema: schema, Options: connector.NewOptions(options)})
	assert.ErrorContains(t, err, "'port' is missing")
}

func TestASourceConnectsAgain(t *testing.T) {
	for _, broken := range []bool{true, false} {
		server, first := listen(t), "a\ncut o"
		source := socket.Source(server.Addr().String(), text.Format())
		if !broken {
			source, first = socket.Source(server.Addr().String(), text.Format(), socket.Reconnect()), "a\n"
		}
		s := filestest.Stream{T: t, Source: source}
		reader := s.Open(s.Splits()[0], nil)
		conn := serve(t, server, first)
		assert.Equal(t, []string{"+I[a]"}, reader.Next())
		if broken {
			require.NoError(t, conn.SetLinger(0))
		}
		require.NoError(t, conn.Close())
		go serve(t, server, "b\n")
		assert.Equal(t, []string{"+I[b]"}, reader.Next())
		require.Len(t, s.Reports, 2)
		assert.Contains(t, s.Reports[0], "reconnecting to")
		assert.Empty(t, s.Reports[1])
	}
}

func TestAFirstConnectionThatFailsIsAnError(t *testing.T) {
	server := listen(t)
	address := server.Addr().String()
	require.NoError(t, server.Close())
	s := filestest.Stream{T: t, Source: socket.Source(address, text.Format())}
	_, err := s.Splits()[0].Open(&connector.Task{Context: t.Context()})
	assert.ErrorContains(t, err, "cannot connect to "+address)
	assert.ErrorContains(t, new(filestest.Job).Write(socket.Sink(address, text.Format()), schema), "cannot connect to "+address)
}

func TestASinkFlushesAndConnectsAgain(t *testing.T) {
	server := listen(t)
	committer, err := socket.Sink(server.Addr().String(), json.Format()).Begin(t.Context(), connector.Write{Schema: schema, Streaming: true})
	require.NoError(t, err)
	reports := 0
	writer, err := committer.NewWriter(&connector.Task{Context: t.Context(), BatchBytes: 1 << 10, Report: func(string) { reports++ }})
	require.NoError(t, err)
	send := func() {
		require.NoError(t, writer.Write(flowtest.Batch(schema, []flowtest.Row{{{Type: schema[0].Type, Valid: true, Int: vector.Widen(7)}}})))
		require.NoError(t, writer.(connector.Flusher).Flush(false))
	}
	send()
	for range 2 {
		conn := serve(t, server, "")
		line, err := bufio.NewReader(conn).ReadString('\n')
		require.NoError(t, err)
		assert.Equal(t, `{"n":7}`+"\n", line)
		require.NoError(t, conn.Close())
		for reports == 0 {
			send()
		}
	}
	require.NoError(t, writer.Close())
	require.NoError(t, committer.Prepare())
	require.NoError(t, committer.Commit())
}
