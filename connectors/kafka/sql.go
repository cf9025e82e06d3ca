package kafka

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/millrace/millrace/connector"
)

func init() {
	for name, upsert := range map[string]bool{"kafka": false, "upsert-kafka": true} {
		connector.Register(name, connector.Driver{
			Source:   func(table *connector.Table) (connector.Source, error) { return sqlSource(table, upsert) },
			Sink:     func(table *connector.Table) (connector.Sink, error) { return sqlSink(table, upsert) },
			Metadata: readableMetadata, WritableMetadata: writableMetadata,
		})
	}
}

func sqlSource(table *connector.Table, upsert bool) (connector.Source, error) {
	c, err := readOptions(table, upsert)
	switch {
	case err != nil:
		return nil, err
	case !table.Streaming && c.Changelog() != connector.Append:
		return nil, errors.New("the topic's rows are updated, which needs streaming mode; SET 'execution.runtime-mode' = 'streaming'")
	case !table.Streaming && c.end == nil:
		return nil, errors.New("the topic never ends; set 'scan.bounded.mode', or SET 'execution.runtime-mode' = 'streaming'")
	}
	return &source{c, slices.Concat(table.Schema, table.Metadata), &sessions{}}, nil
}

func sqlSink(table *connector.Table, upsert bool) (connector.Sink, error) {
	c, err := readOptions(table, upsert)
	return &sink{c, slices.Concat(table.Schema, table.Metadata)}, err
}

// readOptions reads those of both sources and sinks, since one table may be either.
func readOptions(table *connector.Table, upsert bool) (*config, error) {
	c, o := defaults(), table.Options
	c.upsert, c.trailingMetadata, c.tolerateLoss = upsert, len(table.Metadata), o.Bool("tolerate-data-loss", false)
	if err := c.readProperties(o.Under("properties.")); err != nil {
		return nil, err
	}
	topics, listed := o.Lookup("topic")
	pattern, matched := o.Lookup("topic-pattern")
	if listed == matched {
		return nil, errors.New("set either the option 'topic' or 'topic-pattern'")
	}
	if c.topics = list(topics, ";"); matched {
		c.topics = []string{pattern}
		c.setPattern(pattern)
	}
	if err := c.readFormats(table); err != nil {
		return nil, err
	}
	if err := c.readScan(o); err != nil {
		return nil, err
	}
	c.readSink(o.Under("sink."))
	return c, c.validate()
}

func list(text, separator string) []string {
	items := strings.Split(text, separator)
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

func (c *config) readFormats(table *connector.Table) (err error) {
	o := table.Options
	if name, set := o.Lookup("value.format"); set {
		o.Refuse("format", "'value.format' is set too")
		c.format, err = connector.NewFormat(name, o.Under("value."))
	} else if name, set := o.Lookup("format"); set && !c.upsert {
		c.format, err = connector.NewFormat(name, o)
	} else {
		err = errors.New("the option 'value.format' is missing")
	}
	if err != nil {
		return err
	}
	keyFormat, keyed := o.Lookup("key.format")
	if keyed {
		if c.keyFormat, err = connector.NewFormat(keyFormat, o.Under("key.")); err != nil {
			return err
		}
	}
	c.exceptKey = o.Choice("value.fields-include", "ALL", "EXCEPT_KEY") == "EXCEPT_KEY"
	if c.keyPrefix, _ = o.Lookup("key.fields-prefix"); !c.exceptKey {
		o.Refuse("key.fields-prefix", "it needs 'value.fields-include' = 'EXCEPT_KEY'")
	}
	if c.upsert {
		c.keyColumns = table.PrimaryKey
		switch {
		case !keyed || len(table.PrimaryKey) == 0:
			return errors.New("an upsert-kafka table needs a PRIMARY KEY and the option 'key.format'")
		case c.Changelog() != connector.Upsert:
			return fmt.Errorf("the format %v has its own updates; use 'connector' = 'kafka'", c.format)
		}
		return nil
	}
	fields, listed := o.Lookup("key.fields")
	switch c.keyColumns = list(fields, ";"); {
	case listed != keyed:
		return errors.New("the options 'key.format' and 'key.fields' need each other")
	case len(table.PrimaryKey) > 0 && c.Changelog() == connector.Append:
		return fmt.Errorf("the format %v has only inserts, so the table cannot have a PRIMARY KEY; use 'connector' = 'upsert-kafka'", c.format)
	}
	return nil
}

func (c *config) readScan(o *connector.Options) (err error) {
	c.discovery = o.Duration("scan.topic-partition-discovery.interval", c.discovery)
	var reset *Offsets
	switch o.Choice("properties.auto.offset.reset", "none", "earliest", "latest") {
	case "earliest":
		reset = new(Earliest())
	case "latest":
		reset = new(Latest())
	}
	if !c.upsert { // which always reads from the start
		mode := o.Choice("scan.startup.mode", "group-offsets", "earliest-offset", "latest-offset", "timestamp", "specific-offsets")
		unlisted := Earliest()
		if c.group != "" {
			unlisted = Committed(unlisted)
		}
		if c.start, err = readOffsets(o, "scan.startup.", mode, reset, unlisted); err != nil {
			return err
		}
	}
	mode := o.Choice("scan.bounded.mode", "unbounded", "latest-offset", "group-offsets", "timestamp", "specific-offsets")
	end, err := readOffsets(o, "scan.bounded.", mode, reset, Latest())
	if mode != "unbounded" {
		c.end = &end
	}
	return err
}

var specificOffset = regexp.MustCompile(`^partition:\s*(\d{1,9})\s*,\s*offset:\s*(\d{1,18})$`)

func readOffsets(o *connector.Options, prefix, mode string, reset *Offsets, unlisted Offsets) (Offsets, error) {
	key := map[string]string{"timestamp": prefix + "timestamp-millis", "specific-offsets": prefix + "specific-offsets"}[mode]
	var text string
	if key != "" {
		var set bool
		if text, set = o.Lookup(key); !set {
			return Offsets{}, fmt.Errorf("'%smode' = '%s' needs the option '%s'", prefix, mode, key)
		}
	}
	switch mode {
	case "latest-offset":
		return Latest(), nil
	case "group-offsets":
		return Offsets{kind: byGroup, otherwise: reset}, nil
	case "timestamp":
		return Time(time.UnixMilli(o.Int(key, 0, 0, math.MaxInt64))), nil
	case "specific-offsets":
		offsets := map[int32]int64{}
		for _, item := range list(text, ";") {
			parts := specificOffset.FindStringSubmatch(item)
			if parts == nil {
				o.Refuse(key, "write it as 'partition:0,offset:42;partition:1,offset:300'")
				break
			}
			index, _ := strconv.ParseInt(parts[1], 10, 32) // the pattern bounds both
			offsets[int32(index)], _ = strconv.ParseInt(parts[2], 10, 64)
		}
		return Specific(offsets, unlisted), nil
	}
	return Earliest(), nil
}

func (c *config) readSink(o *connector.Options) {
	key := "delivery-guarantee"
	if _, set := o.Lookup(key); !set {
		key = "semantic" // its older name
	}
	c.guarantee = guarantee(o.Choice(key, string(atLeastOnce), string(exactlyOnce), string(noGuarantee)))
	c.idPrefix, _ = o.Lookup("transactional-id-prefix")
	if c.upsert {
		o.Int("buffer-flush.max-rows", 0, 0, math.MaxInt64) // these allow changes to be merged, and none is
		o.Duration("buffer-flush.interval", 0)
	} else {
		c.partitioner = o.Choice("partitioner", "default", "fixed", "round-robin")
	}
}
