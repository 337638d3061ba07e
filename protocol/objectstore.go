package protocol

// ObjectStore is an S3-compatible bucket, which holds blobs and cold data in place of the nodes' disks.
type ObjectStore struct {
	Endpoint      string   `json:"endpoint" doc:"The store's address, such as https://s3.eu-west-1.amazonaws.com."`
	Bucket        string   `json:"bucket" doc:"The bucket, which must exist."`
	Region        string   `json:"region,omitempty" doc:"Its region. By default the store is asked."`
	AccessKey     string   `json:"access_key" doc:"The ID of the key, or ${NAME}."`
	SecretKey     string   `json:"secret_key" doc:"The key's secret, as ${NAME}."`
	ColdAfterDays *float64 `json:"cold_after_days,omitempty" doc:"When events and sleeping conversations go cold: after 7 by default, and may be a fraction."`
}
