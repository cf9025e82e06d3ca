package cep_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/lib/cep"
)

type Step struct {
	Order  int
	Action string
	At     time.Time
}

func Example() {
	env, noon := engine.NewEnv(engine.Parallelism(1)), time.Date(2025, 1, 1, 12, 0, 0, 0, time.UTC)
	steps := datastream.FromSlice(env, []Step{{1, "order", noon}, {2, "order", noon}, {1, "pay", noon.Add(5 * time.Minute)}})

	paidSoon := cep.Begin[Step]("order").Where(func(s Step) bool { return s.Action == "order" }).
		FollowedBy("payment").Where(func(s Step) bool { return s.Action == "pay" }).
		Within(15 * time.Minute)
	matches := cep.Detect(steps.WithTimestamps("At").KeyBy("Order"), paidSoon)

	unpaid := datastream.NewTag[int]("unpaid")
	matches = cep.TimedOutTo(matches, unpaid, func(m cep.Match[Step], emit func(int)) error {
		emit(m.First("order").Order)
		return nil
	})

	waits := cep.Select(matches, func(m cep.Match[Step]) time.Duration {
		return m.First("payment").At.Sub(m.First("order").At)
	})

	var paidAfter []time.Duration
	var reminders []int
	waits.CollectInto(&paidAfter)
	datastream.SideOutput(waits, unpaid).CollectInto(&reminders)
	if _, err := env.Execute(context.Background()); err != nil {
		log.Fatal(err)
	}
	fmt.Println(paidAfter, reminders)
	// Output: [5m0s] [2]
}
