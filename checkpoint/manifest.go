package checkpoint

import (
	"iter"
	"time"

	"github.com/millrace/millrace/internal/state"
)

// Manifest is a checkpoint or savepoint: all of a job's state, apart from the files that it names.
type Manifest struct {
	JobID    string        `json:"job_id"`
	JobName  string        `json:"job_name"`
	ID       int64         `json:"id"`
	Time     time.Time     `json:"time"`
	Duration time.Duration `json:"duration_ns"`
	// Finished is set if the job had read all its input.
	Finished  bool       `json:"finished,omitempty"`
	Savepoint bool       `json:"savepoint,omitempty"`
	Operators []Operator `json:"operators"`
	// Lineage names the cluster's job that wrote it, whose record decides whether it counts.
	Lineage string `json:"lineage,omitempty"`
}

// Operator is the state of one operator.
type Operator struct {
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	Subtasks []Subtask `json:"subtasks"`
}

// Subtask is the state of one subtask of an operator.
type Subtask struct {
	Watermark int64 `json:"watermark"`
	// Own is what the operator's Snapshot returned.
	Own   []byte        `json:"-"`
	Keyed *state.Handle `json:"keyed,omitempty"`
}

// Size returns the bytes of state, with the files that other checkpoints share.
func (m *Manifest) Size() (total int64) {
	for subtask := range m.subtasks() {
		total += int64(len(subtask.Own))
		if subtask.Keyed != nil {
			total += int64(len(subtask.Keyed.Meta))
		}
	}
	for _, file := range m.files() {
		total += file.Size
	}
	return total
}

func (m *Manifest) subtasks() iter.Seq[*Subtask] {
	return func(yield func(*Subtask) bool) {
		for _, operator := range m.Operators {
			for i := range operator.Subtasks {
				if !yield(&operator.Subtasks[i]) {
					return
				}
			}
		}
	}
}

// files lists each file once, though subtasks may share it after rescaling.
func (m *Manifest) files() (files []state.File) {
	seen := map[string]bool{}
	for subtask := range m.subtasks() {
		if subtask.Keyed == nil {
			continue
		}
		for _, file := range subtask.Keyed.Files {
			if !seen[file.Name] {
				seen[file.Name], files = true, append(files, file)
			}
		}
	}
	return files
}
