package connector

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Options are the WITH clause of a SQL table. They note which keys were asked
// for and the first bad value, so a driver reads them without checking for
// errors, and an option that nothing reads fails the statement.
type Options struct {
	prefix string
	*optionSet
}

type optionSet struct {
	values map[string]string
	asked  map[string]bool
	err    error
}

// NewOptions returns options of which none has been read.
func NewOptions(values map[string]string) *Options {
	return &Options{optionSet: &optionSet{values: values, asked: map[string]bool{}}}
}

// Under returns the options whose keys start with a prefix such as "value.", by the rest of their keys.
func (o *Options) Under(prefix string) *Options { return &Options{o.prefix + prefix, o.optionSet} }

// Lookup returns an option's value, and whether it is set.
func (o *Options) Lookup(key string) (string, bool) {
	key = o.prefix + key
	o.asked[key] = true
	value, set := o.values[key]
	return value, set
}

// Bool returns an option that is true or false.
func (o *Options) Bool(key string, unset bool) bool {
	if _, set := o.Lookup(key); !set {
		return unset
	}
	return o.Choice(key, "false", "true") == "true"
}

// Int returns an option that is a whole number from least to most.
func (o *Options) Int(key string, unset, least, most int64) int64 {
	text, set := o.Lookup(key)
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err == nil && least <= n && n <= most {
		return n
	}
	if set {
		o.Refuse(key, fmt.Sprintf("it must be a whole number from %d to %d", least, most))
	}
	return unset
}

// Choice returns the choice that an option spells in any letter case, or the first if it is not set.
func (o *Options) Choice(key string, choices ...string) string {
	text, set := o.Lookup(key)
	i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, strings.TrimSpace(text)) })
	if set && i < 0 {
		o.Refuse(key, "the supported values are '"+strings.Join(choices, "', '")+"'")
	}
	return choices[max(i, 0)]
}

// Refuse fails the statement, for a reason, if the option is set. The error has the value as [Masked] shows it.
func (o *Options) Refuse(key, reason string) {
	key = o.prefix + key
	if value, set := o.values[key]; set && o.err == nil {
		o.err = fmt.Errorf("option '%s' = '%s': %s", key, Masked(key, value), reason)
	}
}

// Check returns the first refusal, the keys that are set and that nothing asked for, and those asked for.
func (o *Options) Check() (unknown, known []string, err error) {
	unknown = slices.DeleteFunc(slices.Sorted(maps.Keys(o.values)), func(key string) bool { return o.asked[key] })
	return unknown, slices.Sorted(maps.Keys(o.asked)), o.err
}
