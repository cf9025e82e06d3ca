package monitor_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/datastream"
	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/monitor"
)

type sale struct {
	Shop   string
	Amount int64
}

// fixture is a monitor, and a job that has summed three sales by shop.
type fixture struct {
	*monitor.Monitor
	t     *testing.T
	job   *engine.Job
	route string
	sales chan sale
}

const hostileName = `<img src=x> postgres://ann:hunter2@db/x`

func start(t *testing.T, config monitor.Config) *fixture {
	f := &fixture{Monitor: monitor.New(config), t: t, sales: make(chan sale)}
	env := engine.NewEnv(engine.OnStart(f.Watch), engine.Name(hostileName), engine.Parallelism(2), engine.Checkpoints(t.TempDir(), engine.Interval(0)))
	measured := datastream.MapWith(datastream.FromChannel(env, f.sales), func(s *datastream.Subtask) (func(sale) (sale, error), error) {
		m := s.Metrics()
		seen, last, sizes, pace := m.Counter("seen"), m.Gauge("last"), m.Histogram("sizes", 5, 50), m.Meter("pace")
		return func(one sale) (sale, error) {
			if one.Amount == 0 {
				return one, errors.New("cannot reach redis://:hunter2@cache")
			}
			seen.Add(1)
			last.Set(float64(-one.Amount))
			sizes.Observe(float64(one.Amount))
			pace.Mark(1)
			return one, nil
		}, nil
	}).SetParallelism(1)
	sums := make(chan sale, 3)
	measured.KeyBy("Shop").Sum("Amount").Name("<b>totals").ToChannel(sums)
	f.run(env)
	for _, one := range []sale{{"a/b", 1}, {"c", 10}, {"a/b", 100}} {
		f.sales <- one
		<-sums
	}
	require.NoError(t, f.job.Checkpoint(t.Context()))
	return f
}

func (f *fixture) run(env *engine.Env) {
	var err error
	f.job, err = env.Start(f.t.Context())
	require.NoError(f.t, err)
	f.t.Cleanup(func() {
		f.job.Cancel()
		<-f.job.Done()
	})
	f.route = "/jobs/" + f.job.ID()
}

func local(method, route, body string) *http.Request {
	r := httptest.NewRequest(method, "http://localhost:8081"+route, strings.NewReader(body))
	r.RemoteAddr, r.RequestURI = "127.0.0.1:1234", route
	return r
}

