package objects

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/memory"
)

// The sizes that S3 allows the parts of an upload.
const (
	MinPartSize = 5 << 20
	MaxPartSize = 5 << 30
)

// Settings say how to reach S3. What is zero is not set.
type Settings struct {
	Endpoint, Region, CAFile string
	// PathStyle and TLS are "true" or "false".
	PathStyle, TLS string
	PartSize       int64
	Login          Login
}

// Login is one choice of credentials.
type Login struct {
	AccessKey, SecretKey, SessionToken string
	Profile                            string
	// Instance allows asking the machine's or container's metadata service.
	Instance bool
}

// String keeps the secrets out of whatever prints settings.
func (Login) String() string { return "******" }

// Or fills in what is not set. Credentials are never mixed.
func (s Settings) Or(other Settings) Settings {
	return Settings{
		Endpoint: cmp.Or(s.Endpoint, other.Endpoint), Region: cmp.Or(s.Region, other.Region), CAFile: cmp.Or(s.CAFile, other.CAFile),
		PathStyle: cmp.Or(s.PathStyle, other.PathStyle), TLS: cmp.Or(s.TLS, other.TLS),
		PartSize: cmp.Or(s.PartSize, other.PartSize), Login: cmp.Or(s.Login, other.Login),
	}
}

// The keys, of which Flink has several spellings.
var (
	regionKeys    = []string{"s3.endpoint.region", "s3.region"}
	pathStyleKeys = []string{"s3.path.style.access", "s3.path-style-access"}
	tlsKeys       = []string{"s3.connection.ssl.enabled", "s3.ssl.enabled"}
	accessKeys    = []string{"s3.access-key", "s3.access.key"}
	secretKeys    = []string{"s3.secret-key", "s3.secret.key"}
	tokenKeys     = []string{"s3.session-token", "s3.session.token"}
	loginKeys     = slices.Concat(accessKeys, secretKeys, tokenKeys, []string{profileKey, instanceKey})
)

const (
	endpointKey = "s3.endpoint"
	caFileKey   = "s3.ssl.ca-file"
	profileKey  = "s3.profile"
	instanceKey = "s3.use-instance-credentials"
	partSizeKey = "s3.upload.min.part.size"
)

// ReadSettings reads the keys that start with "s3.".
func ReadSettings(o *connector.Options) Settings {
	text := func(keys ...string) (first string) {
		for _, key := range keys {
			value, _ := o.Lookup(key)
			first = cmp.Or(first, value)
		}
		return first
	}
	flag := func(keys []string) (first string) {
		for _, key := range keys {
			if _, set := o.Lookup(key); set {
				first = cmp.Or(first, strconv.FormatBool(o.Bool(key, false)))
			}
		}
		return first
	}
	s := Settings{
		Endpoint: text(endpointKey), Region: text(regionKeys...), CAFile: text(caFileKey), PathStyle: flag(pathStyleKeys), TLS: flag(tlsKeys),
		Login: Login{text(accessKeys...), text(secretKeys...), text(tokenKeys...), text(profileKey), o.Bool(instanceKey, false)},
	}
	if size, set := o.Lookup(partSizeKey); set {
		var err error
		if s.PartSize, err = memory.ParseSize(size); err != nil || s.PartSize < MinPartSize || s.PartSize > MaxPartSize {
			o.Refuse(partSizeKey, "it must be a size from 5MiB to 5GiB")
		}
	}
	return s
}

// RefuseHostSettings is for SQL from others, which may not choose the host's files or identities, nor where its credentials go.
func RefuseHostSettings(o *connector.Options) {
	for _, key := range append([]string{endpointKey, caFileKey, profileKey, instanceKey}, tlsKeys...) {
		o.Refuse(key, "only the server's operator may set it")
	}
}

// WithSession returns a table's options and, if its path is an address, the "s3." settings of its session that those leave open.
func WithSession(options, session map[string]string) map[string]string {
	if options["connector"] != "filesystem" || !IsAddress(options["path"]) {
		return options
	}
	merged := maps.Clone(session)
	maps.DeleteFunc(merged, func(key, _ string) bool { return !strings.HasPrefix(key, "s3.") })
	for _, group := range [][]string{regionKeys, pathStyleKeys, tlsKeys, loginKeys} {
		if slices.ContainsFunc(group, func(key string) bool { return options[key] != "" }) {
			maps.DeleteFunc(merged, func(key, _ string) bool { return slices.Contains(group, key) })
		}
	}
	if len(merged) == 0 {
		return options
	}
	maps.Copy(merged, options)
	return merged
}

type (
	settingsKey      struct{}
	reportKey        struct{}
	storageReportKey struct{}
)

// WithSettings returns a context whose requests fall back on these settings. It is how a session's reach its job's checkpoints.
func WithSettings(ctx context.Context, settings Settings) context.Context {
	return context.WithValue(ctx, settingsKey{}, settings)
}

// SettingsOf returns what [WithSettings] was given.
func SettingsOf(ctx context.Context) Settings {
	settings, _ := ctx.Value(settingsKey{}).(Settings)
	return settings
}

// WithReport returns a context whose requests tell of their retries, as connector.Task.Report does. Formats hand a file only a context.
func WithReport(ctx context.Context, report func(trouble string)) context.Context {
	return context.WithValue(ctx, reportKey{}, report)
}

// ReportOf returns what [WithReport] was given, or nil.
func ReportOf(ctx context.Context) func(trouble string) {
	report, _ := ctx.Value(reportKey{}).(func(string))
	return report
}

// WithStorageReport is [WithReport] for the requests that keep checkpoints and savepoints, which belong to no operator.
func WithStorageReport(ctx context.Context, report func(trouble string)) context.Context {
	return context.WithValue(ctx, storageReportKey{}, report)
}

// StorageReportOf returns what [WithStorageReport] was given, or nil.
func StorageReportOf(ctx context.Context) func(trouble string) {
	report, _ := ctx.Value(storageReportKey{}).(func(string))
	return report
}
