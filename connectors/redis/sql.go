package redis

import (
	"errors"
	"math"
	"net"
	"net/url"
	"strconv"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/connectors/internal/secure"
)

func init() { connector.Register("redis", connector.Driver{Source: sqlSource, Sink: sqlSink}) }

func sqlSource(declared *connector.Table) (connector.Source, error) {
	t, err := readOptions(declared)
	return source{t, declared.Schema}, err
}

func sqlSink(declared *connector.Table) (connector.Sink, error) {
	t, err := readOptions(declared)
	return sink{t}, err
}

func readOptions(declared *connector.Table) (t table, err error) {
	o := declared.Options
	t.primaryKey, t.keyPrefix, t.ttl = declared.PrimaryKey, text(o, "key-prefix"), o.Duration("ttl", 0)
	t.asStrings = o.Choice("data-type", "hash", "string") == "string"
	if trust := secure.FromOptions(o, "ssl."); trust != nil {
		t.trust = trust.Config
	}
	if t.uri, err = readURI(o); err != nil {
		return t, err
	}
	if _, err := t.parse(); err != nil {
		return t, err
	}
	if !t.asStrings {
		o.Refuse("format", "it needs 'data-type' = 'string'")
	}
	if name, set := o.Lookup("format"); set {
		if t.valueFormat, err = connector.NewFormat(name, o); err != nil {
			return t, err
		}
	}
	_, err = t.layoutOf(declared.Schema)
	return t, err
}

func readURI(o *connector.Options) (string, error) {
	if uri, set := o.Lookup("uri"); set {
		for _, key := range []string{"host", "port", "database", "username", "password"} {
			o.Refuse(key, "it belongs in the 'uri'")
		}
		return uri, nil
	}
	if text(o, "host") == "" {
		return "", errors.New("the option 'host' or 'uri' is missing")
	}
	uri := url.URL{
		Scheme: "redis", User: url.UserPassword(text(o, "username"), text(o, "password")),
		Host: net.JoinHostPort(text(o, "host"), strconv.FormatInt(o.Int("port", 6379, 1, math.MaxUint16), 10)),
		Path: strconv.FormatInt(o.Int("database", 0, 0, math.MaxInt32), 10),
	}
	return uri.String(), nil
}

func text(o *connector.Options, key string) string {
	value, _ := o.Lookup(key)
	return value
}
