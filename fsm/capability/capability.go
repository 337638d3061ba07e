// Package capability numbers what a cluster may store and send.
//
// Rows are read leniently and rewritten whole, so a node would silently drop a field that it does not know. A cluster
// therefore has one committed level, which rises once every member supports the next and never falls. Whatever a level
// added is written only from that level on. It may be read at any.
//
// It is internal to Wardrik and may change in any release.
package capability

// A Level is a set of fields, rows, node calls and file formats. Each includes those before it.
type Level int

// The levels, and what each added. A level that has been released gains nothing more.
const (
	// Level1 is the first release.
	Level1 Level = 1
	// Level2 added:
	//   - the level itself, in the list of members, the data directory and backups
	//   - fallback models, waiting out an outage, typed output, finish reasons and estimated usage
	//   - the Responses and Gemini APIs, and an endpoint's headers
	//   - sign-ins that are discovered from a server, and bound to it
	//   - the count of a conversation's failures, and its quarantine
	//   - the authors of definitions
	//   - memory: the index of files, digests, and a conversation's sole sender
	//   - chatters, tokens that an org's owner makes, and conversations that are seeded, expire or are forgotten
	//   - posts between conversations, subagents, an agent's own follow-ups, and who began a conversation
	//   - templates, earlier versions of definitions and Settings, shared budgets, and counters of usage
	//   - the end of old runs, receipts, meters and tokens, and a barrier that adds no entry
	//   - blobs: attachments, files of any bytes, and cold data in an object store
	//   - a version of the workers' offers for each org
	//   - calls that wait, tool_options, missing tools, and arguments that an approver changed
	//   - channels: their rooms, inboxes, threads and notices, and ratings
	//   - checksums on entries, the term and the vote, the journal's mark, and comparing hashes of the state
	//   - calls that answer in parts, by which an owner pushes live text
	//   - a cancel that names its run, and workers' names and skipped tools
	//   - erasures, whose a conversation, a file or a grant is, history_days and quotas
	//   - the index and term of its entry, in the reply to a forward
	//   - the record of model calls, forks and imports
	Level2 Level = 2

	// Newest is the highest level that this build supports.
	Newest = Level2
)
