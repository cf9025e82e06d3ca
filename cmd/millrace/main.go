// Millrace runs Flink SQL over files.
//
//	millrace sql -e "SELECT COUNT(*) FROM 'data/*.parquet'"
//
// docs/sql.md is the manual.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	_ "time/tzdata" // time zones work on machines that have no database of them

	"github.com/spf13/cobra"

	_ "github.com/millrace/millrace/connectors/blackhole"
	_ "github.com/millrace/millrace/connectors/datagen"
	_ "github.com/millrace/millrace/connectors/filesystem"
	_ "github.com/millrace/millrace/connectors/hybrid"
	_ "github.com/millrace/millrace/connectors/jdbc"
	_ "github.com/millrace/millrace/connectors/kafka"
	_ "github.com/millrace/millrace/connectors/postgrescdc"
	_ "github.com/millrace/millrace/connectors/print"
	_ "github.com/millrace/millrace/connectors/rabbitmq"
	_ "github.com/millrace/millrace/connectors/redis"
	_ "github.com/millrace/millrace/connectors/s3"
	_ "github.com/millrace/millrace/connectors/socket"
	_ "github.com/millrace/millrace/formats/arrowipc"
	_ "github.com/millrace/millrace/formats/avro"
	_ "github.com/millrace/millrace/formats/csv"
	_ "github.com/millrace/millrace/formats/debezium"
	_ "github.com/millrace/millrace/formats/json"
	_ "github.com/millrace/millrace/formats/parquet"
	_ "github.com/millrace/millrace/formats/text"
)

// Exit codes. Those above 128 are what a shell reports for the signal.
const (
	exitOK          = 0
	exitFailed      = 1
	exitUsage       = 2
	exitInterrupted = 130
	exitClosedPipe  = 141
	exitTerminated  = 143
)

// process is what the command has of its surroundings.
type process struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	signals        *signals
	limitMemory    func(bytes int64)
}

func main() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // batches are not on the Go heap, which is tiny and would be collected all the time
	}
	p := process{os.Stdin, os.Stdout, os.Stderr, new(signals), limitGoMemory}
	os.Exit(p.run(p.signals.listen(), os.Args[1:]))
}

// limitGoMemory makes the collector work harder near the budget, unless the user has set its limit.
func limitGoMemory(bytes int64) {
	const least = 64 << 20 // below this the collector would run without pause
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(max(bytes, least))
	}
}

// failure is an error in the work asked for. Any other is in the command line.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// run runs a command line and returns its exit code.
func (p process) run(ctx context.Context, args []string) int {
	root := &cobra.Command{
		Use:           "millrace",
		Short:         "Millrace runs Flink SQL over files, on one machine",
		Example:       "  millrace sql -e \"SELECT COUNT(*) FROM 'data/*.parquet'\"\n  millrace sql -f report.sql --format csv\n  millrace sql",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("millrace {{.Version}}\n")
	root.AddCommand(p.sqlCommand(), p.serveCommand(), p.submitCommand(), p.jobsCommand(), p.checkpointCommand(), &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { _, _ = fmt.Fprintln(p.stdout, "millrace", root.Version) },
	})
	root.SetArgs(append([]string{}, args...)) // nil would mean os.Args
	root.SetOut(p.stdout)
	root.SetErr(p.stderr)
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return exitOK
	case !errors.As(err, new(failure)):
		p.note("millrace: %v\nRun '%s --help' for usage.", err, command.CommandPath())
		return exitUsage
	case errors.Is(err, errClosedPipe):
		return exitClosedPipe
	}
	p.note("millrace: %v", err)
	switch {
	case errors.Is(err, errInterrupted):
		return exitInterrupted
	case errors.Is(err, errTerminated):
		return exitTerminated
	}
	return exitFailed
}

// note writes a line to standard error.
func (p process) note(format string, args ...any) {
	_, _ = fmt.Fprintf(p.stderr, format+"\n", args...)
}

func version() string {
	module := "(unknown)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		module = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", module, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
