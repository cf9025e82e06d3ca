package endpoint

import (
	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/flow"
	"github.com/millrace/millrace/vector"
)

// NewSink returns the operator that writes one subtask's rows.
func NewSink(committer connector.Committer) flow.Operator { return &sink{committer: committer} }

type sink struct {
	flow.Bounded
	committer connector.Committer
	writer    connector.Writer
}

func (s *sink) Open(ctx *flow.Context, _ flow.Output) error {
	writer, err := s.committer.NewWriter(newTask(ctx, ctx.Memory))
	if err == nil {
		s.writer = writer
	}
	return err
}

func (s *sink) Push(batch *vector.Batch) error { return s.writer.Write(batch) }

func (s *sink) Flush(flow.FlushReason) error { return nil }

func (s *sink) Close() error {
	if s.writer == nil {
		return nil
	}
	return s.writer.Close()
}
