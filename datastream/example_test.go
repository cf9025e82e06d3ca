package datastream_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"maps"
	"slices"
	"time"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
)

type Click struct {
	User  string
	Page  string
	Count int64
	At    time.Time
}

var clicks = []Click{{"ann", "/", 1, second(1)}, {"ann", "/cart", 1, second(5)}, {"bo", "/admin", 1, second(7)}, {"ann", "/", 1, second(90)}}

func Example() {
	ctx := context.Background()
	env := engine.NewEnv(engine.Memory(256 << 20))
	totals := datastream.FromSlice(env, clicks).
		Where(expr.Col("Page").Ne(expr.Lit("/admin"))).
		KeyBy("User").
		Sum("Count")
	for total, err := range totals.All(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(total.User, total.Count)
	}
	// Output:
	// ann 1
	// ann 2
	// ann 3
}

func ExampleProcess() {
	env := engine.NewEnv()
	timed := datastream.FromSlice(env, clicks[:2]).WithTimestamps("At", datastream.BoundedDisorder(5*time.Second))
	silent := datastream.Process(timed.KeyBy("User"), func(c *datastream.Context) (datastream.Processor[Click, string], error) {
		user := datastream.CurrentKey[string](c)
		deadline := datastream.NewValueState[time.Time](c, "deadline")
		return datastream.Processor[Click, string]{
			OnRecord: func(click Click, emit func(string)) error {
				old, found := deadline.Get()
				if next := click.At.Add(time.Minute); next.After(old) {
					if found {
						c.DeleteEventTimer(old)
					}
					deadline.Set(next)
					c.SetEventTimer(next)
				}
				return nil
			},
			OnTimer: func(timer datastream.Timer, emit func(string)) error {
				deadline.Clear()
				emit(user() + " has been silent for a minute at " + timer.Time.Format(time.TimeOnly))
				return nil
			},
		}, nil
	}).UID("silence")
	fmt.Println(silent.Collect(context.Background()))
	// Output: [ann has been silent for a minute at 00:01:05] <nil>
}

func ExampleSideOutput() {
	all := datastream.FromSlice(engine.NewEnv(), clicks)
	tag := datastream.NewTag[string]("intruders")
	allowed := datastream.Process(all, func(c *datastream.Context) (datastream.Processor[Click, Click], error) {
		report := datastream.SideEmitter(c, tag)
		return datastream.Processor[Click, Click]{OnRecord: func(click Click, emit func(Click)) error {
			if click.Page == "/admin" {
				report(click.User)
			} else {
				emit(click)
			}
			return nil
		}}, nil
	})
	intruders := datastream.SideOutput(allowed, tag)
	fmt.Println(intruders.Collect(context.Background()))
	// Output: [bo] <nil>
}

type shelves map[string][]Click

func (s shelves) Splits(context.Context) ([]string, error) { return slices.Sorted(maps.Keys(s)), nil }

func (s shelves) Open(_ context.Context, split string, next int) (datastream.SplitReader[Click, int], error) {
	return &shelfReader{s[split], next}, nil
}

type shelfReader struct {
	clicks []Click
	next   int
}

func (r *shelfReader) Read(dst []Click) (n, next int, err error) {
	n = copy(dst, r.clicks[r.next:])
	if r.next += n; r.next == len(r.clicks) {
		err = io.EOF
	}
	return n, r.next, err
}

func (r *shelfReader) Close() error { return nil }

func ExampleFromSource() {
	read, err := datastream.FromSource(engine.NewEnv(), shelves{"old": clicks[:3], "new": clicks[3:]}).Collect(context.Background())
	fmt.Println(len(read), err)
	// Output: 4 <nil>
}
