// Package sqltest runs SQL scripts for tests. It links no connector or format.
package sqltest

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/engine"
	"github.com/millrace/millrace/table"
)

// Session is a SQL session with a folder of its own, which scripts write as $DIR.
type Session struct {
	*table.Env
	Dir     string
	Printed bytes.Buffer
	Notices []string
	t       *testing.T
}

// New returns a session at parallelism 2, unless the options say otherwise.
func New(t *testing.T, options ...engine.Option) *Session {
	s := &Session{t: t, Dir: filepath.ToSlash(t.TempDir())}
	s.Env = table.NewEnv(engine.NewEnv(append([]engine.Option{engine.Parallelism(2)}, options...)...), table.PrintTo(&s.Printed))
	return s
}

// File writes a file in the session's folder.
func (s *Session) File(name, content string) {
	path := filepath.Join(s.Dir, name)
	require.NoError(s.t, os.MkdirAll(filepath.Dir(path), 0o777))
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o666))
}

// Run returns the final rows of a script, which must succeed, with | between their values.
func (s *Session) Run(script string, args ...table.Argument) []string {
	s.t.Helper()
	rows, err := s.run(script, args)
	require.NoError(s.t, err, script)
	return rows
}

// Fails checks that a script fails with a message that contains the text.
func (s *Session) Fails(script, text string) {
	s.t.Helper()
	_, err := s.run(script, nil)
	require.ErrorContains(s.t, err, text, script)
}

func (s *Session) run(script string, args []table.Argument) (rows []string, err error) {
	for result, err := range s.Script(s.t.Context(), strings.ReplaceAll(script, "$DIR", s.Dir), args...) {
		if err != nil {
			return nil, err
		}
		result.KeepFinal()
		for batch, err := range result.Batches(s.t.Context()) {
			if err != nil {
				return nil, err
			}
			for _, row := range batch.Selected() {
				var cells []string
				for _, column := range batch.Columns {
					cells = append(cells, column.Value(int(row)).String())
				}
				rows = append(rows, strings.Join(cells, "|"))
			}
		}
		s.Notices = append(s.Notices, result.Notices()...)
	}
	return rows, nil
}
