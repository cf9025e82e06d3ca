package rabbitmq_test

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/servertest"
)

const password = "p@ss/word"

type server struct {
	*servertest.Server
	uri    string
	secure string // the options of its TLS port
}

// startServer runs a broker, and the port mapper that Erlang needs, all on loopback.
func startServer(t *testing.T) server {
	servertest.Require(t)
	mapper := servertest.New(t)
	mapper.Command = func() *exec.Cmd {
		return exec.Command(servertest.Program(t, "epmd"), "-address", "127.0.0.1", "-port", strconv.Itoa(mapper.Port))
	}
	mapper.Start()

	s, tlsPort := server{Server: servertest.New(t)}, servertest.FreePort(t)
	cert, key := servertest.Certificate(t)
	s.uri = fmt.Sprintf("amqp://%s@%s/", url.UserPassword("tests", password), s.Addr())
	s.secure = fmt.Sprintf("'host' = '127.0.0.1', 'port' = '%d', 'username' = 'tests', 'password' = '%s', 'ssl.enabled' = 'true', 'ssl.ca-file' = '%s'", tlsPort, password, cert)
	config := fmt.Sprintf(`[{rabbit, [{tcp_listeners, [{"127.0.0.1", %d}]}, {ssl_listeners, [{"127.0.0.1", %d}]}, {ssl_options, [{certfile, %q}, {keyfile, %q}]},
		{default_user, <<"tests">>}, {default_pass, <<%q>>}]}].`, s.Port, tlsPort, cert, key, password)
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, "rabbitmq.config"), []byte(config), 0o600))

	// Debian's program on PATH is a wrapper that changes user and folders.
	program := "/usr/lib/rabbitmq/bin/rabbitmq-server"
	if _, err := os.Stat(program); err != nil {
		program = servertest.Program(t, "rabbitmq-server")
	}
	s.Command = func() *exec.Cmd {
		cmd := exec.Command(program)
		cmd.Dir, cmd.Env = s.Dir, []string{
			"PATH=" + os.Getenv("PATH"), "HOME=" + s.Dir, "LANG=C.UTF-8", "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT=" + strconv.Itoa(mapper.Port),
			"RABBITMQ_NODENAME=tests@localhost", "RABBITMQ_DIST_PORT=" + strconv.Itoa(servertest.FreePort(t)), "RABBITMQ_LOGS=-",
			"RABBITMQ_ALLOW_INPUT=1", // the script then becomes the broker
			"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-noinput +S 2 +sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		}
		for variable, name := range map[string]string{
			"CONFIG_FILE": "rabbitmq.config", "CONF_ENV_FILE": "none.conf", "ADVANCED_CONFIG_FILE": "none.config",
			"ENABLED_PLUGINS_FILE": "plugins", "MNESIA_BASE": "data", "LOG_BASE": "log",
		} {
			cmd.Env = append(cmd.Env, "RABBITMQ_"+variable+"="+filepath.Join(s.Dir, name))
		}
		return cmd
	}
	s.Start()
	t.Cleanup(s.Kill)
	return s
}

func (s server) with(t *testing.T, use func(*amqp.Channel) error) {
	t.Helper()
	connection, err := amqp.Dial(s.uri)
	require.NoError(t, err)
	channel, err := connection.Channel()
	require.NoError(t, err)
	require.NoError(t, use(channel))
	require.NoError(t, connection.Close())
}

func (s server) declare(t *testing.T, queue string, arguments amqp.Table) {
	s.with(t, func(c *amqp.Channel) error {
		_, err := c.QueueDeclare(queue, true, false, false, false, arguments)
		return err
	})
}

// drain takes the messages that no consumer holds.
func (s server) drain(t *testing.T, queue string) (bodies []string) {
	s.with(t, func(c *amqp.Channel) error {
		for {
			d, ok, err := c.Get(queue, true)
			if !ok {
				return err
			}
			bodies = append(bodies, string(d.Body))
		}
	})
	return bodies
}

// awaitNoConsumer waits until the broker has noticed that a job is gone.
func (s server) awaitNoConsumer(t *testing.T, queue string) {
	s.with(t, func(c *amqp.Channel) error {
		for {
			if q, err := c.QueueDeclarePassive(queue, true, false, false, false, nil); err != nil || q.Consumers == 0 {
				return err
			}
		}
	})
}
