package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/engine"
)

func TestTheLongestRunOfFailuresAlertsOnce(t *testing.T) {
	var stdout, stderr strings.Builder
	require.NoError(t, run(t.Context(), engine.NewEnv(), &stdout, &stderr))
	assert.Equal(t, "\"ann\" got in at 2025-01-01T09:00:08Z after 4 failures\n", stdout.String())
	assert.Empty(t, stderr.String())
}

func TestALateLoginIsReported(t *testing.T) {
	defer func(d time.Duration) { *disorder = d }(*disorder)
	*disorder = 0
	var stdout, stderr strings.Builder
	require.NoError(t, run(t.Context(), engine.NewEnv(engine.Parallelism(1)), &stdout, &stderr))
	assert.Contains(t, stdout.String(), "after 3 failures")
	assert.Contains(t, stderr.String(), "09:00:06Z came too late")
}
