package s3_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connectors/s3"
	"github.com/millrace/millrace/internal/objects"
	"github.com/millrace/millrace/internal/sql/sqltest"
)

// mock serves one object under every name.
type mock struct {
	*httptest.Server
	mu       sync.Mutex
	contents []byte
	tag      string
	requests []*http.Request
	// troubles answer the next requests.
	troubles []http.HandlerFunc
}

// newMock also hides the user's AWS settings.
func newMock(t *testing.T, contents []byte) *mock {
	m := &mock{contents: contents, tag: `"v1"`}
	m.Server = httptest.NewServer(m)
	t.Cleanup(m.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") || strings.HasPrefix(name, "MILLRACE_S3_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_ENDPOINT_URL", m.URL)
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "config"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(t.TempDir(), "credentials"))
	return m
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	m.requests = append(m.requests, r)
	w.Header().Set("ETag", m.tag)
	serve := func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Unix(1e9, 0), bytes.NewReader(m.contents))
	}
	if len(m.troubles) > 0 {
		serve, m.troubles = m.troubles[0], m.troubles[1:]
	}
	m.mu.Unlock()
	serve(w, r)
}

func (m *mock) locked(f func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f()
}

func TestReadsAreFewRangesOfOneVersionAndOutlastTroubles(t *testing.T) {
	var contents []byte
	for i := 0; len(contents) < 4<<20; i++ {
		contents = fmt.Appendln(contents, i)
	}
	m := newMock(t, contents)
	var reports []string
	ctx := objects.WithReport(t.Context(), func(trouble string) { reports = append(reports, trouble) })
	store := objects.NewStore(objects.Settings{})
	object, err := store.Stat(ctx, "s3://bucket/numbers")
	require.NoError(t, err)
	m.locked(func() {
		m.requests, m.troubles = nil, []http.HandlerFunc{
			func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
			func(w http.ResponseWriter, _ *http.Request) { // breaks off
				w.Header().Set("Last-Modified", time.Unix(1e9, 0).UTC().Format(http.TimeFormat))
				w.Header().Set("Content-Length", "65536")
				w.WriteHeader(http.StatusPartialContent)
				_, _ = w.Write(contents[:10_000])
			},
		}
	})
	var got bytes.Buffer
	r := objects.Read(ctx, store, object)
	_, err = io.CopyBuffer(struct{ io.Writer }{&got}, r, make([]byte, 4096))
	require.NoError(t, err)
	require.NoError(t, r.Close())
	assert.True(t, bytes.Equal(contents, got.Bytes()))
	require.Len(t, reports, 4)
	assert.Contains(t, reports[0], "retrying")
	assert.Empty(t, reports[3])

	m.locked(func() {
		assert.LessOrEqual(t, len(m.requests), 6)
		m.tag = `"v2"`
	})
	_, err = io.ReadAll(objects.Read(ctx, store, object))
	assert.EqualError(t, err, "cannot read s3://bucket/numbers: it was replaced or removed while it was being read")
}

func TestTheNearestSettingsWin(t *testing.T) {
	m := newMock(t, []byte("n\n1\n"))
	s := sqltest.New(t)
	signedBy := func(script, want string) {
		t.Helper()
		assert.Equal(t, []string{"1"}, s.Run(script))
		m.locked(func() {
			for _, r := range m.requests {
				assert.Regexp(t, want, r.Header.Get("Authorization"))
			}
			m.requests = nil
		})
	}
	const query = "SELECT * FROM 's3://settings/a.csv'"
	signedBy(query, "^$")

	require.NoError(t, os.WriteFile(os.Getenv("AWS_CONFIG_FILE"), []byte("[profile work]\nregion = eu-north-1\ns3 =\n  addressing_style = path\n"), 0o600))
	require.NoError(t, os.WriteFile(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), []byte("[work]\naws_access_key_id = file\naws_secret_access_key = x\n"), 0o600))
	t.Setenv("AWS_PROFILE", "work")
	signedBy(query, `Credential=file/\d+/eu-north-1/`)

	t.Setenv("AWS_ACCESS_KEY_ID", "variable")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "x")
	signedBy(query, "Credential=variable/")

	s3.Configure("settings", s3.Config{AccessKey: "go", SecretKey: "x", Region: "mars-1"})
	t.Cleanup(func() { s3.Configure("settings", s3.Config{}) })
	signedBy(query, `Credential=go/\d+/mars-1/`)
	signedBy("SET 's3.access-key' = 'session'; SET 's3.secret-key' = 'hunter2';"+query, "Credential=session/")
	signedBy(`CREATE TABLE t (n STRING) WITH ('connector' = 'filesystem', 'path' = 's3a://settings/a.csv', 'format' = 'csv', 's3.access.key' = 'table', 's3.secret.key' = 'hunter2');
		SELECT n FROM t WHERE n = '1'`, "Credential=table/")
	for _, script := range []string{"SET", "SHOW CREATE TABLE t", "EXPLAIN SELECT * FROM t"} {
		assert.NotContains(t, strings.Join(s.Run(script), "\n"), "hunter2")
	}
	assert.NotContains(t, fmt.Sprintf("%+v", s3.Config{SecretKey: "hunter2"}), "hunter2")
}

func TestBadSettingsAreNamed(t *testing.T) {
	newMock(t, nil)
	for script, want := range map[string]string{
		"SET 's3.endpont' = 'x'":                                              "s3.endpoint",
		"SET 's3.path.style.access' = 'yes'":                                  "'false', 'true'",
		"SET 's3.upload.min.part.size' = '1MiB'":                              "from 5MiB",
		"SET 's3.access-key' = 'a'; SELECT * FROM 's3://b/a.csv'":             "must be given together",
		"SET 's3.profile' = 'absent'; SELECT * FROM 's3://b/a.csv'":           "no profile absent",
		"SET 's3.endpoint' = 'ftp://127.0.0.1'; SELECT * FROM 's3://b/a.csv'": "not of the form https://host:port",
		"SELECT * FROM 's3:///a.csv'":                                         "not of the form s3://bucket/key",
	} {
		sqltest.New(t).Fails(script, want)
	}
}
