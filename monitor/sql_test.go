package monitor_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/monitor"
	"github.com/millrace/millrace/table"
)

// startWith runs the job that declare makes of four sales, in a synctest bubble, until it has taken them.
func startWith(t *testing.T, declare func(*engine.Env, datastream.DataStream[sale])) *fixture {
	f := &fixture{Monitor: monitor.New(monitor.Config{}), t: t, sales: make(chan sale)}
	env := engine.NewEnv(engine.OnStart(f.Watch), engine.Parallelism(3))
	declare(env, datastream.FromChannel(env, f.sales))
	f.run(env)
	for _, one := range []sale{{"a", 1}, {"b", 10}, {"a", 100}, {"a", 4}} {
		f.sales <- one
	}
	time.Sleep(time.Second)
	return f
}

// startSQL runs a query of the view sales, whose result must have the columns of a sale.
func startSQL(t *testing.T, query string) *fixture {
	return startWith(t, func(env *engine.Env, sales datastream.DataStream[sale]) {
		tables := table.NewEnv(env)
		require.NoError(t, tables.CreateView("input", table.FromDataStream(tables, sales)))
		require.NoError(t, tables.Exec(t.Context(), "CREATE VIEW sales AS SELECT *, PROCTIME() AS pt FROM input"))
		table.ToChangelogStream[sale](tables.Query(query)).Discard()
	})
}

const (
	sums   = "SELECT Shop, SUM(Amount) AS Amount FROM sales GROUP BY Shop"
	hourly = "SELECT Shop, SUM(Amount) AS Amount FROM TUMBLE(TABLE sales, DESCRIPTOR(pt), INTERVAL '1' HOUR) GROUP BY Shop, window_start, window_end"
)

func ranked(from, over, condition string) string {
	return "SELECT Shop, Amount FROM (SELECT *, ROW_NUMBER() OVER (" + over + ") AS n FROM " + from + ") WHERE n " + condition
}

func TestTheStateOfSQLCanBeQueried(t *testing.T) {
	for _, c := range []struct{ query, route, want string }{
		{sums, "GroupAggregate/result?key=a", `{"Shop": "a", "Amount": 105}`},
		{sums, "GroupAggregate/result?key=b", `{"Shop": "b", "Amount": 10}`},
		{sums, "GroupAggregate/result?key=z", `null`},
		{"SELECT Shop, AVG(Amount) AS Amount FROM sales GROUP BY Shop", "GroupAggregate/result?key=a", `{"Shop": "a", "Amount": 35}`},
		{sums + " HAVING COUNT(*) > 1", "GroupAggregate/result?key=a", `{"Shop": "a", "Amount": 105}`},
		{sums + " HAVING COUNT(*) > 1", "GroupAggregate/result?key=b", `null`},
		{"SELECT MAX(Shop) AS Shop, COUNT(DISTINCT Shop) AS Amount FROM sales", "GroupAggregate/result", `{"Shop": "b", "Amount": 2}`},
		{"SELECT DISTINCT Shop, Amount FROM sales", "GroupAggregate/result?key=a&key=100", `{"Shop": "a", "Amount": 100}`},
		{ranked("sales", "PARTITION BY Shop ORDER BY Amount DESC", "<= 2"), "TopN/result?key=a", `[{"Shop": "a", "Amount": 100}, {"Shop": "a", "Amount": 4}]`},
		{ranked("sales", "PARTITION BY Shop ORDER BY Amount DESC", "= 2"), "TopN/result?key=b", `null`},
		{ranked("("+sums+")", "ORDER BY Amount", "<= 2"), "TopN/result", `[{"Shop": "b", "Amount": 10}, {"Shop": "a", "Amount": 105}]`},
		{
			"SELECT Shop, n AS Amount FROM (SELECT *, RANK() OVER (PARTITION BY Shop ORDER BY Amount) AS n FROM sales) WHERE n <= 2",
			"TopN/result?key=a", `[{"Shop": "a", "Amount": 1, "rank": 1}, {"Shop": "a", "Amount": 4, "rank": 2}]`,
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			f := startSQL(t, c.query)
			reply := f.get(f.route + "/state/" + c.route)
			got, err := json.Marshal(reply["value"])
			require.NoError(t, err)
			assert.JSONEq(t, c.want, string(got), c.query)
			assert.Equal(t, c.want != "null", reply["found"], c.query)
		})
	}
}

