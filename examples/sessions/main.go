// Sessions finds each user's sessions in a click log: runs of clicks with no long pause.
//
// The log has a JSON object on each line, such as {"user":"ann","page":"/","time":"2025-01-01T09:00:00Z"}.
// A session is printed as soon as later clicks show that it is over.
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
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/formats/json"
)

var (
	input    = flag.String("input", "", "a file, folder or glob of JSON lines, or - for standard input (default: a built-in log)")
	gap      = flag.Duration("gap", 30*time.Minute, "the longest pause within a session")
	disorder = flag.Duration("disorder", time.Minute, "how far out of order clicks may be")
)

const sample = `{"user":"ann","page":"/","time":"2025-01-01T09:00:00Z"}
{"user":"bo","page":"/flour","time":"2025-01-01T09:05:30Z"}
{"user":"ann","page":"/basket","time":"2025-01-01T09:05:00Z"}
{"user":"ann","page":"/pay","time":"2025-01-01T09:20:00Z"}
{"user":"ann","page":"/","time":"2025-01-01T14:00:00Z"}
`

type click struct {
	User, Page string
	Time       time.Time
}

type session struct {
	User        string
	First, Last time.Time
	Clicks      int64
}

func sessionsOf(clicks datastream.DataStream[click]) (datastream.DataStream[session], datastream.DataStream[click]) {
	late := datastream.NewTag[click]("late")
	windows := clicks.WithTimestamps("Time", datastream.BoundedDisorder(*disorder)).
		KeyBy("User").Window(datastream.Sessions(*gap)).LateTo(late)
	sessions := datastream.Aggregate[session](windows,
		expr.Min(expr.Col("Time")).As("First"), expr.Max(expr.Col("Time")).As("Last"), expr.CountRows().As("Clicks"))
	return sessions, datastream.SideOutput(sessions, late)
}

func run(ctx context.Context, stdout, stderr io.Writer) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; name the input with --input", flag.Arg(0))
	}
	source := filesystem.FromReader(strings.NewReader(sample), json.Format())
	if *input != "" {
		source = filesystem.Source(*input, json.Format())
	}
	env := engine.NewEnv()
	sessions, late := sessionsOf(datastream.Read[click](env, source))
	found := 0
	sessions.ForEach(func(s session) error {
		found++
		_, err := fmt.Fprintf(stdout, "%s %s %s clicks=%d\n", s.User, s.First.Format(time.RFC3339), s.Last.Sub(s.First), s.Clicks)
		return err
	}).SetParallelism(1)
	late.ForEach(func(c click) error {
		_, err := fmt.Fprintf(stderr, "sessions: the click of %q at %s came too late; raise --disorder\n", c.User, c.Time.Format(time.RFC3339))
		return err
	}).SetParallelism(1)
	_, err := env.Execute(ctx)
	if err == nil && found == 0 {
		_, err = fmt.Fprintln(stderr, "sessions: the input has no clicks")
	}
	return err
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	if err := run(ctx, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "sessions:", err)
		os.Exit(1)
	}
}
