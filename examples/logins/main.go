// Logins finds guessed passwords in a log: three or more failures of a user in a row, and then
// a success, all within a minute. It shows the pattern API of lib/cep.
//
// The log has a JSON object on each line, such as {"user":"ann","ok":false,"time":"2025-01-01T09:00:00Z"}.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/lib/cep"
)

var (
	input    = flag.String("input", "", "a file, folder or glob of JSON lines, or - for standard input (default: a built-in log)")
	disorder = flag.Duration("disorder", 10*time.Second, "how far out of order logins may be")
)

const sample = `{"user":"ann","ok":false,"time":"2025-01-01T09:00:00Z"}
{"user":"bo","ok":false,"time":"2025-01-01T09:00:01Z"}
{"user":"ann","ok":false,"time":"2025-01-01T09:00:02Z"}
{"user":"ann","ok":false,"time":"2025-01-01T09:00:04Z"}
{"user":"bo","ok":true,"time":"2025-01-01T09:00:07Z"}
{"user":"ann","ok":true,"time":"2025-01-01T09:00:08Z"}
{"user":"ann","ok":false,"time":"2025-01-01T09:00:06Z"}
`

type login struct {
	User string
	OK   bool
	Time time.Time
}

type alert struct {
	Success  login
	Failures int
}

var guessed = cep.Begin[login]("failures").Where(func(l login) bool { return !l.OK }).TimesOrMore(3).Consecutive().
	Next("success").Where(func(l login) bool { return l.OK }).
	Within(time.Minute).
	SkipPastLast() // one alert, for the longest run

func run(ctx context.Context, env *engine.Env, stdout, stderr io.Writer) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; name the input with --input", flag.Arg(0))
	}
	source := filesystem.FromReader(strings.NewReader(sample), json.Format())
	if *input != "" {
		source = filesystem.Source(*input, json.Format())
	}
	logins := datastream.Read[login](env, source).WithTimestamps("Time", datastream.BoundedDisorder(*disorder))
	late := datastream.NewTag[login]("late")
	alerts := cep.Select(cep.Detect(logins.KeyBy("User"), guessed).LateTo(late), func(m cep.Match[login]) alert {
		return alert{m.First("success"), m.Len("failures")}
	})

	found := 0
	alerts.ForEach(func(a alert) error {
		found++
		_, err := fmt.Fprintf(stdout, "%q got in at %s after %d failures\n", a.Success.User, a.Success.Time.Format(time.RFC3339), a.Failures)
		return err
	}).SetParallelism(1)
	datastream.SideOutput(alerts, late).ForEach(func(l login) error {
		_, err := fmt.Fprintf(stderr, "logins: the login of %q at %s came too late; raise --disorder\n", l.User, l.Time.Format(time.RFC3339))
		return err
	}).SetParallelism(1)
	_, err := env.Execute(ctx)
	if err == nil && found == 0 {
		_, err = fmt.Fprintln(stderr, "logins: no login is suspect")
	}
	return err
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	if err := run(ctx, engine.NewEnv(engine.Name("logins")), os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "logins:", err)
		os.Exit(1)
	}
}