func TestAQueryFollowsTheRowsAndLeavesThemAlone(t *testing.T) {
	for kind, query := range map[string]string{"GroupAggregate": sums, "Deduplicate": ranked("sales", "PARTITION BY Shop ORDER BY pt DESC", "= 1")} {
		synctest.Test(t, func(t *testing.T) {
			f := startSQL(t, query)
			for _, amount := range []int64{0, 0, 7} {
				f.sales <- sale{"new", amount}
				time.Sleep(time.Second)
				assert.EqualValues(t, amount, at(f.get(f.route+"/state/"+kind+"/result?key=new"), "value", "Amount"), kind)
			}
		})
	}
}

func (f *fixture) refusal(route string) string {
	return at(f.call(http.StatusBadRequest, http.MethodGet, f.route+"/state/"+route, ""), "errors", 0).(string)
}

func TestAQueryOfOtherSQLStateIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startSQL(t, hourly)
		assert.Regexp(t, "state of ClockWindowAggregate.* cannot be queried.* GROUP BY without a window", f.refusal("ClockWindowAggregate/result?key=a"))
		assert.Equal(t, engine.Running, f.job.State())

		f = startSQL(t, "SELECT MAX(Shop) AS Shop, Amount FROM ("+sums+") GROUP BY Amount")
		refusal := f.refusal("GroupAggregate/result?key=a")
		assert.Contains(t, refusal, "2 operators of the kind GroupAggregate")
		ids := regexp.MustCompile(`"([\w-]+)" \(GroupAggregate by`).FindAllStringSubmatch(refusal, -1)
		require.Len(t, ids, 2, refusal)
		assert.Equal(t, "a", at(f.get(f.route+"/state/"+ids[1][1]+"/result?key=105"), "value", "Shop"))
		assert.Contains(t, f.refusal(ids[1][1]+"/result?key=a"), `the key "a" is no`)
	})
}

func TestTheDiagnosisGivesTheTimeOfAWindowInProcessingTime(t *testing.T) {
	windows := func(size time.Duration, reduces bool) func(*testing.T) *fixture {
		return func(t *testing.T) *fixture {
			return startWith(t, func(_ *engine.Env, sales datastream.DataStream[sale]) {
				if w := sales.KeyBy("Shop").Window(datastream.Tumbling(size).ByProcessingTime()); reduces {
					w.Reduce(func(a, _ sale) sale { return a }).Discard()
				} else {
					w.Sum("Amount").Discard()
				}
			})
		}
	}
	for name, start := range map[string]func(*testing.T) *fixture{
		"SQL": func(t *testing.T) *fixture { return startSQL(t, hourly) }, "Sum": windows(time.Hour, false), "Reduce": windows(time.Hour, true),
	} {
		synctest.Test(t, func(t *testing.T) { // its clock starts at midnight
			f := start(t)
			for _, c := range []struct {
				wait time.Duration
				left string
			}{{19 * time.Second, "59m40s"}, {100 * time.Second, "58m0s"}} {
				time.Sleep(c.wait)
				findings := f.get(f.route + "/diagnosis")["findings"]
				require.Len(t, findings, 1, name)
				assert.Equal(t, "waiting-window", at(findings, 0, "cause"), name)
				assert.Contains(t, at(findings, 0, "problem"), "the clock to reach 2000-01-01 01:00:00.000 UTC, which is "+c.left+" from now. It has taken 4 rows", name)
			}
			time.Sleep(time.Hour)
			f.sales <- sale{"a", 1}
			time.Sleep(2 * time.Minute)
			assert.Empty(t, f.job.Diagnose(), "%s: it has emitted", name)
		})
	}
	synctest.Test(t, func(t *testing.T) {
		f := windows(5*time.Second, false)(t)
		for range 80 {
			f.sales <- sale{"a", 1}
			time.Sleep(time.Second)
			require.Empty(t, f.job.Diagnose(), "a short window is healthy")
		}
	})
}
