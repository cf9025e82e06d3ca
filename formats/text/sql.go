package text

import "github.com/millrace/millrace/connector"

func init() {
	connector.RegisterFormat("raw", func(options *connector.Options) (connector.Format, error) {
		options.Choice("raw.charset", "UTF-8")
		options.Choice("raw.endianness", "big-endian", "little-endian") // the same for text
		return Format(), nil
	})
}
