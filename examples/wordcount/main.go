// Wordcount counts the words of a text. A word is a lower-cased run of Unicode letters, digits and _.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/examples/internal/words"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/memory"
)

var (
	input       = flag.String("input", "", "a file, folder or glob, or - for standard input (default: a built-in text)")
	output      = flag.String("output", "-", "the `file` for lines of a word and its count, or - for standard output")
	parallelism = flag.Int("parallelism", 0, "subtasks per operator (default: one per CPU)")
	budget      = flag.String("memory", "", "the memory budget, such as 256MiB (default: half of what is available)")
	explain     = flag.Bool("explain", false, "print the plans, and run nothing")
	udf         = flag.Bool("udf", false, "tokenize with a Go function in place of the built-in expression")
)

func countWords(lines dataset.DataSet[string]) dataset.DataSet[words.Count] {
	ones := dataset.Project[words.Count](lines,
		expr.Explode(expr.Words(expr.Lower(expr.Col("value")))).As("Word"),
		expr.Lit(1).As("Count"))
	if *udf {
		ones = dataset.FlatMap(lines, words.Tokenize)
	}
	return ones.GroupBy("Word").Sum("Count")
}

func run(ctx context.Context) (err error) {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; name the input with --input", flag.Arg(0))
	}
	limit := memory.DefaultLimit()
	if *budget != "" {
		if limit, err = memory.ParseSize(*budget); err != nil {
			return fmt.Errorf("--memory: %w", err)
		}
	}
	debug.SetMemoryLimit(limit)
	debug.SetGCPercent(400) // the Go heap is tiny, and would be collected all the time
	env := engine.NewEnv(engine.Parallelism(*parallelism), engine.Memory(limit))

	lines := dataset.FromSlice(env, strings.Split(words.Text, "\n"))
	if *input != "" {
		lines = dataset.ReadTextFile(env, *input)
	}
	countWords(lines).WriteAsCSV(*output, dataset.Delimiter(' '), dataset.Overwrite())

	if *explain {
		plans, err := env.Explain(engine.Text)
		fmt.Print(plans)
		return err
	}
	result, err := env.Execute(ctx)
	if err == nil && result.Operators[len(result.Operators)-1].RowsIn == 0 {
		fmt.Fprintln(os.Stderr, "wordcount: the input has no words")
	}
	return err
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	err := run(ctx)
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		fmt.Fprintln(os.Stderr, "wordcount:", err)
		os.Exit(1)
	}
}
