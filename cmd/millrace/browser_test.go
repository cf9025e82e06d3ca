package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/internal/servertest"
)

// browser drives one page of a headless Chromium, through the DevTools protocol on two pipes.
type browser struct {
	t        *testing.T
	commands *os.File
	replies  *bufio.Reader
	id       int
	session  string
}

func openBrowser(t *testing.T, url string) *browser {
	commandsIn, commands, err := os.Pipe()
	require.NoError(t, err)
	replies, repliesOut, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, replies.SetReadDeadline(time.Now().Add(5*time.Minute)))
	profile, err := os.MkdirTemp("", "millrace-browser")
	require.NoError(t, err)
	command := exec.Command(servertest.Program(t, "chromium"), "--headless", "--remote-debugging-pipe", "--user-data-dir="+profile,
		"--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
	if os.Geteuid() == 0 {
		command.Args = append(command.Args, "--no-sandbox")
	}
	command.ExtraFiles = []*os.File{commandsIn, repliesOut}
	require.NoError(t, command.Start())
	require.NoError(t, errors.Join(commandsIn.Close(), repliesOut.Close()))
	t.Cleanup(func() {
		assert.NoError(t, commands.Close()) // it then exits
		defer time.AfterFunc(10*time.Second, func() { _ = command.Process.Kill() }).Stop()
		_ = command.Wait()
		assert.NoError(t, replies.Close())
		_ = os.RemoveAll(profile) // its helpers may still be writing
	})
	b := &browser{t: t, commands: commands, replies: bufio.NewReader(replies)}
	target := b.send("Target.createTarget", map[string]any{"url": "about:blank"})
	b.session = b.send("Target.attachToTarget", map[string]any{"targetId": target["targetId"], "flatten": true})["sessionId"].(string)
	b.send("Page.navigate", map[string]any{"url": url})
	return b
}

// send returns nil if the command fails, as it does while a page loads.
func (b *browser) send(method string, params map[string]any) map[string]any {
	b.id++
	message := map[string]any{"id": b.id, "method": method, "params": params}
	if b.session != "" {
		message["sessionId"] = b.session
	}
	text, err := json.Marshal(message)
	require.NoError(b.t, err)
	_, err = b.commands.Write(append(text, 0))
	require.NoError(b.t, err)
	for {
		text, err := b.replies.ReadBytes(0)
		require.NoError(b.t, err)
		var reply struct {
			ID     int
			Result map[string]any
		}
		if require.NoError(b.t, json.Unmarshal(text[:len(text)-1], &reply)); reply.ID == b.id {
			return reply.Result
		}
	}
}

// evaluate returns the text of an expression of e, the first element that matches and can be seen and used, or else "".
func (b *browser) evaluate(selector, expression string) string {
	script := fmt.Sprintf("(e => e ? String(%s) : '')([...document.querySelectorAll(%q)].find(e => e.checkVisibility() && !e.disabled))", expression, selector)
	result, _ := b.send("Runtime.evaluate", map[string]any{"expression": script, "userGesture": true})["result"].(map[string]any)
	text, _ := result["value"].(string)
	return text
}

func (b *browser) do(selector, action string) {
	b.t.Helper()
	eventually(b.t, selector, func() bool { return b.evaluate(selector, action) != "" })
}

func (b *browser) see(selector, text string) {
	b.t.Helper()
	eventually(b.t, text, func() bool { return strings.Contains(b.evaluate(selector, "e.textContent"), text) })
}

// seeChange waits for two different texts that have a digit other than 0.
func (b *browser) seeChange(selector string) {
	b.t.Helper()
	seen := map[string]bool{}
	eventually(b.t, "a change of "+selector, func() bool {
		if text := b.evaluate(selector, "e.textContent"); strings.ContainsAny(text, "123456789") {
			seen[text] = true
		}
		return len(seen) > 1
	})
}

func TestABrowserSubmitsWatchesAndSteersAJob(t *testing.T) {
	servertest.Require(t)
	const name = "<img src=x>"
	token := writeFile(t, "token", "t0ken")
	s := startServer(t, "--token-file", token)
	s.clientFlags = append(s.clientFlags, "--token-file", token)
	b := openBrowser(t, "http://"+s.Addr()+"/")
	b.do("#token", "e.value = 't0ken'")
	b.do("#login button", "e.click()")
	b.see("#page", "No job yet")

	b.do("#to-sql", "e.click()")
	b.do("#sql", "e.value = "+strconv.Quote("SET 'pipeline.name' = '"+name+"';")+" + e.value")
	b.do("#run", "e.click()")
	b.see("#page thead", "revenue")
	b.seeChange("#page tbody")

	b.do(".job-link", "e.click()")
	b.see("h1", name)
	assert.Empty(t, b.evaluate("#page img", "true"))
	b.see("[data-chain='1']", "Source orders")
	b.see("[data-chain='2']", "GroupAggregate")
	b.do(".edge.flowing", "true")
	b.seeChange("[data-figure='Rows read']")
	b.do("svg[aria-label=Throughput] polyline", "true")

	b.do("[data-action=savepoint]", "e.click()")
	b.do("#ask-yes", "e.click()")
	b.see("[role=status]", "The savepoint is in ")
	savepoint := strings.TrimPrefix(b.evaluate("[role=status]", "e.textContent"), "The savepoint is in ")
	assert.Equal(t, exitOK, millrace(t, "", "checkpoint", "verify", savepoint).code)

	b.do("[data-action=cancel]", "e.click()")
	b.do("#ask-yes", "e.click()")
	b.see("h1 + .badge", "CANCELED")
	assert.Contains(t, s.must("jobs", "list"), "CANCELED")
}
