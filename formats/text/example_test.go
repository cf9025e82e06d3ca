package text_test

import (
	"context"
	"log"
	"os"
	"strings"

	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/json"
	"github.com/millrace/millrace/formats/text"
)

func Example() {
	input := strings.NewReader("first\r\nsecond\n")

	env := engine.NewEnv(engine.Parallelism(1))
	dataset.Read[dataset.Row](env, filesystem.FromReader(input, text.Format())).
		Write(filesystem.ToWriter(os.Stdout, json.Format()))
	if _, err := env.Execute(context.Background()); err != nil {
		log.Fatal(err)
	}
	// Output:
	// {"value":"first"}
	// {"value":"second"}
}
