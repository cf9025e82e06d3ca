package engine

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/millrace/millrace/internal/objects"
)

// storageTrouble is what the storage of a job's checkpoints and savepoints is retrying.
type storageTrouble struct {
	latest atomic.Pointer[string]
	logged atomic.Bool
}

// watch returns a context whose requests to such storage report here.
func (t *storageTrouble) watch(ctx context.Context) context.Context {
	return objects.WithStorageReport(ctx, func(trouble string) { t.latest.Store(&trouble) })
}

func (t *storageTrouble) String() string {
	if trouble := t.latest.Load(); trouble != nil {
		return *trouble
	}
	return ""
}

// logStorageTrouble warns once of each outage.
func (j *Job) logStorageTrouble() {
	if trouble := j.storage.String(); !j.storage.logged.Swap(trouble != "") && trouble != "" {
		j.log(slog.LevelWarn, "the checkpoint storage is in trouble, and the job goes on trying", slog.String("trouble", trouble))
	}
}

func (d *diagnosis) checkStorage() {
	if trouble := d.Checkpoints.Trouble; trouble != "" {
		d.report(ConnectorTrouble, 0, "Check that server; the job goes on trying, and output that is committed with checkpoints waits.",
			"The storage of checkpoints or savepoints is in trouble: %s.", trouble)
	}
}
