package json_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/json"
)

// This turns an array of objects into JSON Lines.
func Example() {
	input := strings.NewReader(`[{"id": 1, "tags": ["new"]}, {"id": 2}]`)

	env := engine.NewEnv(engine.Parallelism(1))
	dataset.Read[dataset.Row](env, filesystem.FromReader(input, json.Format())).
		Write(filesystem.ToWriter(os.Stdout, json.Format()))
	if _, err := env.Execute(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"id":1,"tags":["new"]}
	// {"id":2,"tags":null}
}

func ExampleOnBadRecord() {
	policy := connector.BadRecordPolicy{DeadLetter: func(record *connector.BadRecord) error {
		_, err := fmt.Println("bad line", record.Line)
		return err
	}}
	input := strings.NewReader("{\"id\": 1}\n{\"id\": oops}\n{\"id\": 3}\n")

	env := engine.NewEnv(engine.Parallelism(1))
	dataset.Read[dataset.Row](env, filesystem.FromReader(input, json.Format(json.OnBadRecord(policy)))).
		Write(filesystem.ToWriter(os.Stdout, json.Format()))
	if _, err := env.Execute(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// bad line 2
	// {"id":1}
	// {"id":3}
}
