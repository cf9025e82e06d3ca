package s3

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"github.com/millrace/millrace/internal/objects"
)

func fromVariables() objects.Settings {
	s := objects.Settings{
		Endpoint: cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")),
		Region:   cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION")),
		CAFile:   os.Getenv("AWS_CA_BUNDLE"),
		Login:    objects.Login{AccessKey: os.Getenv("AWS_ACCESS_KEY_ID"), SecretKey: os.Getenv("AWS_SECRET_ACCESS_KEY"), SessionToken: os.Getenv("AWS_SESSION_TOKEN")},
	}
	s.Login.Profile, s.Login.Instance = os.Getenv("AWS_PROFILE"), strings.EqualFold(os.Getenv("MILLRACE_S3_INSTANCE_CREDENTIALS"), "true")
	return s
}

// awsFiles are the paths of the two files that hold profiles.
type awsFiles struct{ config, credentials string }

func findAWSFiles() awsFiles {
	find := func(variable, name string) string {
		if home, err := os.UserHomeDir(); err == nil {
			return cmp.Or(os.Getenv(variable), filepath.Join(home, ".aws", name))
		}
		return os.Getenv(variable)
	}
	return awsFiles{find("AWS_CONFIG_FILE", "config"), find("AWS_SHARED_CREDENTIALS_FILE", "credentials")}
}

// profile returns a profile's keys. Only the default one, for "", need not exist.
func (f awsFiles) profile(name string) (map[string]string, error) {
	keys, found := map[string]string{}, false
	section := cmp.Or(name, "default")
	for _, path := range []string{f.config, f.credentials} {
		text, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		file, err := ini.LoadSources(ini.LoadOptions{AllowNestedValues: true, SpaceBeforeInlineComment: true}, text)
		if err != nil { // which would quote the line
			return nil, fmt.Errorf("%s has a line that is neither [section] nor key = value", path)
		}
		for _, s := range file.Sections() {
			if s.Name() != section && s.Name() != "profile "+section {
				continue
			}
			found = true
			for _, key := range s.Keys() {
				keys[key.Name()] = key.Value()
				for _, nested := range key.NestedValues() {
					inner, value, _ := strings.Cut(nested, "=")
					keys[key.Name()+"."+strings.TrimSpace(inner)] = strings.TrimSpace(value)
				}
			}
		}
	}
	if !found && section != "default" {
		return nil, fmt.Errorf("there is no profile %s in %s or %s", name, f.config, f.credentials)
	}
	return keys, nil
}

func fromProfile(keys map[string]string) objects.Settings {
	return objects.Settings{
		Endpoint: cmp.Or(keys["s3.endpoint_url"], keys["endpoint_url"]), Region: keys["region"], CAFile: keys["ca_bundle"],
		PathStyle: map[string]string{"path": "true", "virtual": "false"}[keys["s3.addressing_style"]],
	}
}

// credentialsOf returns nil for anonymous requests.
func credentialsOf(login objects.Login, profile map[string]string) (*credentials.Credentials, error) {
	switch {
	case (login.AccessKey == "") != (login.SecretKey == ""):
		return nil, errors.New("an access key and a secret key must be given together")
	case login.AccessKey != "":
		return credentials.NewStaticV4(login.AccessKey, login.SecretKey, login.SessionToken), nil
	case login.Instance:
		return credentials.NewIAM(""), nil
	case profile["role_arn"] != "":
		return nil, errors.New("a profile with role_arn is not supported; give it a credential_process, or export the role's keys")
	case profile["aws_access_key_id"]+profile["aws_secret_access_key"]+profile["credential_process"]+profile["sso_role_name"] != "":
		return credentials.NewFileAWSCredentials("", login.Profile), nil
	}
	return nil, nil
}
