package docs_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/millrace/millrace/connectors/filesystem"
	"github.com/millrace/millrace/connectors/jdbc"
	"github.com/millrace/millrace/connectors/kafka"
	"github.com/millrace/millrace/dataset"
	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/formats/json"
)

type Hit struct {
	Path   string
	Millis int64 `json:"latency_ms"`
}

func slowest(shared *engine.Env) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex() // or the first reply may close the body
		env := shared.With()
		hits := dataset.Read[Hit](env, filesystem.FromReader(r.Body, json.Format()))
		hits.GroupBy("Path").Max("latency_ms").Write(filesystem.ToWriter(w, json.Format()))
		if _, err := env.Execute(r.Context()); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}
}

func TestConcurrentRequestsGetTheirOwnReports(t *testing.T) {
	handler := slowest(engine.NewEnv(engine.Memory(64 << 20)))
	var requests sync.WaitGroup
	for i := range 8 {
		requests.Go(func() {
			want, response := fmt.Sprintf(`{"Path":"/%d","latency_ms":9}`, i), httptest.NewRecorder()
			body := strings.NewReader(want + "\n" + strings.Replace(want, "9", "3", 1))
			handler(response, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", body))
			assert.JSONEq(t, want, response.Body.String())
		})
	}
	requests.Wait()
}

type Payment struct {
	ID      int64
	Account string
	Amount  float64
}

func alertOnRecords(brokers []string, url, folder, from, to string) error {
	env := engine.NewEnv(engine.Checkpoints(folder), engine.RestoreFrom(from),
		engine.Restarts(engine.FixedDelay(3, 10*time.Second)))
	source := kafka.Source(kafka.Cluster{Brokers: brokers}, "payments", json.Format())
	payments := datastream.Read[Payment](env, source).UID("payments")
	alerts := datastream.Process(payments.KeyBy("Account"), func(c *datastream.Context) (datastream.Processor[Payment, Payment], error) {
		type account struct{ Largest float64 }
		state := datastream.NewValueState[account](c, "account")
		return datastream.Processor[Payment, Payment]{OnRecord: func(p Payment, emit func(Payment)) error {
			if a, _ := state.Get(); p.Amount > a.Largest {
				state.Set(account{Largest: p.Amount})
				emit(p)
			}
			return nil
		}}, nil
	}).UID("records")
	alerts.Write(jdbc.Sink(url, "alerts", jdbc.ExactlyOnce())).UID("alerts")

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt)
	ctx := context.Background()
	job, err := env.Start(ctx)
	if err != nil {
		return err
	}
	for {
		select {
		case <-signals:
			if err := job.Stop(ctx, engine.StopOptions{Savepoint: to}); err != nil {
				log.Print(err)
			}
		case <-job.Done():
			_, err := job.Wait()
			return err
		}
	}
}

// It needs servers, so it is only compiled.
func Example_streamingService() {
	if err := alertOnRecords([]string{"localhost:9092"}, "jdbc:postgresql://localhost/shop?user=ann", "checkpoints/v2", "savepoints/v1", "savepoints/v2"); err != nil {
		log.Fatal(err)
	}
}
