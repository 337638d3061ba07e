package protocol

// Quota limits what an org stores.
type Quota struct {
	Resources []string `json:"resources,omitempty" doc:"The agents that it counts: all by default. Each org's are counted apart."`
	Bytes     int64    `json:"bytes" doc:"How much they may store together."`
}

// Storage is what an org's agents store, on the nodes and in the bucket.
type Storage struct {
	Org    string     `json:"org" doc:"The org, or deployment for the agents outside any."`
	Bytes  int64      `json:"bytes" doc:"Its history, events, files and attachments, before compression."`
	Quotas []QuotaUse `json:"quotas" doc:"The quotas that count any of its agents."`
}

// QuotaUse is how much of a quota one org has used.
type QuotaUse struct {
	Quota
	Used int64 `json:"used" doc:"What those of the org's agents store. From bytes on, they take no new work."`
}
