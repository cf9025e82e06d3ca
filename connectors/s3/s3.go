// Package s3 makes s3://bucket/key work wherever a local path does: in package
// filesystem, in SQL's filesystem connector, and for checkpoints and savepoints.
//
//	import _ "github.com/millrace/millrace/connectors/s3"
//
// Settings come from a table's options, then from SQL's SET, then from [Configure], and
// last from the AWS_* variables and files. With no credentials, requests are anonymous.
package s3

import (
	"fmt"
	"strconv"
	"sync"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/objects"
)

func init() {
	objects.NewStore = func(settings objects.Settings) objects.Store {
		return &store{settings: settings, reportOf: objects.ReportOf}
	}
	for _, scheme := range objects.Schemes {
		connector.RegisterStorage(scheme, openStorage)
	}
}

// Config says how to reach a bucket. What is zero is left to the environment.
type Config struct {
	// Endpoint is a URL such as https://s3.example.com:9000. The default is Amazon's.
	Endpoint string
	Region   string
	// PathStyle puts the bucket in a request's path, and not in its host name. By default only other endpoints than Amazon's, Google's and Alibaba's do so.
	PathStyle *bool
	// CAFile holds, as PEM, the authorities to trust instead of the system's.
	CAFile string

	AccessKey, SecretKey, SessionToken string
	// Profile names a section of the AWS files.
	Profile string
	// InstanceCredentials gets credentials from the metadata service of EC2, ECS or EKS, which is never asked otherwise.
	InstanceCredentials bool
}

// String describes the config without its secrets.
func (c Config) String() string {
	return fmt.Sprintf("s3.Config{Endpoint: %q, Region: %q}", connector.Masked("", c.Endpoint), c.Region)
}

var configured sync.Map // of bucket to objects.Settings

// Configure sets how this process reaches a bucket or, for "", those that have no config of their own.
func Configure(bucket string, config Config) {
	settings := objects.Settings{Endpoint: config.Endpoint, Region: config.Region, CAFile: config.CAFile, Login: objects.Login{
		AccessKey: config.AccessKey, SecretKey: config.SecretKey, SessionToken: config.SessionToken, Profile: config.Profile, Instance: config.InstanceCredentials,
	}}
	if config.PathStyle != nil {
		settings.PathStyle = strconv.FormatBool(*config.PathStyle)
	}
	configured.Store(bucket, settings)
}

func configuredFor(bucket string) objects.Settings {
	stored, found := configured.Load(bucket)
	if !found {
		stored, _ = configured.Load("")
	}
	settings, _ := stored.(objects.Settings)
	return settings
}
