package session

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/objects"
	"github.com/millrace/millrace/internal/plan"
	"github.com/millrace/millrace/internal/sql/functions"
	"github.com/millrace/millrace/internal/sql/syntax"
	"github.com/millrace/millrace/vector"
)

// Config is what a session's settings mean.
type Config struct {
	Parallelism int // 0 leaves it to the engine
	Zone        *time.Location
	JobName     string
	Recovery    Recovery
	S3          objects.Settings

	mode          string
	stream        streamConfig
	dropNulls     bool
	noOptionHints bool
}

const (
	modeKey = "execution.runtime-mode"
	zoneKey = "table.local-time-zone"
)

func defaultConfig() Config { return Config{Zone: time.Local, mode: automaticMode} }

// configOf reads settings, and returns the keys that have an effect.
func configOf(settings map[string]string) (c Config, effective []string, err error) {
	o := connector.NewOptions(settings)
	c = defaultConfig()
	c.mode = o.Choice(modeKey, c.mode, batchMode, streamingMode)
	c.Recovery, c.stream = recoveryOf(o), streamConfigOf(o)
	c.S3 = objects.ReadSettings(o)
	c.JobName, _ = o.Lookup("pipeline.name")
	for _, key := range []string{"parallelism.default", "table.exec.resource.default-parallelism"} {
		if value, set := o.Lookup(key); set && value != "-1" {
			c.Parallelism = int(o.Int(key, 0, 1, plan.MaxParallelism))
		}
	}
	if name, set := o.Lookup(zoneKey); set && name != "default" {
		if c.Zone, err = functions.LoadZone(name); err != nil {
			o.Refuse(zoneKey, err.Error())
		}
	}
	c.dropNulls = o.Choice("table.exec.sink.not-null-enforcer", "ERROR", "DROP") == "DROP"
	c.noOptionHints = !o.Bool("table.dynamic-table-options.enabled", true)
	o.Bool("table.dml-sync", true) // a statement always ends before the next starts
	o.Choice("table.exec.sink.type-length-enforcer", "IGNORE")
	o.Choice("table.exec.legacy-cast-behaviour", "DISABLED")
	o.Choice("table.sql-dialect", "default")
	_, effective, err = o.Check()
	return c, effective, err
}

// idleKeys tune a JVM, a Flink cluster, Flink's planner and client, or how Flink
// stores state. One that ends in a dot or a hyphen stands for all that start so.
var idleKeys = []string{
	"taskmanager.", "jobmanager.", "env.java.", "classloader.", "rest.", "web.", "metrics.", "heartbeat.", "pekko.", "akka.", "slot.", "slotmanager.",
	"cluster.", "resourcemanager.", "high-availability.", "restart-strategy.", "execution.state-recovery.", "execution.savepoint-restore-mode", "state.", "sql-client.", "io.tmp.dirs",
	"execution.checkpointing.", "execution.batch.", "execution.batch-shuffle-mode", "execution.buffer-timeout", "execution.buffer-timeout.",
	"execution.attached", "execution.sort-", "execution.sorted-inputs.",
	"pipeline.auto-watermark-interval", "pipeline.max-parallelism", "pipeline.object-reuse", "pipeline.operator-chaining", "pipeline.operator-chaining.",
	"pipeline.generic-types", "pipeline.force-", "pipeline.auto-generate-uids", "pipeline.closure-cleaner-level", "pipeline.vertex-",
	"table.optimizer.", "table.generated-code.", "table.plan.", "table.display.max-column-width",
	"table.exec.mini-batch.", "table.exec.resource.", "table.exec.sort.async-merge-enabled", "table.exec.sort.max-num-file-handles",
	"table.exec.spill-compression.", "table.exec.sink.keyed-shuffle", "table.exec.async-", "table.exec.disabled-operators",
	"table.exec.window-agg.", "table.exec.rank.", "table.exec.deduplicate.", "table.exec.interval-join.", "table.exec.local-hash-agg.",
	"table.exec.operator-fusion-codegen.enabled", "table.exec.simplify-operator-name-enabled", "table.exec.uid.",
}

func isPrefix(key string) bool { return strings.HasSuffix(key, ".") || strings.HasSuffix(key, "-") }

// isIdle reports that a key has no effect, and fails if it is unknown.
func isIdle(key string) (bool, error) {
	_, effective, _ := configOf(nil)
	switch {
	case slices.Contains(effective, key):
		return false, nil
	case slices.ContainsFunc(idleKeys, func(idle string) bool { return key == idle || isPrefix(idle) && strings.HasPrefix(key, idle) }):
		return true, nil
	}
	return false, fmt.Errorf("the setting '%s' is not supported%s", key, suggest(key, slices.DeleteFunc(slices.Concat(effective, idleKeys), isPrefix), "'"))
}

// idleNotice returns the one notice of all the keys with no effect that a script newly sets, and the index of its statement, or -1.
func (s *Session) idleNotice(statements []syntax.Statement) (notice string, at int) {
	var keys []string
	at, settings := -1, s.state.Load().settings
	for i, statement := range statements {
		set, ok := statement.Command.(*syntax.Set)
		if !ok {
			continue
		}
		_, again := settings[set.Key]
		if idle, _ := isIdle(set.Key); idle && !again && !slices.Contains(keys, literal(set.Key)) {
			if keys = append(keys, literal(set.Key)); at < 0 {
				at = i
			}
		}
	}
	if len(keys) == 1 {
		return "the setting " + keys[0] + " has no effect in Millrace", at
	}
	return "the settings " + strings.Join(keys, ", ") + " have no effect in Millrace", at
}

func (s *scope) set(c *syntax.Set, o *Outcome) error {
	if c.Key == "" {
		var rows [][]vector.Value
		for _, key := range slices.Sorted(maps.Keys(s.state.settings)) {
			rows = append(rows, []vector.Value{text(key), text(connector.Masked(key, s.state.settings[key]))})
		}
		o.Rows = constantRows(textColumns("key", "value"), rows)
		return nil
	}
	if _, err := isIdle(c.Key); err != nil {
		return s.at(c, err)
	}
	return s.at(c, s.changeSettings(func(settings map[string]string) { settings[c.Key] = c.Value }))
}

func (s *scope) reset(c *syntax.Reset) error {
	if _, err := isIdle(c.Key); err != nil && c.Key != "" {
		return s.at(c, err)
	}
	return s.changeSettings(func(settings map[string]string) {
		maps.DeleteFunc(settings, func(key, _ string) bool { return key == c.Key || c.Key == "" })
	})
}

func (s *scope) changeSettings(change func(map[string]string)) error {
	return s.session.update(func(next *state) (err error) {
		change(next.settings)
		if next.config, _, err = configOf(next.settings); err != nil {
			return err
		}
		return cmp.Or(s.session.Host.checkS3(next.settings), s.session.Host.checkRecovery(next.config.Recovery))
	})
}
