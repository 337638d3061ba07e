package settings

import (
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/wardrikd/wardrik/protocol"
)

const defaultColdAfterDays = 7

var bucketName = regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$`)

// ColdAfter returns how old events are, and how long a conversation has slept, when they move to the bucket.
func ColdAfter(o protocol.ObjectStore) time.Duration {
	days := float64(defaultColdAfterDays)
	if o.ColdAfterDays != nil {
		days = *o.ColdAfterDays
	}
	return protocol.Seconds(days * 24 * 3600).Duration()
}

func (c *checker) objectStore(o protocol.ObjectStore) {
	c.plainURL("object_store.endpoint", o.Endpoint)
	if u, err := url.Parse(o.Endpoint); err == nil && u.Host != "" && strings.Trim(u.Path, "/")+u.RawQuery != "" {
		c.Addf("object_store.endpoint", "must have no path or query; the bucket's name goes in bucket")
	}
	if !bucketName.MatchString(o.Bucket) {
		c.Addf("object_store.bucket", `must be 3 to 63 lower-case letters, digits, "." and "-"`)
	}
	if o.AccessKey == "" {
		c.Addf("object_store.access_key", "is required")
	}
	c.template("object_store.access_key", "", o.AccessKey)
	if o.SecretKey == "" {
		c.Addf("object_store.secret_key", "is required")
	}
	c.secret("object_store.secret_key", o.SecretKey)
	if o.ColdAfterDays != nil && *o.ColdAfterDays < 0 {
		c.Addf("object_store.cold_after_days", "must be 0 or more")
	}
}
