package monitor_test

import (
	"cmp"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/monitor"
)

func TestWhoIsServed(t *testing.T) {
	const elsewhere = "192.0.2.7:1234" // only ever written into a request that is not sent
	token, bearer := monitor.Access{Token: "t0ken", Hosts: []string{"flow.test"}}, "Authorization: Bearer t0ken"
	for name, c := range map[string]struct {
		access            monitor.Access
		peer, host, route string
		headers           []string
		status            int
	}{
		"this machine":            {status: 200},
		"by its address":          {host: "[::1]:8081", status: 200},
		"another machine":         {peer: elsewhere, status: 403},
		"one that the host knows": {access: monitor.Access{Authenticated: true}, peer: elsewhere, status: 200},
		"a wrong name":            {host: "other.test:8081", status: 403},
		"a name like localhost":   {host: "localhost.other.test", status: 403},
		"its own page":            {headers: []string{"Origin: http://localhost:8081"}, status: 200},
		"another port's page":     {headers: []string{"Origin: http://localhost:9000"}, status: 403},
		"an opaque origin":        {headers: []string{"Origin: null"}, status: 403},
		"another site":            {headers: []string{"Sec-Fetch-Site: cross-site"}, status: 403},
		"a sibling site":          {headers: []string{"Sec-Fetch-Site: same-site"}, status: 403},
		"a link to the page":      {route: "/", headers: []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}, status: 200},
		"a link to data":          {headers: []string{"Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document"}, status: 403},
		"no token":                {access: token, status: 401},
		"no token for metrics":    {access: token, route: "/metrics", status: 401},
		"no token for SQL":        {access: token, route: "/sql/scripts", status: 401},
		"no token for the page":   {access: token, route: "/dashboard/app.js", status: 200},
		"a wrong token":           {access: token, headers: []string{bearer + "s"}, status: 401},
		"the token":               {access: token, peer: elsewhere, host: "FLOW.test:1", headers: []string{bearer}, status: 200},
		"the token, by address":   {access: token, peer: elsewhere, host: "192.0.2.1", headers: []string{bearer}, status: 200},
		"the token, a wrong name": {access: token, host: "other.test", headers: []string{bearer}, status: 403},
	} {
		r := local(http.MethodGet, cmp.Or(c.route, "/overview"), "")
		r.RemoteAddr, r.Host = cmp.Or(c.peer, r.RemoteAddr), cmp.Or(c.host, r.Host)
		for _, header := range c.headers {
			key, value, _ := strings.Cut(header, ": ")
			r.Header.Set(key, value)
		}
		assert.Equal(t, c.status, record(monitor.New(monitor.Config{Access: c.access, SQL: http.NotFoundHandler()}), r).Code, name)
	}
}

func TestListeningBeyondLoopbackNeedsAToken(t *testing.T) {
	for _, address := range []string{"0", ":0", "127.0.0.1:0"} {
		listener, err := monitor.Access{}.Listen(address)
		require.NoError(t, err)
		assert.True(t, listener.Addr().(*net.TCPAddr).IP.IsLoopback())
		require.NoError(t, listener.Close())
	}
	for _, address := range []string{"0.0.0.0:0", "[::]:0"} {
		_, err := monitor.Access{}.Listen(address)
		assert.ErrorIs(t, err, monitor.ErrNoToken)
	}
}

func TestTheHandlerWorksUnderAPrefix(t *testing.T) {
	for _, prefix := range []string{"/ops/flow", "/ops/flow/"} {
		h := http.StripPrefix(prefix, monitor.New(monitor.Config{}))
		assert.Contains(t, record(h, local(http.MethodGet, "/ops/flow/", "")).Body.String(), `src="dashboard/app.js"`)
		assert.Contains(t, record(h, local(http.MethodGet, "/ops/flow/dashboard/app.js", "")).Header().Get("Content-Type"), "text/javascript")
		assert.JSONEq(t, `{"jobs": []}`, record(h, local(http.MethodGet, "/ops/flow/jobs", "")).Body.String())
	}
	bare := record(http.StripPrefix("/ops/flow", monitor.New(monitor.Config{})), local(http.MethodGet, "/ops/flow", ""))
	assert.Equal(t, "./flow/", bare.Header().Get("Location"))
}

func TestTheDashboardParsesNoMarkupAndNamesNoOtherServer(t *testing.T) {
	folder := os.DirFS("dashboard")
	names, err := fs.Glob(folder, "*")
	require.NoError(t, err)
	require.NotEmpty(t, names)
	for _, name := range names {
		content, err := fs.ReadFile(folder, name)
		require.NoError(t, err)
		assert.NotRegexp(t, `innerHTML|outerHTML|insertAdjacentHTML|document\.write|https?://`, strings.ReplaceAll(string(content), "http://www.w3.org/2000/svg", ""), name)
	}
}
