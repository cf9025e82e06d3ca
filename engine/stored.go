package engine

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/millrace/millrace/checkpoint"
)

// StoredCheckpoint describes a checkpoint or savepoint in storage.
type StoredCheckpoint struct {
	// Folder is its job's, within the address, if that has a folder for each job, as SQL's has.
	Folder string
	ID     int64
	// Err says why it cannot be restored. If its manifest cannot be read, only Folder and ID are set beside it.
	Err error

	JobID, JobName string
	Time           time.Time
	Duration       time.Duration
	// Finished is set if the job had read all its input.
	Finished, Savepoint bool
	// Bytes includes the files that it shares with other checkpoints.
	Bytes     int64
	Operators []StoredOperator
}

// StoredOperator is one operator's part of a [StoredCheckpoint].
type StoredOperator struct {
	ID          string // as in [OperatorStatus.StateID]
	Name        string
	Parallelism int
	Bytes       int64
	// Watermark is the least of its subtasks', in milliseconds since 1970:
	// math.MinInt64 before the first, and math.MaxInt64 at the end of input.
	Watermark int64
	Tables    []StoredTable
}

// StoredTable is a table of keyed state, with the types of its keys and values, and its approximate size.
type StoredTable struct {
	Name, Key, Value string
	Entries          int64
}

// ListCheckpoints describes the checkpoints in a folder, newest first, or a savepoint. It checks
// their manifests, and that their files are there. It changes nothing, and works beside a running job.
func ListCheckpoints(ctx context.Context, address string) ([]StoredCheckpoint, error) {
	return surveyCheckpoints(ctx, address, false)
}

// VerifyCheckpoints is [ListCheckpoints], but also reads every file and compares its checksum.
func VerifyCheckpoints(ctx context.Context, address string) ([]StoredCheckpoint, error) {
	return surveyCheckpoints(ctx, address, true)
}

func surveyCheckpoints(ctx context.Context, address string, deep bool) ([]StoredCheckpoint, error) {
	found, err := checkpoint.Survey(ctx, address, deep)
	if err != nil {
		return nil, err
	}
	all := make([]StoredCheckpoint, len(found))
	for i, stored := range found {
		c := &all[i]
		if m := stored.Manifest; m != nil {
			*c = StoredCheckpoint{
				JobID: m.JobID, JobName: m.JobName, Time: m.Time, Duration: m.Duration,
				Finished: m.Finished, Savepoint: m.Savepoint, Bytes: m.Size(),
			}
			for _, operator := range m.Operators {
				c.Operators = append(c.Operators, describeStored(operator))
			}
		}
		c.Folder, c.ID, c.Err = stored.Folder, stored.ID, stored.Err
	}
	return all, nil
}

func describeStored(operator checkpoint.Operator) StoredOperator {
	alone := checkpoint.Manifest{Operators: []checkpoint.Operator{operator}}
	o := StoredOperator{ID: operator.ID, Name: operator.Name, Parallelism: len(operator.Subtasks), Bytes: alone.Size(), Watermark: math.MaxInt64}
	for _, subtask := range operator.Subtasks {
		if o.Watermark = min(o.Watermark, subtask.Watermark); subtask.Keyed == nil {
			continue
		}
		for _, table := range subtask.Keyed.Tables {
			if i := slices.IndexFunc(o.Tables, func(t StoredTable) bool { return t.Name == table.Name }); i >= 0 {
				o.Tables[i].Entries += table.Entries
			} else {
				o.Tables = append(o.Tables, StoredTable{table.Name, table.Key, table.Value, table.Entries})
			}
		}
	}
	return o
}
