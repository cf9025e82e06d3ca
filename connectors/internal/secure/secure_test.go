package secure

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/millrace/millrace/connector"
	"github.com/millrace/millrace/internal/servertest"
)

func TestReadsTheFilesThatOptionsName(t *testing.T) {
	cert, key := servertest.Certificate(t)
	config, err := FromOptions(connector.NewOptions(map[string]string{
		"ssl.enabled": "true", "ssl.ca-file": cert, "ssl.cert-file": cert, "ssl.key-file": key, "ssl.server-name": "db",
	}), "ssl.").Config()
	require.NoError(t, err)
	require.NotNil(t, config.RootCAs)
	require.Len(t, config.Certificates, 1)
	require.Equal(t, "db", config.ServerName)

	for want, settings := range map[string]TLS{"no certificate in PEM": {CAFile: key}, "needs a certificate": {KeyFile: key}, "unencrypted PEM": {CertFile: cert}} {
		_, err := settings.Config()
		require.ErrorContains(t, err, want)
	}
}

func TestRefusesSettingsWhileTLSIsOff(t *testing.T) {
	options := connector.NewOptions(map[string]string{"ssl.ca-file": "ca.pem"})
	require.Nil(t, FromOptions(options, "ssl."))
	_, _, err := options.Check()
	require.ErrorContains(t, err, "needs 'ssl.enabled'")
}
