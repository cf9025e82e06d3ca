// Fraud watches card payments for a thief's test: a tiny payment that is followed, within
// a minute and with none between, by a large one. It shows keyed state and event-time timers.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/csv"
)

var (
	input       = flag.String("input", "", "a CSV file, folder or glob with the columns account, amount and time (default: made-up payments, without end)")
	checkpoints = flag.String("checkpoint-dir", "", "the `folder` to store checkpoints in, and to resume from")
)

const (
	tiny, large = 1.00, 500.00
	within      = time.Minute
	disorder    = 5 * time.Second // how much later than its successors a payment may arrive
)

type payment struct {
	Account int64
	Amount  float64
	Time    time.Time
}

type alert struct {
	Account     int64
	Test, Theft float64
	Time        time.Time
}

// detect keeps each payment until the watermark reaches it, so that it judges an account's payments in the order of their times.
func detect(c *datastream.Context) (datastream.Processor[payment, alert], error) {
	waiting := datastream.NewMapState[time.Time, []payment](c, "waiting")
	suspect := datastream.NewValueState[payment](c, "suspect")

	return datastream.Processor[payment, alert]{
		OnRecord: func(p payment, _ func(alert)) error {
			if !c.Timestamp().After(c.Watermark()) {
				fmt.Fprintf(os.Stderr, "fraud: the payment of account %d at %s came too late to be judged\n", p.Account, p.Time)
				return nil
			}
			others, _ := waiting.Get(c.Timestamp())
			waiting.Put(c.Timestamp(), append(others, p))
			c.SetEventTimer(c.Timestamp())
			return nil
		},
		OnTimer: func(timer datastream.Timer, emit func(alert)) error {
			due, _ := waiting.Get(timer.Time)
			waiting.Remove(timer.Time)
			for _, p := range due {
				if test, found := suspect.Get(); found && p.Amount > large {
					emit(alert{p.Account, test.Amount, p.Amount, p.Time})
				}
				if suspect.Clear(); p.Amount < tiny {
					suspect.Set(p)
					c.SetEventTimer(p.Time.Add(within))
				}
			}
			if test, found := suspect.Get(); found && timer.Time.UnixMilli() >= test.Time.Add(within).UnixMilli() {
				suspect.Clear()
			}
			return nil
		},
	}, nil
}

func alerts(payments datastream.DataStream[payment]) datastream.DataStream[alert] {
	timed := payments.WithTimestamps("Time", datastream.BoundedDisorder(disorder))
	return datastream.Process(timed.KeyBy("Account"), detect).UID("detector")
}

// madeUp returns the same payment for an index in every run, so that a restored job goes on where it was.
func madeUp(index int64) payment {
	random := rand.New(rand.NewPCG(uint64(index), 1))
	amount := math.Round(math.Exp(random.NormFloat64()*2+3)*100) / 100
	return payment{random.Int64N(50), amount, time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(index) * 100 * time.Millisecond)}
}

func run(ctx context.Context) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; name the input with --input", flag.Arg(0))
	}
	env := engine.NewEnv(engine.Name("fraud"))
	if *checkpoints != "" {
		env = env.With(engine.Checkpoints(*checkpoints))
	}
	payments := datastream.Generate(env, madeUp, datastream.Rate(1000))
	if *input != "" {
		payments = datastream.Read[payment](env, filesystem.Source(*input, csv.Format()))
	}
	alerts(payments).Print()
	result, err := env.Execute(ctx)
	if err == nil && result.Operators[len(result.Operators)-1].RowsIn == 0 {
		fmt.Fprintln(os.Stderr, "fraud: no payment is suspect")
	}
	return err
}

func main() {
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the program at once
	if err := run(ctx); err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "fraud:", err)
		os.Exit(1)
	}
}
