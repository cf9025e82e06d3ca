package main

import (
	"context"
	"errors"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"golang.org/x/term"
)

const shellHelp = `End a statement with ; and Enter. SHOW TABLES and SHOW FUNCTIONS list what there is.
  SELECT * FROM 'data/*.parquet' LIMIT 10;
Arrow keys move within a statement. Up on its first line and Down on its last go through the history.
Ctrl-C drops the statement or stops it. Ctrl-D or quit leaves.`

// shell runs the statements typed on a terminal, until the user leaves.
func (r *runner) shell(ctx context.Context, keyboard *os.File) error {
	r.talkative = true
	r.note("Millrace SQL. Type help for help, and quit to leave.")
	history, err := openHistory(historyPath())
	if err != nil {
		r.note("millrace: the history will not be kept: %v", err)
	}
	editor := newEditor(keyboard, r.stderr, history)
	editor.size = func() (columns, rows int) {
		columns, rows, _ = term.GetSize(int(keyboard.Fd()))
		return columns, rows
	}
	for {
		text, err := r.readStatement(ctx, keyboard, editor)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := history.add(text); err != nil {
			r.note("millrace: the history will not be kept: %v", err)
		}
		switch shellWord(text) {
		case "quit", "exit", `\q`:
			return nil
		case "help":
			r.note(shellHelp)
		case "":
		default:
			start := time.Now()
			switch err := r.script(ctx, text); {
			case ctx.Err() != nil || r.screen.err() != nil:
				return err
			case err != nil:
				r.note("error: %v", err)
			case time.Since(start) >= progressDelay:
				r.note("took %v", time.Since(start).Round(10*time.Millisecond))
			}
		}
	}
}

// readStatement edits a statement with the terminal in raw mode, and restores it even after a signal.
func (r *runner) readStatement(ctx context.Context, keyboard *os.File, editor *editor) (text string, err error) {
	const markPastes, unmarkPastes = "\x1b[?2004h", "\x1b[?2004l"
	err = r.signals.guard(ctx, func(ctx context.Context) error {
		state, err := term.MakeRaw(int(keyboard.Fd()))
		if err != nil {
			return err
		}
		_, _ = io.WriteString(r.stderr, markPastes)
		read := make(chan error, 1)
		go func() { read <- editor.edit() }() // after a signal the process ends with this still reading
		select {
		case err = <-read:
			text = string(editor.text)
		case <-ctx.Done():
			err = ctx.Err()
		}
		_, _ = io.WriteString(r.stderr, unmarkPastes)
		return errors.Join(err, term.Restore(int(keyboard.Fd()), state))
	})
	return text, err
}

func shellWord(text string) string { return strings.ToLower(strings.Trim(text, "; \t\n")) }

// isComplete reports whether Enter should run the text: it is a word of the
// shell's, or ends with a semicolon outside quotes, comments and statement sets.
func isComplete(text string) bool {
	switch shellWord(text) {
	case "", "quit", "exit", `\q`, "help":
		return true
	}
	tokens := regexp.MustCompile("(?s)--[^\n]*|/\\*.*?\\*/|/\\*.*|'[^']*'?|\"[^\"]*\"?|`[^`]*`?|\\w+|\\S")
	inSet := false
	beforeLast, last := ";", ";"
	for _, token := range tokens.FindAllString(strings.ToUpper(text), -1) {
		switch {
		case strings.HasPrefix(token, "--"), strings.HasPrefix(token, "/*") && strings.HasSuffix(token[2:], "*/"):
			continue
		case last == "STATEMENT" && token == "SET":
			inSet = true
		case beforeLast == ";" && last == "END":
			inSet = false
		}
		beforeLast, last = last, token
	}
	return last == ";" && !inSet
}
