package flink

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheJarIsBuiltFromItsSourceForJava11(t *testing.T) {
	jar, err := zip.NewReader(bytes.NewReader(runnerJar), int64(len(runnerJar)))
	require.NoError(t, err)
	built, err := fs.ReadFile(jar, "millrace/Runner.java")
	require.NoError(t, err)
	source, err := os.ReadFile("runner/Runner.java")
	require.NoError(t, err)
	assert.True(t, string(built) == strings.ReplaceAll(string(source), "\r\n", "\n"), "runner.jar is stale; run runner/build")
	class, err := fs.ReadFile(jar, "millrace/Runner.class")
	require.NoError(t, err)
	assert.EqualValues(t, 55, binary.BigEndian.Uint16(class[6:]))
}

func TestATraceIsExplainedByItsRootCause(t *testing.T) {
	const frame = "\n\tat a.B.c(B.java:1)\n\t... 3 more"
	for trace, want := range map[string]string{
		"Not found: /x": "Not found: /x",
		"a.JobException: Recovery is suppressed by X" + frame + "\nCaused by: java.lang.NullPointerException" + frame:                                "NullPointerException",
		"a.Outer: x" + frame + "\nCaused by: java.io.IOException: Bad row 7.\nmore" + frame + "\nCaused by: a.B$Root: no\n\nnumber" + frame:          "Bad row 7: B$Root: no\n  number",
		"a.Outer: a.Root: why" + frame + "\nCaused by: a.Root: why" + frame + "\n\tSuppressed: a.Other: z\n\tCaused by: a.Hidden: z":                 "Root: why",
		"a.Outer: SQL parse failed. Found x\nWas expecting: y" + frame + "\nCaused by: a.ParseException: Found x\nWas expecting one of:\n y" + frame: "ParseException: Found x",
	} {
		assert.Equal(t, want, explain(causesOf(trace)))
	}
}

func TestFlinksPlacesBecomeTheScripts(t *testing.T) {
	rejected := rejection{causes: []cause{{"E", "From line 1, column 8 to line 2, column 3: wrong"}}}
	assert.EqualError(t, rejected.placed(position{10, 5}), "line 10, column 12: Flink refuses the statement: E: From line 10, column 12 to line 11, column 3: wrong")
}

func FuzzRepliesNeverPanic(f *testing.F) {
	f.Add("a.B: line 1, column 2\n\tat x\nCaused by: c.D")
	f.Add("YQ==,;K0k=,,;")
	f.Fuzz(func(t *testing.T, text string) {
		require.Error(t, (&rejection{causes: causesOf(text)}).placed(position{1, 1}))
		if result, err := decodeRows(text); err == nil {
			for _, row := range result.Rows {
				require.Len(t, row, len(result.Columns)+1)
			}
		}
	})
}

// fake answers as a cluster does whose jobs finish at once, but for the routes that a test replaces.
type fake struct {
	routes map[string]http.HandlerFunc
	mu     sync.Mutex
	// calls has the requests that change something.
	calls, notes []string
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
}

func state(s State) http.HandlerFunc { return answer(http.StatusOK, fmt.Sprintf(`{"status": %q}`, s)) }

func newFake() *fake {
	return &fake{routes: map[string]http.HandlerFunc{
		"GET /overview":          answer(http.StatusOK, `{"flink-version": "2.2.0", "slots-available": 1}`),
		"GET /jobmanager/config": answer(http.StatusOK, "[]"),
		"POST /jars/upload":      answer(http.StatusOK, `{"filename": "/tmp/upload/1.jar"}`),
		"POST /jars/1.jar/run":   answer(http.StatusOK, "{}"),
		"DELETE /jars/1.jar":     answer(http.StatusOK, "{}"),
		"PATCH /jobs/{id}":       answer(http.StatusAccepted, "{}"),
		"GET /jobs/{id}/status":  state(finished),
	}}
}

