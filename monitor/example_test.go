package monitor_test

import (
	"context"
	"fmt"
	"net/http"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/monitor"
)

func Example() {
	mux := http.NewServeMux()

	m := monitor.New(monitor.Config{})
	mux.Handle("/millrace/", http.StripPrefix("/millrace", m))
	env := engine.NewEnv(engine.Name("lengths"), engine.OnStart(m.Watch))

	words := datastream.FromSlice(env, []string{"mill", "race"})
	lengths := datastream.MapWith(words, func(s *datastream.Subtask) (func(string) (int, error), error) {
		letters := s.Metrics().Counter("letters")
		return func(word string) (int, error) {
			letters.Add(int64(len(word)))
			return len(word), nil
		}, nil
	})
	lengths.Discard()
	job, err := env.Start(context.Background())
	if err != nil {
		panic(err)
	}
	<-job.Done()

	for _, finding := range job.Diagnose() {
		fmt.Println(finding.Problem, finding.Remedy)
	}
	var letters int64
	for _, operator := range job.Status().Operators {
		for _, subtask := range operator.Subtasks {
			for _, reading := range subtask.Metrics {
				letters += reading.Count
			}
		}
	}
	fmt.Println(letters)
	// Output: 8
}
