package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/enginetest"
)

func TestTheBuiltInLog(t *testing.T) {
	var stdout, stderr strings.Builder
	require.NoError(t, run(t.Context(), &stdout, &stderr))
	assert.ElementsMatch(t, []string{
		"ann 2025-01-01T09:00:00Z 20m0s clicks=3", "bo 2025-01-01T09:05:30Z 0s clicks=1", "ann 2025-01-01T14:00:00Z 0s clicks=1",
	}, strings.Split(strings.TrimSpace(stdout.String()), "\n"))
	assert.Empty(t, stderr.String())
}

func TestASessionEndsWhenLaterClicksShowItsGap(t *testing.T) {
	minute := func(n int64) time.Time { return time.Unix(60*n, 0).UTC() }
	h := enginetest.New(t)
	clicks := enginetest.NewInput[click](h)
	sessionStream, lateStream := sessionsOf(clicks.Stream())
	sessions, late := enginetest.Capture(h, sessionStream), enginetest.Capture(h, lateStream)

	clicks.Send(click{"ann", "/", minute(0)}, click{"ann", "/pay", minute(10)}, click{"bo", "/", minute(40)})
	assert.Empty(t, sessions.Take())
	clicks.Send(click{"bo", "/flour", minute(41)})
	assert.Equal(t, []session{{"ann", minute(0), minute(10), 2}}, sessions.Take())
	clicks.Send(click{"ann", "/", minute(5)})
	assert.Equal(t, []click{{"ann", "/", minute(5)}}, late.Take())
	h.Finish()
	assert.Equal(t, []session{{"bo", minute(40), minute(41), 2}}, sessions.Take())
}