func record(h http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func (f *fixture) call(status int, method, route, body string) (reply map[string]any) {
	f.t.Helper()
	w := record(f, local(method, route, body))
	require.Equal(f.t, status, w.Code, "%s", w.Body)
	require.NoError(f.t, json.Unmarshal(w.Body.Bytes(), &reply))
	return reply
}

func (f *fixture) get(route string) map[string]any {
	f.t.Helper()
	return f.call(http.StatusOK, http.MethodGet, route, "")
}

// at follows keys and indices into a reply.
func at(value any, path ...any) any {
	for _, step := range path {
		if i, ok := step.(int); ok {
			value = value.([]any)[i]
		} else {
			value = value.(map[string]any)[step.(string)]
		}
	}
	return value
}

// operate starts an asynchronous operation, and returns its outcome.
func (f *fixture) operate(route, body string) any {
	id := f.call(http.StatusAccepted, http.MethodPost, f.route+route, body)["request-id"].(string)
	for {
		if reply := f.get(f.route + "/savepoints/" + id); at(reply, "status", "id") == "COMPLETED" {
			return reply["operation"]
		}
		time.Sleep(time.Millisecond)
	}
}

var onlyInAJVM = regexp.MustCompile(`(?i)heap|jvm|jmx`)

// requireFields compares the shape of a reply with Flink's. Each item of an array must have its like.
func requireFields(t *testing.T, path string, want, got any) {
	switch want := want.(type) {
	case nil:
	case map[string]any:
		require.IsType(t, want, got, path)
		for key, value := range want {
			if !onlyInAJVM.MatchString(key) {
				require.Contains(t, got, key, path)
				requireFields(t, path+"."+key, value, at(got, key))
			}
		}
	case []any:
		require.NotEmpty(t, got, path)
		for _, item := range want {
			requireFields(t, path+"[]", item, at(got, len(got.([]any))-1))
		}
	default:
		if want != "NaN" {
			require.IsType(t, want, got, path)
		}
	}
}

func TestRepliesHaveTheFieldsOfFlinks(t *testing.T) {
	f := start(t, monitor.Config{})
	for sample, route := range map[string]string{
		"overview": "/overview", "jobs-overview": "/v1/jobs/overview", "taskmanagers": "/taskmanagers/",
		"job": f.route, "job-plan": f.route + "/plan", "job-checkpoints": f.route + "/checkpoints",
	} {
		text, err := os.ReadFile("testdata/" + sample + ".json")
		require.NoError(t, err)
		var want any
		require.NoError(t, json.Unmarshal(text, &want))
		requireFields(t, sample, want, f.get(route))
	}
	assert.EqualValues(t, 1, f.get("/overview")["jobs-running"])
	assert.Equal(t, map[string]any{"id": f.job.ID(), "status": "RUNNING"}, at(f.get("/jobs"), "jobs", 0))
	assert.EqualValues(t, 1, at(f.get(f.route+"/checkpoints"), "counts", "completed"))

	vertices := f.get(f.route)["vertices"].([]any)
	sender, last := vertices[len(vertices)-2], vertices[len(vertices)-1]
	assert.EqualValues(t, 3, at(last, "metrics", "read-records"))
	assert.Positive(t, at(last, "metrics", "read-bytes"))
	assert.Equal(t, at(sender, "metrics", "write-bytes"), at(last, "metrics", "read-bytes"))
	node := at(f.get(f.route+"/plan"), "plan", "nodes", len(vertices)-1)
	assert.Equal(t, "HASH", at(node, "inputs", 0, "ship_strategy"))
	assert.Contains(t, at(node, "description"), "&lt;b&gt;totals")
	vertex := f.route + "/vertices/" + at(last, "id").(string)
	assert.Len(t, f.get(vertex + "/backpressure")["subtasks"], 2)
	assert.Len(t, f.get(vertex)["subtasks"], 2)
	assert.Contains(t, record(f, local(http.MethodGet, vertex+"/watermarks", "")).Body.String(), "1.currentInputWatermark")
	for _, absent := range []string{"/jobs/0", f.route + "/vertices/0", f.route + "/savepoints/0", "/jars", "/sql/scripts"} {
		assert.Len(t, f.call(http.StatusNotFound, http.MethodGet, absent, "")["errors"], 1)
	}
}

func TestEveryOperatorCountsItsBytes(t *testing.T) {
	f := start(t, monitor.Config{})
	operators := f.job.Status().Operators
	var emitted int64
	for _, o := range operators {
		var in, out int64
		for _, s := range o.Subtasks {
			in, out = in+s.BytesIn, out+s.BytesOut
		}
		assert.Equal(t, emitted, in, o.Kind)
		if emitted = out; o.Kind == "MapWith" {
			assert.EqualValues(t, 3*unsafe.Sizeof(sale{})+uintptr(len("a/b"+"c"+"a/b")), out)
			assert.Zero(t, o.Subtasks[0].BytesSent)
		} else if o.Kind != "Sink" {
			assert.Positive(t, out, o.Kind)
		}
	}

	first := at(f.get(f.route), "vertices", 0)
	assert.Zero(t, at(first, "metrics", "read-bytes"), "a vertex counts only exchanges")
	source := at(f.get(f.route+"/vertices/"+at(first, "id").(string)), "subtasks", 0, "operators", 0)
	assert.EqualValues(t, operators[0].Subtasks[0].BytesOut, at(source, "bytes-out"))
	assert.Equal(t, at(source, "bytes-out"), at(f.get(f.route+"/live"), "chains", 0, "operators", 0, "subtasks", 0, "bytesOut"))
}

func TestSavepointsAndStopsAreAsynchronous(t *testing.T) {
	allowed, standard := filepath.ToSlash(t.TempDir()), t.TempDir()
	f := start(t, monitor.Config{SavepointDir: standard, Files: &connector.Confinement{Writable: []string{allowed}}})
	body := `{"target-directory": "` + allowed + `", "triggerId": "0123456789abcdef0123456789abcdef"}`
	location := at(f.operate("/savepoints", body), "location").(string)
	assert.Equal(t, allowed, filepath.ToSlash(filepath.Dir(location)))
	assert.Equal(t, location, at(f.operate("/savepoints", body), "location"), "a repeated id starts nothing")
	_, err := engine.VerifyCheckpoints(t.Context(), location)
	require.NoError(t, err)
	assert.Equal(t, location, at(f.get(f.route+"/checkpoints"), "latest", "savepoint", "external_path"))
	assert.EqualValues(t, 3, at(f.operate("/checkpoints", ""), "checkpointId"))
	assert.Equal(t, true, at(f.get(f.route+"/checkpoints"), "history", 2, "discarded"))

	f.call(http.StatusForbidden, http.MethodPost, f.route+"/stop", `{"targetDirectory": "`+filepath.ToSlash(t.TempDir())+`"}`)
	f.call(http.StatusBadRequest, http.MethodPost, f.route+"/stop", `{"drian": true}`)
	f.call(http.StatusRequestEntityTooLarge, http.MethodPost, f.route+"/stop", strings.Repeat(" ", 1<<20+1))
	assert.Equal(t, engine.Running, f.job.State())

	assert.Equal(t, standard, filepath.Dir(at(f.operate("/stop", ""), "location").(string)))
	assert.Equal(t, "FINISHED", f.get(f.route + "/status")["status"])
	f.call(http.StatusConflict, http.MethodPatch, f.route, "")
	f.Settle(t.Context())
}

func TestAStopWhoseSavepointFailsLeavesTheJobRunning(t *testing.T) {
	f := start(t, monitor.Config{SavepointDir: "unknown://bucket"})
	assert.Contains(t, at(f.operate("/stop", ""), "failure-cause", "stack-trace"), "unknown")
	assert.Equal(t, engine.Running, f.job.State())
}

func TestCancel(t *testing.T) {
	f := start(t, monitor.Config{})
	f.call(http.StatusBadRequest, http.MethodPatch, f.route+"?mode=stop", "")
	f.call(http.StatusAccepted, http.MethodPatch, f.route+"?mode=cancel", "")
	<-f.job.Done()
	assert.EqualValues(t, 1, f.get("/overview")["jobs-cancelled"])
}

func TestKeyedStateCanBeQueried(t *testing.T) {
	f := start(t, monitor.Config{})
	state := f.route + "/state/%3Cb%3Etotals/sum?key="
	assert.EqualValues(t, 101, at(f.get(state+"a%2Fb"), "value", "Amount"))
	assert.Equal(t, false, f.get(state + "z")["found"])
	assert.Contains(t, at(f.call(http.StatusBadRequest, http.MethodGet, f.route+"/state/other/sum?key=c", ""), "errors", 0), "totals")
}

func TestNoReplyShowsASecret(t *testing.T) {
	f := start(t, monitor.Config{})
	assert.Empty(t, f.get(f.route + "/diagnosis")["findings"])
	f.sales <- sale{}
	<-f.job.Done()
	for _, route := range []string{"/jobs/overview", "/live", "/metrics", f.route, f.route + "/plan", f.route + "/exceptions", f.route + "/diagnosis", f.route + "/live"} {
		body := record(f, local(http.MethodGet, route, "")).Body.String()
		assert.Contains(t, body, "******", route)
		assert.NotContains(t, body, "hunter2", route)
	}
}

func TestMask(t *testing.T) {
	for text, want := range map[string]string{
		`WITH ('user' = 'ann', 'password'='it''s me', 'n' = '1')`: `WITH ('user' = 'ann', 'password'='******', 'n' = '1')`,
		`'s3.secret-key' = 'cut off`:                              `'s3.secret-key' = '******`,
		`dial amqp://ann:p@host/x: refused, tell bo@example.com`:  `dial amqp://ann:******@host/x: refused, tell bo@example.com`,
		`host=db password='a b' user=ann`:                         `host=db password=****** user=ann`,
		`WHERE 'a' = 'b' AND x = 'y'`:                             `WHERE 'a' = 'b' AND x = 'y'`,
	} {
		assert.Equal(t, want, monitor.Mask(text))
	}
}
