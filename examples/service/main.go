// Service embeds an analytic job in an HTTP server. Each request joins the
// orders to their customers, and returns the revenue by country:
//
//	go run ./examples/service &
//	curl 'http://127.0.0.1:8080/revenue?min=50'
package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"log"
	"math/rand/v2"
	"net/http"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/expr"
)

type order struct {
	Customer int64
	Cents    int64
}

type customer struct {
	ID      int64
	Country string
}

type revenue struct {
	Country string `json:"country"`
	Orders  int64  `json:"orders"`
	Cents   int64  `json:"cents"`
}

// newHandler serves concurrent requests from one environment, so that they share its memory budget.
func newHandler(env *engine.Env, orders []order, customers []customer) http.Handler {
	sales := dataset.Join(dataset.FromSlice(env, orders), dataset.FromSlice(env, customers), dataset.On("Customer").EqualTo("ID"))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /revenue", func(w http.ResponseWriter, r *http.Request) {
		least, err := strconv.ParseInt(cmp.Or(r.FormValue("min"), "0"), 10, 64)
		if err != nil {
			http.Error(w, "min must be a whole number of cents", http.StatusBadRequest)
			return
		}
		cents := expr.Col("Cents")
		byCountry := sales.Where(cents.Ge(expr.Lit(least))).GroupBy("Country")
		totals := dataset.Aggregate[revenue](byCountry, expr.CountRows().As("Orders"), expr.Sum(cents))

		// A client that hangs up cancels its job.
		report, err := totals.OrderBy(cents.Desc()).Collect(r.Context())
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(append([]revenue{}, report...)); err != nil {
			log.Print(err)
		}
	})
	return mux
}

func sampleData() ([]order, []customer) {
	rng, countries := rand.New(rand.NewPCG(1, 1)), []string{"BR", "DE", "IN", "JP", "KE", "US"}
	orders, customers := make([]order, 1_000_000), make([]customer, 10_000)
	for i := range customers {
		customers[i] = customer{int64(i), countries[rng.IntN(len(countries))]}
	}
	for i := range orders {
		orders[i] = order{rng.Int64N(int64(len(customers))), rng.Int64N(20_000)}
	}
	return orders, customers
}

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the address to listen on")
	flag.Parse()
	const budget = 256 << 20
	debug.SetMemoryLimit(budget)
	orders, customers := sampleData()
	server := &http.Server{
		Addr: *address, ReadHeaderTimeout: 10 * time.Second,
		Handler: newHandler(engine.NewEnv(engine.Memory(budget)), orders, customers),
	}
	log.Printf("try http://%s/revenue?min=50", *address)
	log.Fatal(server.ListenAndServe())
}
