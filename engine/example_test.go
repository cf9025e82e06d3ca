package engine_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/vector"
)

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func Example() {
	env := engine.NewEnv(engine.Parallelism(1), engine.Memory(64<<20))
	dataset.Range(env, 1, 4).Print()
	result, err := env.Execute(context.Background())
	must(err)
	fmt.Println("rows read:", result.Operators[0].RowsOut)
	// Output:
	// 1
	// 2
	// 3
	// rows read: 3
}

// A job that is stopped, or killed, goes on from its checkpoint folder.
func ExampleCheckpoints() {
	ctx := context.Background()
	folder, err := os.MkdirTemp("", "checkpoints")
	must(err)
	defer func() { must(os.RemoveAll(folder)) }()

	for range 2 {
		env := engine.NewEnv(engine.Checkpoints(folder), engine.Logger(slog.New(slog.DiscardHandler)))
		in, sums := make(chan int64), make(chan int64, 1)
		datastream.FromChannel(env, in).KeyBy("value").Sum("value").ToChannel(sums)
		job, err := env.Start(ctx)
		must(err)
		in <- 7
		fmt.Println(<-sums)
		must(job.Stop(ctx, engine.StopOptions{}))
	}
	// Output:
	// 7
	// 14
}

func ExampleJob_QueryState() {
	ctx, env := context.Background(), engine.NewEnv()
	in, sums := make(chan int64), make(chan int64, 2)
	datastream.FromChannel(env, in).KeyBy("value").Sum("value").Name("sums").ToChannel(sums)
	job, err := env.Start(ctx)
	must(err)
	for range 2 {
		in <- 7
		<-sums
	}

	row, found, err := job.QueryState(ctx, "sums", "sum", vector.Value{Type: vector.String.Type(), Valid: true, Text: "7"})
	must(err)
	fmt.Println(found, row.Items[0], job.State())
	close(in)
	_, err = job.Wait()
	must(err)
	fmt.Println(job.State())
	// Output:
	// true 14 RUNNING
	// FINISHED
}
