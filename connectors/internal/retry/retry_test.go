package retry

import (
	"context"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
)

func always(error) bool { return true }

func TestReportsEachFailureUntilASuccess(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reports []string
		backoff := Backoff{What: "reading", Task: &connector.Task{Context: t.Context(), Report: func(s string) { reports = append(reports, s) }}}
		require.NoError(t, backoff.Do(always, func() error {
			if len(reports) < 2 {
				return io.EOF
			}
			return nil
		}))
		require.Equal(t, []string{"reading: retrying after attempt 1: EOF", "reading: retrying after attempt 2: EOF", ""}, reports)
	})
}

func TestEndsAtALastingErrorAtTheLimitAndWithTheJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		fail := func() error { return io.EOF }
		backoff := Backoff{What: "reading", Task: &connector.Task{Context: ctx}, Limit: time.Minute}
		require.Equal(t, io.EOF, backoff.Do(func(err error) bool { return !errors.Is(err, io.EOF) }, fail))
		require.ErrorContains(t, backoff.Do(always, fail), "reading: gave up")
		backoff.Limit = 0
		require.ErrorIs(t, backoff.Do(always, fail), context.DeadlineExceeded)
	})
}

func TestAnErrorOfSeveralLinesIsReportedInOne(t *testing.T) {
	require.Equal(t, "cannot connect: refused timed out", oneLine(errors.New("cannot connect:\n\trefused\n\trefused\n\ttimed out")))
}
