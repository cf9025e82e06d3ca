package table_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
	"github.com/millrace/millrace/table"
	"github.com/millrace/millrace/table/driver"
	"github.com/millrace/millrace/vector"
)

type Order struct {
	Customer string
	Items    string
	Cents    int64
}

var orders = []Order{{"ann", "tea jam", 700}, {"bo", "tea", 300}, {"ann", "rye", 450}, {"cy", "jam", 90}}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func shop() *table.Env {
	env := table.NewEnv(engine.NewEnv(engine.Memory(256 << 20)))
	must(env.CreateView("orders", table.FromSlice(env, orders)))
	return env
}

func ExampleCollect() {
	ctx, env := context.Background(), shop()

	type spender struct {
		Customer string
		Total    int64
	}
	spenders, err := table.Collect[spender](ctx, env.Query(`
		SELECT Customer, SUM(Cents) AS total FROM orders
		WHERE Cents > ? GROUP BY Customer ORDER BY total DESC`, table.Arg(100)))
	fmt.Println(spenders, err)
	// Output: [{ann 1150} {bo 300}] <nil>
}

func ExampleTable() {
	ctx, env := context.Background(), shop()

	towns := env.Query("VALUES ('ann', 'Oslo'), ('bo', 'Lund'), ('cy', 'Lund')").As("name", "town")
	best := env.From("orders").
		Join(towns, expr.Col("Customer").Eq(expr.Col("name"))).
		GroupBy(expr.Col("town")).
		Select(expr.Col("town"), expr.Sum(expr.Col("Cents")).As("total")).
		OrderBy(expr.Desc("total")).
		First(2).
		DropColumns("total")
	for town, err := range table.All[string](ctx, best) {
		must(err)
		fmt.Println(town)
	}
	// Output:
	// Oslo
	// Lund
}

func ExampleFunction() {
	ctx, env := context.Background(), shop()

	must(env.CreateFunction("shout", table.Func1(strings.ToUpper)))
	must(env.CreateFunction("words", table.TableFunc1(func(text string, emit func(string)) error {
		for word := range strings.FieldsSeq(text) {
			emit(word)
		}
		return nil
	})))
	type mean struct{ Sum, Count float64 }
	must(env.CreateFunction("mean", table.Fold(
		func() mean { return mean{} },
		func(m mean, x float64) mean { return mean{m.Sum + x, m.Count + 1} },
		func(a, b mean) mean { return mean{a.Sum + b.Sum, a.Count + b.Count} },
		func(m mean) float64 { return m.Sum / m.Count })))
	baskets := env.Query(`
		SELECT shout(word) AS item, mean(Cents) AS basket
		FROM orders, LATERAL TABLE(words(Items)) AS w(word)
		GROUP BY word ORDER BY item`)

	fmt.Println(table.Collect[struct {
		Item   string
		Basket float64
	}](ctx, baskets))
	// Output: [{JAM 395} {RYE 450} {TEA 500}] <nil>
}

func Example_databaseSQL() {
	ctx, env := context.Background(), shop()

	db := sql.OpenDB(driver.NewConnector(env))
	defer db.Close()
	var total int64
	err := db.QueryRowContext(ctx, "SELECT SUM(Cents) FROM orders WHERE Customer = ?", "ann").Scan(&total)
	fmt.Println(total, err)
	// Output: 1150 <nil>
}

func ExampleChanges() {
	ctx, engineEnv := context.Background(), engine.NewEnv(engine.Parallelism(1))
	env := table.NewEnv(engineEnv)
	type click struct {
		Page string
		Seen time.Time
	}
	incoming := make(chan click, 3)
	for _, second := range []int64{1, 2, 61} {
		incoming <- click{"/home", time.Unix(second, 0)}
	}
	close(incoming)

	clicks := datastream.FromChannel(engineEnv, incoming).WithTimestamps("Seen")
	must(env.CreateView("clicks", table.FromDataStream(env, clicks, table.RowTime("rowtime"))))
	type visits struct {
		Page string
		N    int64
	}
	perMinute := env.Query(`
		SELECT Page, COUNT(*) AS n FROM TUMBLE(TABLE clicks, DESCRIPTOR(rowtime), INTERVAL '1' MINUTE)
		GROUP BY Page, window_start, window_end`)
	for change, err := range table.Changes[visits](ctx, perMinute) {
		must(err)
		fmt.Println(change.Kind == vector.Insert, change.Row)
	}
	// Output:
	// true {/home 2}
	// true {/home 1}
}
