package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAStatementEndsAtASemicolonOfItsOwn(t *testing.T) {
	for _, text := range []string{"", "quit", "SELECT 1;", "SELECT ';' ; -- it's done", "SELECT 'it''s' /* ' */;", "-- note",
		"EXECUTE STATEMENT SET BEGIN INSERT INTO t SELECT CASE WHEN a THEN 1 END; END;", "BEGIN STATEMENT SET; INSERT INTO t VALUES (1); end;"} {
		assert.True(t, isComplete(text), text)
	}
	for _, text := range []string{"SELECT 1", "SELECT ';", "SELECT `a;", "SELECT 1 -- ;", "SELECT 1; /* ;", "SELECT 1; SELECT",
		"EXECUTE STATEMENT SET BEGIN INSERT INTO t SELECT CASE WHEN a THEN 1 END;", "BEGIN STATEMENT SET;"} {
		assert.False(t, isComplete(text), text)
	}
}

func TestKeysEditAStatementOfSeveralLines(t *testing.T) {
	const up, down, left = "\x1b[A", "\x1b[B", "\x1b[D"
	for keys, want := range map[string]string{
		"a\r\nb;\r":                    "a\nb;",
		"ac;" + left + left + "b\r":    "abc;",
		"a漢\x7f;\r":                    "a;",
		"ab\rc;" + up + "\x01x\r":      "xab\nc;",
		"a\rb\x01\x7f\x05;\r":          "ab;",
		"one two \x17three;\r":         "one three;",
		"junk\x15a;junk\x1bb\x0b\r":    "a;",
		"dropped\r\x03a;\r":            "a;",
		up + "\r":                      "new\nest;",
		up + up + up + up + "\r":       "old;",
		"draft" + up + down + ";\r":    "draft;",
		"\x1b[200~a;\r\tb;\x1b[201~\r": "a;\n\tb;",
		"a\x1b[15~\x00;\r":             "a;",
	} {
		e := newEditor(strings.NewReader(keys), io.Discard, &history{entries: []string{"old;", "new\nest;"}})
		require.NoError(t, e.edit(), "%q", keys)
		assert.Equal(t, want, string(e.text), "%q", keys)
	}
	assert.ErrorIs(t, newEditor(strings.NewReader("\x04;\r"), io.Discard, new(history)).edit(), io.EOF)
}

func TestLongLinesWrapByTheirWidth(t *testing.T) {
	e := editor{text: []rune("ab漢字cd\ne"), cursor: 4}
	rows, row, column := e.layout(10)
	assert.Equal(t, []string{prompt + "ab漢", "字cd", continuation + "e"}, rows)
	assert.Equal(t, [2]int{1, 2}, [2]int{row, column})
}

func TestHistoryIsKeptInAPrivateFileOfBoundedSize(t *testing.T) {
	path := filepath.Join(t.TempDir(), "history")
	open := func() *history {
		h, err := openHistory(path)
		require.NoError(t, err)
		return h
	}
	h := open()
	for _, entry := range []string{"SELECT\n'a';", "SELECT\n'a';", " ", "b;"} {
		require.NoError(t, h.add(entry))
	}
	assert.Equal(t, []string{"SELECT\n'a';", "b;"}, open().entries)
	if info, err := os.Stat(path); assert.NoError(t, err) && runtime.GOOS != "windows" {
		assert.Equal(t, os.FileMode(0o600), info.Mode().Perm())
	}
	for n := range 2 * historyEntries {
		require.NoError(t, h.add(fmt.Sprint(n)))
	}
	assert.Equal(t, h.entries[len(h.entries)-historyEntries:], open().entries)
	assert.Equal(t, historyEntries, strings.Count(readFile(t, path), "\n"))
}