func (f *fake) run(ctx context.Context, t *testing.T, sql string, patience time.Duration) error {
	mux := http.NewServeMux()
	for pattern, handler := range f.routes {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			f.mu.Lock()
			defer f.mu.Unlock()
			if r.Method != http.MethodGet {
				f.calls = append(f.calls, pattern)
			}
			handler(w, r)
		})
	}
	server := httptest.NewServer(http.StripPrefix("/proxy", mux))
	defer server.Close()
	client, err := NewClient(server.URL+"/proxy/#/overview", "", server.Client().Transport)
	require.NoError(t, err)
	client.patience = patience
	script, err := Prepare(sql)
	require.NoError(t, err)
	_, err = (&Submission{Client: client, Script: script, Note: func(text string) { f.notes = append(f.notes, text) }}).Run(ctx)
	return err
}

const twoJobs = "INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)"

func TestAnInterruptDuringPlanningLeavesNoJobAndNoJar(t *testing.T) {
	ctx, interrupt := context.WithCancelCause(t.Context())
	cause, f := errors.New("interrupted"), newFake()
	f.routes["POST /jars/1.jar/run"] = func(w http.ResponseWriter, r *http.Request) {
		interrupt(cause)
		answer(http.StatusOK, "{}")(w, r)
	}
	f.routes["GET /jobs/{id}/status"] = state(canceled)
	require.ErrorIs(t, f.run(ctx, t, twoJobs, time.Minute), cause)
	assert.Equal(t, []string{"POST /jars/upload", "POST /jars/1.jar/run", "DELETE /jars/1.jar", "PATCH /jobs/{id}"}, f.calls)
}

func TestAJobIsFollowedThroughAnOutage(t *testing.T) {
	f, asked := newFake(), 0
	f.routes["GET /jobs/{id}/status"] = func(w http.ResponseWriter, r *http.Request) {
		if asked++; asked < 3 {
			answer(http.StatusServiceUnavailable, `{"errors": ["leader election"]}`)(w, r)
			return
		}
		state(finished)(w, r)
	}
	require.NoError(t, f.run(t.Context(), t, twoJobs, time.Minute))
	assert.Equal(t, 1, strings.Count(strings.Join(f.notes, "\n"), "leader election; trying again"))
}

func TestWhatAClusterDoesWrongIsTold(t *testing.T) {
	leak, err := json.Marshal(map[string][]string{"errors": {"a.E: millrace-failed 0\nCaused by: a.E: no login for hunter2 at jdbc:x://u:hidden@h"}})
	require.NoError(t, err)
	for _, c := range []struct {
		route   string
		handler http.HandlerFunc
		want    string
	}{
		{"GET /overview", answer(http.StatusOK, "<html>"), "does not answer as Flink does"},
		{"GET /overview", answer(http.StatusUnauthorized, ""), "answers 401"},
		{"GET /overview", answer(http.StatusOK, `{"flink-version": "1.20.1"}`), "runs Flink 1.20.1"},
		{"POST /jars/upload", answer(http.StatusNotFound, `{"errors": ["Not found"]}`), "web.submit.enable"},
		{"POST /jars/1.jar/run", answer(http.StatusGatewayTimeout, ""), "may have started"},
		{"POST /jars/1.jar/run", answer(http.StatusBadRequest, string(leak)), "E: no login for ****** at jdbc:x://u:******@h"},
		{"GET /jobs/{id}/status", state(canceled), "was cancelled on the cluster"},
		{"GET /jobs/{id}/status", answer(http.StatusBadGateway, ""), "may still be running"},
	} {
		f := newFake()
		f.routes[c.route] = c.handler
		assert.ErrorContains(t, f.run(t.Context(), t, "SET 'password' = 'hunter2';"+twoJobs, 0), c.want)
		calls := strings.Join(f.calls, "\n")
		assert.Equal(t, strings.Count(calls, "/run"), strings.Count(calls, "DELETE"), calls)
		assert.LessOrEqual(t, strings.Count(calls, "/run"), 1, "the second job was sent")
	}
}
