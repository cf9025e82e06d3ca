// Streamwordcount writes, for each word of a text as it comes, the word and its count so far.
// With --checkpoint-dir it can be killed and run again, and its output is that of a run that never stopped.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/examples/internal/words"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/formats/csv"
	"github.com/millrace/millrace/memory"
)

var (
	input       = flag.String("input", "", "a file, folder or glob, or - for standard input (default: a built-in text)")
	output      = flag.String("output", "-", "the `path` for lines of a word and its count: a file, - for standard output, or with --checkpoint-dir a folder")
	discard     = flag.Bool("discard", false, "compute every count, but write nothing")
	parallelism = flag.Int("parallelism", 0, "subtasks per operator (default: one per CPU)")
	budget      = flag.String("memory", "", "the memory budget, such as 256MiB (default: half of what is available)")
	backend     = flag.String("state", "auto", "where the counts live: memory, pebble, or auto for memory until the budget runs out")
	udf         = flag.Bool("udf", false, "tokenize and add up with Go functions in place of the built-in ones")
	checkpoints = flag.String("checkpoint-dir", "", "the `folder` to store checkpoints in, and to resume from")
	interval    = flag.Duration("checkpoint-interval", 0, "the time between checkpoints (default 10s)")
	explain     = flag.Bool("explain", false, "print the plans, and run nothing")
)

func countWords(lines datastream.DataStream[string]) datastream.DataStream[words.Count] {
	if *udf {
		return datastream.FlatMap(lines, words.Tokenize).KeyBy("Word").Reduce(func(a, b words.Count) words.Count {
			return words.Count{Word: a.Word, Count: a.Count + b.Count}
		})
	}
	return datastream.Project[words.Count](lines,
		expr.Explode(expr.Words(expr.Lower(expr.Col("value")))).As("Word"),
		expr.Lit(1).As("Count")).KeyBy("Word").Sum("Count")
}

func newEnv() (_ *engine.Env, err error) {
	limit := memory.DefaultLimit()
	if *budget != "" {
		if limit, err = memory.ParseSize(*budget); err != nil {
			return nil, fmt.Errorf("--memory: %w", err)
		}
	}
	debug.SetMemoryLimit(limit)
	debug.SetGCPercent(400) // the Go heap is tiny, and would be collected all the time
	options := []engine.Option{
		engine.Name("streamwordcount"), engine.Parallelism(*parallelism), engine.Memory(limit), engine.StateBackend(engine.Backend(*backend)),
	}
	switch {
	case *checkpoints != "":
		options = append(options, engine.Checkpoints(*checkpoints, engine.Interval(cmp.Or(*interval, 10*time.Second))))
	case *interval != 0:
		return nil, errors.New("--checkpoint-interval needs --checkpoint-dir")
	}
	return engine.NewEnv(options...), nil
}

func run(ctx context.Context) error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; name the input with --input", flag.Arg(0))
	case *discard && *output != "-":
		return errors.New("--discard writes nothing; leave it or --output out")
	}
	env, err := newEnv()
	if err != nil {
		return err
	}
	lines := datastream.FromSlice(env, strings.Split(words.Text, "\n"))
	if *input != "" {
		lines = datastream.ReadTextFile(env, *input)
	}
	counts := countWords(lines.UID("lines")).UID("counts")

	switch format := csv.Format(csv.Delimiter(' '), csv.NoHeader()); {
	case *discard:
		counts.Discard().UID("output")
	case *checkpoints != "" && *output != "-":
		counts.Write(filesystem.PartFiles(*output, format)).UID("output")
	default:
		counts.Write(filesystem.Sink(*output, format, filesystem.Overwrite())).UID("output")
	}

	if *explain {
		plans, err := env.Explain(engine.Text)
		fmt.Print(plans)
		return err
	}
	result, err := env.Execute(ctx)
	if err == nil && result.Restored == 0 && result.Operators[len(result.Operators)-1].RowsIn == 0 {
		fmt.Fprintln(os.Stderr, "streamwordcount: the input has no words")
	}
	return err
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	err := run(ctx)
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		fmt.Fprintln(os.Stderr, "streamwordcount:", err)
		os.Exit(1)
	}
}
